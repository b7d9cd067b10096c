//! Values that Claude Code's schema rejects. One of them makes it pass over the whole file, hooks and all.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use serde_json::Value;

use crate::os::process::output_within;
use crate::sources::hooks::read_settings;

const LONGEST_WAIT: Duration = Duration::from_secs(10);

enum Wanted {
    Switch,
    Text,
    Count,
    List,
    Object,
    OneOf(&'static [&'static str]),
}

/// The settings that people commonly edit by hand. Claude Code itself is asked about the rest.
const SETTINGS: &[(Wanted, &[&str])] = &[
    (
        Wanted::Switch,
        &[
            "/alwaysThinkingEnabled",
            "/autoMemoryEnabled",
            "/disableAllHooks",
            "/enableAllProjectMcpServers",
            "/fastMode",
            "/includeCoAuthoredBy",
            "/includeGitInstructions",
            "/respectGitignore",
            "/sandbox/enabled",
            "/skipDangerousModePermissionPrompt",
            "/skipWebFetchPreflight",
            "/spinnerTipsEnabled",
        ],
    ),
    (
        Wanted::Text,
        &[
            "/apiKeyHelper",
            "/attribution/commit",
            "/attribution/pr",
            "/language",
            "/model",
            "/outputStyle",
            "/plansDirectory",
            "/statusLine/command",
        ],
    ),
    (Wanted::Count, &["/cleanupPeriodDays"]),
    (
        Wanted::List,
        &[
            "/disabledMcpjsonServers",
            "/enabledMcpjsonServers",
            "/permissions/additionalDirectories",
            "/permissions/allow",
            "/permissions/ask",
            "/permissions/deny",
        ],
    ),
    (Wanted::Object, &["/enabledPlugins", "/env", "/permissions", "/sandbox", "/statusLine"]),
    (Wanted::OneOf(&["latest", "stable", "rc"]), &["/autoUpdatesChannel"]),
    (Wanted::OneOf(&["disable"]), &["/permissions/disableBypassPermissionsMode"]),
    (
        Wanted::OneOf(&[
            "default",
            "manual",
            "acceptEdits",
            "plan",
            "auto",
            "dontAsk",
            "bypassPermissions",
        ]),
        &["/permissions/defaultMode"],
    ),
];

impl Wanted {
    /// What the value should be, unless it is that.
    fn unmet_by(&self, value: &Value) -> Option<String> {
        let (is_met, words) = match self {
            Self::Switch => (value.is_boolean(), "true or false".into()),
            Self::Text => (value.is_string(), "a string".into()),
            Self::Count => (value.as_u64() > Some(0), "a whole number above 0".into()),
            Self::List => (value.is_array(), "a list".into()),
            Self::Object => (value.is_object(), "an object".into()),
            Self::OneOf(words) => {
                (words.iter().any(|word| value == word), format!("one of {}", words.join(", ")))
            }
        };
        (!is_met).then_some(words)
    }
}

/// Each such value in the file, as an obstacle with its fix.
pub fn rejected(file: &Path) -> Vec<String> {
    let settings = read_settings(file).unwrap_or_default();
    let mut found = Vec::new();
    for (wanted, pointers) in SETTINGS {
        for pointer in *pointers {
            if let Some(words) = settings.pointer(pointer).and_then(|it| wanted.unmet_by(it)) {
                found.push(format!(
                    "Claude Code rejects `{}` in {} and with it the whole file, so the hooks cannot run; make it {words}",
                    pointer[1..].replace('/', "."),
                    file.display()
                ));
            }
        }
    }
    found
}

/// What `claude doctor` says of the file. Nothing where there is no `claude` to ask.
pub fn reported(file: &Path) -> Vec<String> {
    let mut doctor = Command::new(super::NAME);
    doctor.arg("doctor").env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    let report = output_within(&mut doctor, LONGEST_WAIT).unwrap_or_default();
    let start = format!("- {} › ", file.display());
    let obstacle = |fault: &str| {
        format!(
            "Claude Code rejects a value in {} ({fault}), which can keep every hook there from running; mend it",
            file.display()
        )
    };
    report.lines().filter_map(|line| line.strip_prefix(&start)).map(obstacle).collect()
}
