//! `sb run`.

use rustix::process::Signal;
use serde_json::json;

use super::gate::usage;
use crate::support::{Background, Sandbox, Terminal, wait_for};

/// A shell that ticks, and an orphan in a session of its own that ticks too.
/// They end when the script is deleted: the folder may stay, as a tick can land while it is being emptied.
const TICKERS: &str = "tick() { while [ ! -e stop ] && [ -e tickers.sh ]; do echo >> $1; sleep 0.02; done; }
    (perl -MPOSIX -e 'setsid; exec @ARGV' sh -c 'while [ ! -e stop ] && [ -e tickers.sh ]; do echo >> far; sleep 0.02; done' &)
    tick near";

pub fn ticking(sandbox: &Sandbox, options: &str) -> Background {
    sandbox.write("tickers.sh", TICKERS);
    let run = sandbox.start(&format!("run --session job {options} -- sh tickers.sh"), "");
    goes_on(sandbox);
    run
}

fn ticks(sandbox: &Sandbox) -> [u64; 2] {
    ["near", "far"].map(|file| sandbox.path(file).metadata().map_or(0, |it| it.len()))
}

#[track_caller]
pub fn goes_on(sandbox: &Sandbox) {
    let before = ticks(sandbox);
    wait_for("both to tick", || {
        ticks(sandbox).iter().zip(before).all(|(now, before)| *now > before).then_some(())
    });
}

#[track_caller]
pub fn stands_still(sandbox: &Sandbox) {
    wait_for("the freeze", || {
        (sandbox.json("health job")["approvals"]["at_gate"] == true).then_some(())
    });
    nothing_ticks(sandbox);
}

#[track_caller]
pub fn nothing_ticks(sandbox: &Sandbox) {
    let before = ticks(sandbox);
    // As long as a ticker that is free takes for 15 ticks, however busy the machine is.
    super::checkpoints::shell(sandbox, "for tick in $(seq 15); do echo >> free; sleep 0.02; done");
    assert_eq!(ticks(sandbox), before);
}

#[test]
fn it_passes_on_input_output_and_status_and_records_them() {
    let sandbox = Sandbox::new();
    let run = sandbox.feed("run -- sh -c 'cat; echo $SB_SESSION_ID >&2; exit 7'", "to stdin\n");
    assert_eq!((run.code, run.stdout.as_str()), (7, "to stdin\n"));
    let story = sandbox.json(&format!("sessions show {}", run.stderr.trim()));
    assert_eq!(
        [&story["status"], &story["control"], &story["end_reason"]],
        ["failed", "supervised", "it exited with status 7"]
    );
    assert!(story["output"].as_str().unwrap().contains("to stdin"));
    sandbox.run("run -- no-such-program").fails(127, "cannot start no-such-program");
}

#[test]
fn a_pause_freezes_the_whole_tree_and_resume_thaws_it() {
    let sandbox = Sandbox::new();
    let run = ticking(&sandbox, "");
    sandbox.run("run --session job -- true").fails(1, "running already");
    sandbox.ok("sessions pause job");
    stands_still(&sandbox);
    sandbox.ok("sessions resume job");
    goes_on(&sandbox);
    sandbox.write("stop", "");
    run.finish().ok();
    assert_eq!(sandbox.json("health job")["status"], "completed");
}

#[test]
fn a_breach_freezes_it_until_it_is_decided_and_cancel_ends_it() {
    let sandbox = Sandbox::new();
    let run = ticking(&sandbox, "--max-total-tokens 100");
    sandbox.emit("job", [usage(120)]);
    stands_still(&sandbox);
    sandbox.ok("approvals approve job");
    goes_on(&sandbox);
    sandbox.emit("job", [usage(120)]);
    stands_still(&sandbox);
    sandbox.ok("sessions cancel job");
    assert_ne!(run.finish().code, 0);
    assert_eq!(sandbox.json("health job")["status"], "cancelled");
    nothing_ticks(&sandbox);
}

#[test]
fn time_alone_holds_it_and_off_lets_it_go() {
    let sandbox = Sandbox::new();
    let mut run = ticking(&sandbox, "--max-runtime-minutes 0.05");
    stands_still(&sandbox);
    sandbox.ok("off");
    goes_on(&sandbox);
    run.signal(Signal::TERM);
    assert_eq!(run.finish().code, 143);
}

