use proptest::prelude::*;
use serde_json::json;

use super::*;

/// Made here, so that no scanner takes this file for a leak.
fn random(length: usize) -> String {
    "Zq9xK3mW7b".chars().cycle().take(length).collect()
}

fn hex(length: usize) -> String {
    "9f3a7c1e5b".chars().cycle().take(length).collect()
}

#[test]
fn blanks_tokens_by_their_shape() {
    let prefixed = [
        ("sk-ant-api03-", 95),
        ("ghp_", 36),
        ("github_pat_", 82),
        ("glpat-", 20),
        ("xoxb-1234567890-", 24),
    ]
    .into_iter()
    .chain([
        ("SG.", 66),
        ("AIza", 35),
        ("hvs.", 90),
        ("npm_", 36),
        ("ntn_", 46),
        ("lin_api_", 40),
        ("eyJ", 80),
    ])
    .map(|(prefix, length)| prefix.to_owned() + &random(length));
    let others = [
        format!("AKIA{}", "Q7".repeat(8)),
        format!("dop_v1_{}", hex(64)),
        format!("SK{}", hex(32)),
    ];
    for token in
        prefixed.chain(others).chain([format!("{}-us12", hex(32)), format!("abc8Q~{}", random(34))])
    {
        assert_eq!(redact(&format!("use {token}, then")), "use [redacted], then", "{token}");
        assert_eq!(redact(&format!("\"a\\n{token}\"")), "\"a\\n[redacted]\"", "{token}");
    }
}

#[test]
fn blanks_what_a_name_or_an_option_introduces() {
    for (shape, secret) in [
        ("\"SecretAccessKey\": \"@\",", format!("{0}/{0}", random(20))),
        ("DB_PASS=@ make", "opensesame".into()),
        ("DB_PASS=@\nNEXT=1", "p&ss;w(rd".into()),
        ("export PGPASSWORD='@' && psql", "two words & more".into()),
        ("password: \"@\"", "correct horse battery".into()),
        ("  POSTGRES_PASSWORD: @\n", "swordfish".into()),
        ("password: str = \"@\"", "hunter22".into()),
        ("'api_key' => '@',", "plainwords".into()),
        ("os.environ[\"API_KEY\"] = \"@\"", "plainwords".into()),
        ("{\\\"client_secret\\\":\\\"@\\\"}", "plainwords".into()),
        ("STRIPE_KEY=@", hex(32)),
        ("<password>@</password>", "hunter22".into()),
        ("- name: DB_PASSWORD\n  value: @\n", "swordfish".into()),
        ("Server=db;Pwd=@;Database=shop", "hunter22".into()),
        ("https://a.test/x?access_token=@&b=1", random(20)),
        ("deploy --token @ --yes", random(12)),
        ("deploy --password '@' --yes", "a b c".into()),
        ("curl -u admin:@ https://a.test", "hunter22".into()),
        ("mysql -u root -p@ shop", "hunter22".into()),
        ("docker login -u me -p @ a.test", "hunter22".into()),
        ("aws configure set aws_secret_access_key @", random(40)),
        ("-H 'Authorization: Bearer @'", random(30)),
        ("Authorization: Basic @", "dXNlcjpwYXNzd29yZA==".into()),
        ("-H 'Cookie: @' -v", format!("a=1; session={}", hex(32))),
        ("machine a.test login me password @", "swordfish".into()),
        ("CREATE USER a WITH PASSWORD '@';", "sword fish".into()),
        ("https://hooks.slack.com/services/@", format!("T0A/B0B/{}", random(24))),
        (
            "\u{1b}[32m@\u{1b}[0m",
            format!("\u{1b}[1mghp_\u{1b}[m{}", random(36)).replacen("\u{1b}[1m", "", 1),
        ),
        ("\u{1b}[1mtoken\u{1b}[0m=\u{1b}[31m@", random(12)),
    ] {
        assert_eq!(redact(&shape.replace('@', &secret)), shape.replace('@', REDACTED));
    }
    assert_eq!(redact("postgres://app:p@ss@db/x"), "postgres://app:[redacted]@db/x");
}

#[test]
fn a_token_straight_after_an_escape_or_a_name_is_blanked() {
    let token = format!("ghp_{}", random(36));
    for before in ["token%20", "q%3D", "%3d", "%22", "%0A", "a\\n", "100% ", "x_", "old-key-", "a."]
    {
        assert_eq!(redact(&format!("{before}{token}")), format!("{before}{REDACTED}"));
    }
    for after in ["/path", ":x"] {
        assert_eq!(redact(&format!("x_{token}{after}")), format!("x_{REDACTED}{after}"));
    }
    assert_eq!(redact("%20 50%2"), "%20 50%2");
    let name = "test_ghp_prefix_is_found_in_long_lines_of_text";
    assert_eq!(redact(name), name);
}

#[test]
fn a_private_key_takes_nothing_else_with_it() {
    let begin = "-----BEGIN RSA PRIVATE KEY-----";
    let end = "-----END RSA PRIVATE KEY-----";
    let line = random(64);
    assert_eq!(
        redact(&format!("{begin}\n{line}\n{line}\nAb==\n{end}\nnext")),
        format!("{begin}\n[redacted]\n{end}\nnext")
    );
    assert_eq!(
        redact(&format!("1→{begin}\n2→{line}\n3→Ab==\n4→{end}")),
        format!("1→{begin}\n2→[redacted]\n3→[redacted]\n4→{end}")
    );
    let command = format!("echo '{begin}' && rm -rf ~/work");
    assert_eq!(redact(&command), command);
}

