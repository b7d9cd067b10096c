use proptest::prelude::*;

use super::*;

fn programs(line: &str) -> Vec<String> {
    commands(line).unwrap().iter().map(|command| command.words.join(" ")).collect()
}

#[test]
fn a_wrapper_is_followed_by_what_it_runs() {
    assert_eq!(
        programs("A=1 sudo -u ci sh -c 'make \"a b\"' 2>&1"),
        ["sudo -u ci sh -c make \"a b\"", "sh -c make \"a b\"", "make a b"]
    );
}

#[test]
fn braces_are_expanded_unless_they_are_quoted_or_substituted() {
    assert_eq!(programs("ls a{,.{b,c}} {d,e}{1,2}"), ["ls a a.b a.c d1 d2 e1 e2"]);
    assert_eq!(programs("ls '{a,b}' {} {1..3} ${c:-d,e}"), ["ls {a,b} {} {1..3} ${c:-d,e}"]);
}

#[test]
fn paths_follow_cd_but_not_out_of_a_subshell() {
    let files = commands("cd a && (cd ../b; cat x) > y; git -C c rm z").unwrap();
    let paths: Vec<_> =
        files.iter().flat_map(Command::files).map(|file| (file.path, file.access)).collect();
    assert_eq!(
        paths,
        [
            ("a/y".into(), Access::Write),
            ("b/x".into(), Access::Read),
            ("a/c/z".into(), Access::Delete)
        ]
    );
}

#[test]
fn a_status_is_hidden_by_what_follows() {
    for (line, is_hidden) in [
        ("cd a && make", false),
        ("make && echo done", false),
        ("make 2>&1 | tail", true),
        ("set -o pipefail; make | tail", false),
        ("make || true", true),
        ("make; echo done", true),
        ("make &", true),
    ] {
        let make = commands(line)
            .unwrap()
            .into_iter()
            .find(|command| command.program() == "make")
            .unwrap();
        assert_eq!(make.is_status_hidden, is_hidden, "{line}");
    }
}

#[test]
fn what_is_past_a_limit_is_refused() {
    for (open, close) in [
        ("$(", ")"),
        ("( ", " )"),
        ("{ ", "; }"),
        ("if a; then ", "; fi"),
        ("${a:-", "}"),
        ("env ", ""),
    ] {
        let line = format!("{}x{}", open.repeat(5000), close.repeat(5000));
        assert!(commands(&line).unwrap_err().contains("limit"), "{open}");
    }
    assert!(commands(&"{a,b}".repeat(40)).unwrap_err().contains("limit"));
    assert!(commands(&"x".repeat(2 << 20)).unwrap_err().contains("1 MiB"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_quoted_word_is_one_argument_and_never_a_command(text in "[ -~é\n]{0,40}") {
        let read = commands(&format!("say {}", crate::model::text::shell_word(&text))).unwrap();
        prop_assert_eq!(read.len(), 1);
        prop_assert_eq!(&read[0].words, &["say".to_owned(), text]);
    }
}
