//! Opening the cockpit, watching a session, deciding its request and leaving.

use rustix::process::{Signal, kill_process};

use crate::support::{Claude, Sandbox, Terminal};

#[test]
fn an_empty_cockpit_says_what_to_do_and_shows_an_agent_as_it_works() {
    let sandbox = Sandbox::new();
    let mut cockpit = Terminal::open(&sandbox, "");
    cockpit.expect("sb demo").expect("sb hooks install");
    let mut claude = Claude::new(&sandbox, "s1");
    claude.prompt("Mend the cart").calls("c1", "cargo test cart", 10);
    cockpit.expect("Mend the cart").expect("cargo test cart");
    claude.gets("c1", Ok("ok")).answers("The cart is mended.", 10);
    cockpit.expect("replied").press("q");
    assert_eq!(cockpit.finish(), 0);
    assert_eq!(std::fs::read_dir(sandbox.state_dir().join("logs")).unwrap().count(), 1);
}

#[test]
fn a_followed_session_is_awaited_then_approved_then_denied() {
    let sandbox = Sandbox::new();
    sandbox.ok("policy set --default --max-total-tokens 100");
    Claude::new(&sandbox, "other").prompt("Not this one");
    let mut cockpit = Terminal::open(&sandbox, "tui --follow mine");
    cockpit.expect("Waiting for session mine");

    let mut claude = Claude::new(&sandbox, "mine");
    let hook = claude.prompt("Go").calls("c1", "make one", 120).before_tool("c1", "make one");
    cockpit.expect("is held").expect("command: make one").press("a");
    assert_eq!(hook.finish().ok().stdout, "");

    let hook = claude.gets("c1", Ok("")).calls("c2", "make two", 120).before_tool("c2", "make two");
    cockpit.expect("command: make two").press("d").expect("Reason:").press("a quite bad idea\r");
    assert!(hook.finish().ok().stdout.contains("a quite bad idea"));
    assert_eq!(sandbox.json("approvals list --all")["approvals"][0]["decided_via"], "cockpit");
}

#[test]
fn the_terminal_is_given_back_on_every_way_out() {
    let sandbox = Sandbox::new();
    for signal in [None, Some(Signal::TERM), Some(Signal::INT), Some(Signal::HUP)] {
        let mut cockpit = Terminal::open(&sandbox, "tui");
        cockpit.expect("No sessions yet");
        match signal {
            Some(signal) => kill_process(cockpit.pid(), signal).unwrap(),
            None => drop(cockpit.press("\u{3}")),
        }
        assert_eq!(cockpit.finish(), 0);
    }
    sandbox.run("tui").fails(1, "needs a terminal");
}

#[test]
fn the_demo_holds_an_agent_and_leaves_nothing_behind() {
    let sandbox = Sandbox::new();
    let mut cockpit = Terminal::open(&sandbox, "demo");
    cockpit.expect("migrate is held").press("a").expect("Approved");
    cockpit.expect("▲ weakened").press("q");
    assert_eq!(cockpit.finish(), 0);
    assert_eq!(std::fs::read_dir(&sandbox.home).unwrap().count(), 0);
}