#[test]
fn leaves_code_hashes_and_prose_alone() {
    for text in [
        "let token = lexer.next_token2();",
        "max_tokens=32000000 and sort_key=created_at",
        "task-list-with-a-long-descriptive-name-2 at https://example.com:8080/a@b",
        "export API_KEY=$FROM_THE_VAULT TOKEN=\"$(vault read a)\"",
        "password: string\ntoken: Token\nsecret: Option<String>",
        "connect(password=password, api_key=args.api_key)",
        "password: \"The password is too short\",",
        "npm_config_registry_setting_for_this_project",
        "commit 9f3a7c1e5b9f3a7c1e5b9f3a7c1e5b9f3a7c1e5b, key: 550e8400-e29b-41d4-a716-446655440000",
        "cache_key = \"9f3a7c1e5b9f3a7c1e5b\" and toolu_01Zq9xK3mW7bZq9xK3mW7bZq",
        "echo \"password=\"; rm -r build; echo \"done\"",
        "docker run -u 1000:1000 -p 8080:80 app && git push -u origin a:b",
        "PWD=/home/me/shop; pass: 12, bypass=always",
        "the --token option takes a Bearer token",
    ] {
        assert_eq!(redact(text), text);
    }
}

#[test]
fn blanks_a_field_named_as_a_secret() {
    let mut value = json!({
        "headers": {"X-Api-Key": "plain words"}, "tokens": "many many", "argv": ["up", "--password", "swordfish", "now"],
        "env": [{"name": "DB_PASS", "value": "swordfish"}],
    });
    redact_value("arguments", &mut value);
    let clean = json!({
        "headers": {"X-Api-Key": REDACTED}, "tokens": "many many", "argv": ["up", "--password", REDACTED, "now"],
        "env": [{"name": "DB_PASS", "value": REDACTED}],
    });
    assert_eq!(value, clean);
}

#[test]
fn a_secret_in_pieces_of_any_size_leaves_none_of_itself() {
    let key = format!(
        "-----BEGIN PRIVATE KEY-----\n{0}\n{0}\nZq9=\n-----END PRIVATE KEY-----",
        random(64)
    );
    for secret in [format!("ghp_{}", random(36)), format!("DB_PASS=\"{0} {0}\"", random(10)), key] {
        let text = format!("It is {secret} and no more.");
        for size in 1..text.len() {
            let mut kept = String::new();
            for piece in text.as_bytes().chunks(size) {
                kept += &redact_piece(&kept, str::from_utf8(piece).unwrap());
            }
            assert!(
                !["Zq", "xK", "mW", "7b"].iter().any(|part| kept.contains(part)),
                "{size}: {kept}"
            );
            assert!(
                kept.starts_with("It is ") && kept.ends_with(" and no more."),
                "{size}: {kept}"
            );
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_can_be_redacted(parts in prop::collection::vec(prop::sample::select(vec![
        "password", "=", ":", " ", "\"", "'", "\\", "\n", "é", "→", "\u{1b}[", "1m", "-p", "mysql ", "curl -u ", "://", "@", "ghp_",
        "Zq9xK3mW7b", "-----BEGIN PRIVATE KEY-----", "-----END", "cookie", "<", ">", "Bearer ", "Q~", ",", "authorization",
    ]), 0..12)) {
        let text = parts.concat();
        prop_assert!(redact(&text) == text || redact(&text).contains(REDACTED));
        prop_assert!(redact_start(&text) == text || redact_start(&text).contains(REDACTED));
    }
}

#[test]
fn no_check_takes_a_word_that_is_passed_over_as_ordinary() {
    use super::{Scan, commands, named, ordinary, private_key, tokens};
    let words = "Bearer bearer BEARER password PASSWORD BY PRIVATE api_secret token cookie --token sk-a1B2c3 12345678 \
                 pw_key secret sudo vault chpasswd put-parameter --with-token";
    let values = ["a1B2c3d4E5f6g7H8i9J0k1L2m3N4o5P6", "'hunter2x9'", "KEY-----", "= hunter2x9\n"];
    let mut passed_over = 0;
    for (name, between, value) in words.split(' ').flat_map(|name| {
        (b' '..=b'~')
            .flat_map(move |it| values.into_iter().map(move |value| (name, char::from(it), value)))
    }) {
        for (before, gap) in [("machine m login l ", ""), ("IDENTIFIED ", " "), ("-----BEGIN ", "")]
        {
            let text = format!("{before}{name}{gap}{between}{value}");
            let scan = Scan { text: &text, bytes: text.as_bytes(), is_open: true };
            let word = before.len()..before.len() + name.len();
            if ordinary::is_ordinary(scan.bytes, &word) {
                assert!(!commands::may_start_at(name), "{text}");
                passed_over += 1;
                let taken = tokens::at(&scan, &word).or(named::after(&scan, &word));
                assert_eq!((taken, private_key::header_end(&scan, &word)), (None, None), "{text}");
            }
        }
    }
    assert!(passed_over > 1000);
}
