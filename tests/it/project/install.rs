//! The installed program needs nothing from the checkout.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;

use super::root;
use crate::support::{Background, Claude, Sandbox, Terminal};

/// Runs a shell line in the checkout, with this build's dependencies and a scratch folder in `$WORK`.
fn build(line: &str, work: &Path) {
    let mut command = Command::new("sh");
    // What Cargo tells a test of its package would have dependencies built again.
    for (name, _) in std::env::vars()
        .filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
    {
        command.env_remove(name);
    }
    command
        .args(["-ec", line])
        .current_dir(root())
        .env("WORK", work)
        .env("CARGO_TARGET_DIR", work.join("target"));
    command.env("CARGO_BUILD_BUILD_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap());
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

fn runs_the_demo_and_holds_an_agent(program: &Path) {
    let sandbox = Sandbox::new();
    let mut demo = Terminal::of_program(program, &sandbox, "demo --theme light", 120, 35);
    assert_eq!(demo.expect("is held").press("q").finish(), 0);

    let sb = |line: &str| {
        Background::start(sandbox.program(program).args(line.split(' ')), "").finish().ok()
    };
    sb("hooks install claude --yes --max-cost-usd 0.01");
    let settings: serde_json::Value =
        serde_json::from_str(&sandbox.read(".claude/settings.json")).unwrap();
    let hook = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"].as_str().unwrap();
    assert!(hook.starts_with(program.to_str().unwrap()), "{hook}");
    let mut claude = Claude::new(&sandbox, "s1");
    claude.prompt("Go").calls("c1", "make", 100_000);
    let call = serde_json::json!({
        "session_id": "s1", "transcript_path": sandbox.path(&claude.file()), "hook_event_name": "PreToolUse",
        "tool_name": "Bash", "tool_use_id": "c1", "tool_input": {"command": "make"},
    });
    let mut held = Background::start(sandbox.program("sh").args(["-c", hook]), call.to_string());
    assert!(sandbox.request()["breaches"][0]["code"] == "cost_budget" && held.is_running());
    sb("approvals approve last");
    assert_eq!(held.finish().ok().stdout, "");
}

#[test]
#[ignore = "builds sb twice more"]
fn from_its_package_and_from_git() {
    let work = tempfile::tempdir().unwrap();
    let from_package = "cargo package --locked --allow-dirty --no-verify
        mkdir $WORK/source && tar -xf $CARGO_TARGET_DIR/package/*.crate -C $WORK/source --strip-components 1
        cargo install --locked --debug --root $WORK/package --path $WORK/source && rm -r $WORK/source";
    let from_git = "mkdir $WORK/source && git ls-files -z | tar -c --null -T - --ignore-failed-read | tar -x -C $WORK/source
        cd $WORK/source && git init -q && git add -A && git -c user.name=test -c user.email=test@localhost commit -qm Source
        cargo install --locked --debug --root $WORK/git --git file://$WORK/source && rm -rf $WORK/source";
    for (name, line) in [("package", from_package), ("git", from_git)] {
        build(line, work.path());
        runs_the_demo_and_holds_an_agent(
            &work.path().canonicalize().unwrap().join(name).join("bin/sb"),
        );
    }
}

#[test]
#[ignore = "builds sb once more, and needs uv, zig and an old C library"]
fn from_the_archive_and_from_the_wheel() {
    let work = tempfile::tempdir().unwrap();
    let line = "export PATH=$(dirname $SB_TEST_PYTHON):$PATH XDG_CACHE_HOME=$CARGO_BUILD_BUILD_DIR/zig-cache
        SB_PROFILE=dev scripts/package.sh $WORK/dist && cd $WORK && rm -r target
        mkdir archive && tar -xf dist/*.tar.gz -C archive --strip-components 1
        test -s archive/share/man/man1/sb-usage.1 && test -s archive/share/zsh/site-functions/_sb
        HOME=$WORK UV_TOOL_BIN_DIR=$WORK/wheel/bin $SB_TEST_PYTHON -m uv tool install --offline --python $SB_TEST_PYTHON dist/*.whl";
    build(line, work.path());
    for name in ["archive", "wheel"] {
        runs_the_demo_and_holds_an_agent(
            &work.path().canonicalize().unwrap().join(name).join("bin/sb"),
        );
    }
    if cfg!(target_os = "linux") {
        looks_up_a_name_in_another_distribution(&work.path().join("archive/bin/sb"));
    }
}

/// The root has nothing but that distribution's C library, and a name for the loopback address.
fn looks_up_a_name_in_another_distribution(program: &Path) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let server = std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        let lines = BufReader::new(&stream).lines().map(Result::unwrap);
        let request = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
        stream.write_all(b"HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\n\r\n").unwrap();
        request
    });
    let sandbox = Sandbox::new();
    sandbox.write("root/etc/hosts", "127.0.0.1 prices.test\n");
    sandbox.write("root/etc/nsswitch.conf", "hosts: files\n");
    let line = format!(
        "cp -a \"$1/lib64\" \"$2\" root/ && mkdir root/tmp root/home &&
        HOME=/home unshare -r -R root /sb prices update http://prices.test:{port}/prices"
    );
    let old_root = std::env::var("SB_TEST_OLD_ROOT").expect("SB_TEST_OLD_ROOT names a sysroot");
    let mut command = sandbox.program("sh");
    command.args(["-c", &line, "sh", &old_root]).arg(program);
    Background::start(&mut command, "").finish().fails(1, "404");
    assert_eq!(server.join().unwrap()[0], "GET /prices HTTP/1.1");
}
