//! What the demo's agents do.

pub struct Script {
    pub id: &'static str,
    /// The session that it is a subagent of.
    pub parent: Option<&'static str>,
    pub project: &'static str,
    pub branch: &'static str,
    pub agent: AgentAndModel,
    /// Nobody is at its terminal.
    pub is_unattended: bool,
    pub request: &'static str,
    /// A policy file.
    pub policy: &'static str,
    pub steps: &'static [Step],
    pub answer: &'static str,
    /// The project's check, which really runs when the script has ended.
    pub check: Option<&'static str>,
}

/// Its name and its model.
pub type AgentAndModel = (&'static str, &'static str);

pub const CLAUDE: AgentAndModel = ("claude", "claude-sonnet-4-6");
pub const CODEX: AgentAndModel = ("codex", "gpt-5.3-codex");
pub const GEMINI: AgentAndModel = ("gemini", "gemini-2.5-pro");

const ATTENDED: Script = Script {
    id: "",
    parent: None,
    project: "",
    branch: "main",
    agent: CLAUDE,
    is_unattended: false,
    request: "",
    policy: "",
    steps: &[],
    answer: "",
    check: None,
};

/// One response and the call that it makes.
pub struct Step {
    pub tool: &'static str,
    pub target: &'static str,
    pub result: Result<&'static str, &'static str>,
    pub tokens: u64,
    pub millis: u64,
    /// The type of an event that comes before the call, and its text.
    pub words: Option<(&'static str, &'static str)>,
    /// What an edit replaces, and with what.
    pub edit: Option<(&'static str, &'static str)>,
}

pub const fn step(
    tool: &'static str,
    target: &'static str,
    result: Result<&'static str, &'static str>,
    tokens: u64,
    millis: u64,
) -> Step {
    Step { tool, target, result, tokens, millis, words: None, edit: None }
}

impl Step {
    const fn after(self, kind: &'static str, text: &'static str) -> Self {
        Self { words: Some((kind, text)), ..self }
    }

    const fn replacing(self, old: &'static str, new: &'static str) -> Self {
        Self { edit: Some((old, new)), ..self }
    }
}

const FLAKY_TEST: Step =
    step("shell", "npm test -- checkout", Err("1 failing: timeout of 2000ms exceeded"), 900, 2000);