#[test]
fn it_retries_and_expires() {
    let sandbox = Sandbox::new();
    sandbox.ok(
        "run --session again --max-retries 3 -- sh -c 'echo >> tries; [ $(wc -l < tries) -eq 2 ]'",
    );
    let traces = sandbox.json("traces list")["traces"].clone();
    assert_eq!(
        [&traces[1]["status"], &traces[0]["status"], &traces[2]],
        [&json!("failed"), &json!("completed"), &json!(null)]
    );
    assert_ne!(
        sandbox.run("run --session late --expires-at 100ms --max-retries 9 -- sleep 600").code,
        0
    );
    assert_eq!(sandbox.json("health late")["end_reason"], "it expired");
}

#[test]
fn detached_it_prints_its_id_and_goes_on() {
    let sandbox = Sandbox::new();
    let id = sandbox
        .ok("run --detach -- sh -c 'until [ -e go ] || [ ! -e \"$HOME\" ]; do sleep 0.02; done'");
    assert_eq!(sandbox.json(&format!("health {id}"))["status"], "running");
    sandbox.write("go", "");
    assert!(sandbox.ok(&format!("health {id} --watch")).contains("done"));
}

#[test]
fn an_interactive_program_has_a_terminal_keys_and_ctrl_c() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "ask.sh",
        "trap 'echo caught; exit 5' INT; stty size; read name; echo \"hello $name\"; sleep 600",
    );
    let mut terminal = Terminal::sized(&sandbox, "run -- sh ask.sh", 90, 20);
    terminal.expect("20 90").press("you\r").expect("hello you");
    wait_for("Ctrl-C to be caught", || {
        terminal.press("\u{3}").screen().contains("caught").then_some(())
    });
    assert_eq!(terminal.finish(), 5);
}

/// A command that ignores SIGTERM, as do its children.
fn stubborn(sandbox: &Sandbox) -> Background {
    sandbox.write("tickers.sh", format!("trap '' TERM; {TICKERS}"));
    let run = sandbox.start("run --session job -- sh tickers.sh", "");
    goes_on(sandbox);
    run
}

#[test]
fn cancel_ends_a_tree_that_ignores_it_also_after_the_runner_was_killed() {
    for kills_the_runner in [false, true] {
        let sandbox = Sandbox::new();
        let mut run = stubborn(&sandbox);
        if kills_the_runner {
            run.signal(Signal::KILL);
            run.child().wait().unwrap();
        }
        sandbox.ok("sessions cancel job");
        nothing_ticks(&sandbox);
    }
}

#[test]
fn off_thaws_what_was_frozen_though_the_runner_and_the_state_folder_are_gone() {
    let sandbox = Sandbox::new();
    let mut run = ticking(&sandbox, "");
    sandbox.ok("sessions pause job");
    stands_still(&sandbox);
    run.signal(Signal::KILL);
    run.child().wait().unwrap();
    std::fs::remove_dir_all(sandbox.state_dir()).unwrap();
    let before = ticks(&sandbox)[1];
    sandbox.ok("off");
    wait_for("the thaw", || (ticks(&sandbox)[1] > before).then_some(()));
}

#[test]
fn prune_leaves_a_frozen_run() {
    let sandbox = Sandbox::new();
    let _run = ticking(&sandbox, "");
    sandbox.ok("sessions pause job");
    stands_still(&sandbox);
    assert_eq!(sandbox.json("prune --max-size 1")["sessions"], json!([]));
    sandbox.ok("sessions resume job");
    goes_on(&sandbox);
}

#[test]
fn ctrl_z_gives_the_shell_back_and_fg_goes_on() {
    let sandbox = Sandbox::new();
    sandbox.write("ask.sh", "echo ready; read name; echo \"hello $name\"");
    let mut shell = Terminal::of_program("bash".as_ref(), &sandbox, "--norc -i", 90, 20);
    shell.press("sb run -- sh ask.sh\r").expect("ready").press("\u{1a}").expect("Stopped");
    shell.press("echo $((6 * 7)); fg\r").expect("42");
    wait_for("the answer", || shell.press("you\r").screen().contains("hello you").then_some(()));
}