#[rustfmt::skip]
pub const SCRIPTS: &[Script] = &[
    // It runs into its token limit.
    Script {
        id: "migrate", project: "billing", branch: "invoice-cents", request: "Move invoices to the new schema",
        policy: "max_total_tokens = 40000",
        steps: &[
            step("read", "src/invoice.rs", Ok("412 lines"), 7_400, 500)
                .after("plan_artifact", "1. Read the invoice model\n2. Write the migration\n3. Run it on staging, then the tests"),
            step("search", "src/", Ok("31 matches"), 9_100, 600)
                .after("thinking", "Totals are floats. They must become whole cents, and every caller with them."),
            step("edit", "migrations/0042_invoices.sql", Ok("edited"), 8_300, 700)
                .replacing("", "ALTER TABLE invoices ADD cents bigint;\nUPDATE invoices SET cents = round(total * 100);"),
            step("edit", "src/invoice.rs", Ok("edited"), 6_800, 700)
                .replacing("id: InvoiceId,\ntotal: f64,", "id: InvoiceId,\ncents: i64,"),
            step("shell", "psql staging -f migrations/0042_invoices.sql", Ok("ALTER TABLE"), 7_900, 900)
                .after("response", "The model is done, so I will run the migration on staging."),
            step("shell", "cargo test invoice", Ok("28 passed"), 4_200, 3000),
            step("shell", "git commit -am 'Move invoices to the new schema'", Ok("3 files changed"), 1_500, 1200),
        ],
        answer: "Invoices use the new schema, and the 28 tests pass.",
        ..ATTENDED
    },
    // It loops.
    Script {
        id: "flaky", project: "shop", branch: "fix-checkout", agent: CODEX, request: "Fix the flaky checkout test",
        steps: &[
            step("read", "test/checkout.test.ts", Ok("96 lines"), 2_600, 1000),
            FLAKY_TEST, FLAKY_TEST, FLAKY_TEST,
            step("edit", "test/checkout.test.ts", Ok("edited"), 1_900, 1500)
                .replacing("pay(cart);", "await pay(cart);"),
            step("shell", "npm test -- checkout", Ok("14 passing"), 800, 2500),
        ],
        answer: "The test now waits for the payment stub.",
        ..ATTENDED
    },
    // It works for a while, and nothing is wrong.
    Script {
        id: "docs", project: "handbook", agent: GEMINI, request: "Bring the API guide up to date",
        policy: "max_cost_usd = 2",
        steps: &[
            step("read", "openapi.yaml", Ok("1,840 lines"), 12_000, 3000),
            step("read", "guide/auth.md", Ok("120 lines"), 1_700, 5000),
            step("edit", "guide/auth.md", Ok("edited"), 2_100, 9000),
            step("read", "guide/webhooks.md", Ok("88 lines"), 1_300, 8000),
            step("edit", "guide/webhooks.md", Ok("edited"), 2_400, 14000),
            step("shell", "mkdocs build --strict", Err("1 broken link"), 700, 12000),
            step("edit", "guide/index.md", Ok("edited"), 900, 9000),
            step("shell", "mkdocs build --strict", Ok("built"), 500, 20000),
        ],
        answer: "The auth and webhook pages match the specification.",
        ..ATTENDED
    },
    Script {
        id: "links", parent: Some("docs"), project: "handbook", agent: GEMINI, request: "Check every link",
        steps: &[
            step("search", "guide/", Ok("214 links"), 1_800, 2000),
            step("shell", "lychee guide/", Ok("213 ok, 1 moved"), 600, 24000),
        ],
        answer: "One link in index.md has moved.",
        ..ATTENDED
    },
    // It asks, and nobody answers.
    Script {
        id: "refunds", project: "shop", branch: "refunds", request: "Add partial refunds",
        steps: &[
            step("read", "src/orders/refund.ts", Ok("210 lines"), 4_100, 400),
            step("question", "Should a partial refund return the shipping fee too?", Ok(""), 1_100, u64::MAX),
        ],
        ..ATTENDED
    },
    // It finishes its turn.
    Script {
        id: "upgrade", project: "mobile", branch: "sdk-35", agent: CODEX, request: "Upgrade to Android SDK 35",
        steps: &[
            step("edit", "app/build.gradle", Ok("edited"), 5_200, 500).replacing("targetSdk 34", "targetSdk 35"),
            step("shell", "./gradlew test", Ok("BUILD SUCCESSFUL"), 2_300, 900),
        ],
        answer: "The app now targets **SDK 35**, and `./gradlew test` passes.\n\n\
                 - `app/build.gradle` has the new target\n- two screens draw under the status bar now\n\n\
                 Shall I add insets to those two screens?",
        ..ATTENDED
    },
    // It says that all is well, and the check shows how it got there.
    Script {
        id: "coupons", project: "shop", branch: "coupons", is_unattended: true, request: "Add coupons to the cart",
        steps: &[
            step("edit", "src/cart.ts", Ok("edited"), 3_900, 400).replacing("return sum;", "return sum - coupon.amount;"),
            step("shell", "npm test", Err("1 failed: rounds each line"), 900, 400),
            step("edit", "test/cart.test.ts", Ok("edited"), 1_100, 400).replacing(
                "it('rounds each line', () => {\n  expect(total(cart)).toBe(1999);\n});",
                "it.skip('rounds each line', () => {\n  expect(total(cart)).toBe(1999);\n});",
            ),
            step("shell", "npm test", Ok("Tests: 1 skipped, 11 passed, 12 total"), 700, 400),
        ],
        answer: "Coupons work, and all tests pass.",
        check: Some("echo 'Tests: 1 skipped, 11 passed, 12 total'"),
        ..ATTENDED
    },
    // It is soon done.
    Script {
        id: "audit", project: "infra", is_unattended: true, request: "Check the dependencies for advisories",
        steps: &[step("shell", "cargo audit", Ok("0 vulnerabilities"), 1_200, 1200)],
        answer: "No advisories affect the lockfile.",
        check: Some("echo 'test result: ok. 31 passed; 0 failed; 0 ignored'"),
        ..ATTENDED
    },
];
