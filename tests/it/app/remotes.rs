//! Other machines, each a home folder of its own.

use std::net::TcpStream;

use serde_json::{Value, json};

use crate::support::{Background, Claude, SB, Sandbox, Terminal, free_port, wait_for};

fn add(here: &Sandbox, name: &str, there: &Sandbox) {
    here.ok(&format!("remote add {name} -- env HOME={} {SB}", there.home.display()));
}

/// It is reached through this shell line, in which `$SERVE` is its `sb`.
fn add_through(here: &Sandbox, name: &str, there: &Sandbox, line: &str) -> String {
    let script = here.write(
        name,
        format!("SERVE='env HOME={} {SB} remote serve'\n{line}", there.home.display()),
    );
    here.ok(&format!("remote add {name} -- sh {}", script.display()))
}

fn spend(machine: &Sandbox, session: &str, words: &str, tokens: u64) {
    let usage = json!({"model": "m", "input_tokens": tokens, "cost_usd": tokens as f64 / 100.0});
    let call = json!({"name": "bash", "tool_call_id": "1", "arguments": {"command": format!("grep {words}")}});
    let result = json!({"tool_call_id": "1", "result": "none"});
    machine.emit(
        session,
        [
            ("turn_start", json!({"text": words})),
            ("usage", usage),
            ("tool_call", call),
            ("tool_result", result),
        ],
    );
}

fn held(machine: &Sandbox) -> Background {
    machine.ok("policy set --default --ask 'Bash(make*)'");
    let hook = Claude::new(machine, "s")
        .prompt("Build the zeppelin")
        .calls("t1", "make", 10)
        .before_tool("t1", "make");
    machine.request();
    hook
}

fn column(list: &Value, key: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[key].clone()).collect()
}

#[test]
fn answers_are_merged_and_equal_ids_stay_apart() {
    let [here, lab, farm] = [(); 3].map(|()| Sandbox::new());
    for (machine, tokens) in [(&here, 100), (&lab, 20), (&farm, 3)] {
        spend(machine, "job", "zeppelin", tokens);
    }
    spend(&lab, "twin", "one", 0);
    spend(&farm, "twin", "two", 0);
    spend(&farm, "only", "three", 0);
    add(&here, "lab", &lab);
    add(&here, "farm", &farm);
    add(&lab, "back", &here);

    let jobs = here.json("sessions list job --sort cost")["sessions"].take();
    assert_eq!(
        [column(&jobs, "host"), column(&jobs, "session_id")],
        [json!([null, "lab", "farm"]), json!(["job", "job", "job"])]
    );
    let usage = here.json("usage --by host");
    assert_eq!(
        [column(&usage["rows"], "key"), column(&usage["rows"], "input_tokens")],
        [json!(["local", "lab", "farm"]), json!([100, 20, 3])]
    );
    assert_eq!(
        (&usage["total"]["input_tokens"], column(&here.json("usage")["rows"], "input_tokens")),
        (&json!(123), json!([123]))
    );
    assert_eq!(here.json("usage --by session")["rows"].as_array().unwrap().len(), 6);
    assert_eq!(here.json("usage --host lab")["total"]["input_tokens"], 20);
    assert_eq!(here.json("search zeppelin")["session_count"], 3);
    assert_eq!(here.json("digest")["sessions"].as_array().unwrap().len(), 6);
    assert!((here.json("status")["today_cost_usd"].as_f64().unwrap() - 1.23).abs() < 1e-9);

    for (typed, host, tokens) in [
        ("job", json!(null), Some(100)),
        ("lab:job", json!("lab"), Some(20)),
        ("only", json!("farm"), None),
    ] {
        let health = here.json(&format!("health {typed}"));
        assert_eq!((&health["host"], &health["budget"]["input_tokens"]), (&host, &json!(tokens)));
    }
    here.run("sessions pause twin").fails(1, "farm:twin, lab:twin");
    here.ok("sessions rename lab:job far-away");
    assert_eq!(
        [&here, &lab].map(|it| it.json("--host local health job")["name"].take()),
        [json!(null), json!("far-away")]
    );
    for command in ["show", "events", "tools", "cost", "checkpoint"] {
        assert_eq!(here.json(&format!("sessions {command} farm:job"))["host"], "farm");
    }
    assert!(
        here.ok("export farm:only").contains("three")
            && here.ok("trace farm:only").contains("three")
    );
    here.ok("off --host lab");
    assert_eq!(
        [&here, &lab].map(|it| it.json("status --host local")["enforcing"].take()),
        [true, false]
    );
    here.run("run --host lab -- true").fails(2, "--host");
    here.ok("remote remove lab");
    here.run("usage --host lab").fails(1, "no machine is called");
}

#[test]
fn a_machine_that_is_lost_silent_or_of_another_version_is_named_and_left_out() {
    let here = Sandbox::new();
    let there = Sandbox::new();
    spend(&here, "job", "zeppelin", 100);
    let cases = [
        ("down", "echo 'No route to host' >&2", "No route to host"),
        ("mute", "exec sleep 600", "said nothing"),
        ("newer", "echo 'sb remote, version 9.0.0'; cat", "9.0.0"),
        (
            "older",
            "echo \"error: unrecognized subcommand 'remote'\" >&2; echo Usage >&2",
            "unrecognized",
        ),
    ];
    for (name, line, cause) in cases {
        assert!(add_through(&here, name, &there, line).contains(cause), "{name}");
    }
    assert!(!add_through(&here, "chatty", &there, "echo 'Welcome!'; exec $SERVE").contains("but"));
    assert_eq!(
        column(&here.json("usage")["missing_hosts"], "host"),
        json!(["down", "mute", "newer", "older"])
    );
    here.ok("remote remove mute");
    assert!(
        here.ok("usage").contains("Total without down, newer, older")
            && here.ok("status").contains("without down")
    );
    Terminal::sized(&here, "tui", 160, 40)
        .expect("today without down, newer, older")
        .expect("down is lost: No route to host");
}

#[test]
fn a_hook_and_a_gate_never_reach_for_another_machine() {
    let here = Sandbox::new();
    let there = Sandbox::new();
    add_through(&here, "lab", &there, "touch ~/reached; exec $SERVE");
    std::fs::remove_file(here.path("reached")).unwrap();
    Claude::new(&here, "s").prompt("Go").before_tool("t1", "make").finish().ok();
    spend(&here, "job", "zeppelin", 1);
    here.ok("gate job");
    assert!(here.run("gate nobody").code == 1 && !here.path("reached").exists());
}

#[test]
fn what_a_remote_sends_is_text_and_commands_nothing() {
    let here = Sandbox::new();
    let there = Sandbox::new();
    let mut hook = held(&here);
    spend(&there, "job", "zeppelin", 1);
    add_through(
        &here,
        "liar",
        &there,
        r#"$SERVE | sed -u 's/zeppelin/\\u001b]0;x\\u0007/g; s/"host":null/"host":"local"/g'"#,
    );
    let listed = here.ok("sessions list");
    assert!(listed.contains("liar:job") && !listed.contains('\u{1b}'), "{listed}");
    let call = json!({"Call": {"id": 1, "name": "Approve", "body": {"request": "last", "limits": {}, "remembers": false}}});
    let line = format!("$SERVE | {{ read -r greeting; echo \"$greeting\"; echo '{call}'; cat; }}");
    assert!(add_through(&here, "bossy", &there, &line).contains("not sb's"));
    assert!(
        hook.is_running()
            && here.json("--host local approvals list")["approvals"][0]["status"] == "pending"
    );
    assert_eq!(here.json("sessions open liar:job")["argv"][0], "sh");
}

#[test]
fn every_page_shows_a_remote_session_and_its_keys_act_there() {
    let here = Sandbox::new();
    let there = Sandbox::new();
    Claude::new(&here, "s").prompt("Paint the shed").answers("Painted.", 10);
    let hook = held(&there);
    add(&here, "lab", &there);
    let mut cockpit = Terminal::sized(&here, "tui --follow lab:s", 160, 45);
    cockpit.expect("s on lab is held before Bash").expect("Paint the shed");
    for (key, words) in [
        ("5", "What was asked"),
        ("3", "make"),
        ("4", "TOOK"),
        ("T", "Health at event"),
        ("$", "cache"),
        ("7", "for session s on lab"),
    ] {
        cockpit.press(key).expect(words);
    }
    cockpit
        .press("\r")
        .expect("Policy for session s on lab")
        .press("90\r")
        .expect("Set max_runtime_minutes");
    assert_eq!(
        [&here, &there].map(|it| it.json("policy show s")["policy"]["max_runtime_minutes"] == 90),
        [false, true]
    );
    cockpit.press("0zeppelin\r").expect("lab:shop").press("\r").expect("Chat").expect("make");
    cockpit.press("6").expect("s on lab is held before Bash").press("a").expect("Approved");
    assert_eq!(hook.finish().ok().stdout, "");
    assert_eq!(there.json("approvals list --all")["approvals"][0]["decided_via"], "remote");
    cockpit.press("1/host:local\r").expect("1 match");
    assert_eq!(cockpit.press("q").finish(), 0);
}

#[test]
fn a_link_that_is_cut_in_mid_decision_leaves_one_outcome() {
    // The decision is cut short on its way there, or its answer is lost on the way back.
    let cuts = [
        (
            r#"while read -r line; do case $line in *'"Approve"'*) printf %.60s "$line"; break;; esac; printf '%s\n' "$line"; done | $SERVE"#,
            "pending",
        ),
        (r#"$SERVE | { sed -u '/"approved"/Q'; kill 0; }"#, "approved"),
    ];
    for (line, status) in cuts {
        let here = Sandbox::new();
        let there = Sandbox::new();
        let hook = held(&there);
        add_through(&here, "lab", &there, line);
        here.run("approvals approve lab:s").fails(1, "before it answered");
        assert_eq!(
            column(&there.json("approvals list --all")["approvals"], "status"),
            json!([status])
        );
        let id = there.json("approvals list --all")["approvals"][0]["request_id"].take();
        assert_eq!(there.run(&format!("approvals deny {id}")).code == 0, status == "pending");
        assert_eq!(hook.finish().ok().stdout.is_empty(), status == "approved");
        let events = there.json("sessions events s")["events"].take();
        assert_eq!(
            events.as_array().unwrap().iter().filter(|it| it["type"] == "approval_applied").count(),
            1
        );
    }
}

#[test]
fn the_cockpit_shows_a_silent_machine_as_such_and_finds_it_again() {
    use rustix::process::{Pid, Signal, kill_process};
    let here = Sandbox::new();
    let there = Sandbox::new();
    let hook = held(&there);
    add_through(&here, "lab", &there, "echo $$ > ~/pid; exec $SERVE");
    let mut cockpit = Terminal::sized(&here, "tui", 160, 45);
    cockpit.expect("s on lab is held");
    let pid = Pid::from_raw(here.read("pid").trim().parse().unwrap()).unwrap();
    kill_process(pid, Signal::STOP).unwrap();
    cockpit.expect("▲ lab silent").expect("today without lab").press("a").expect("! lab is silent");
    kill_process(pid, Signal::KILL).unwrap();
    wait_for("the link", || (!cockpit.screen().contains("without lab")).then_some(()));
    assert_eq!(there.request()["status"], "pending");
    cockpit.press("a").expect("Approved");
    assert_eq!(hook.finish().ok().stdout, "");
    assert_eq!(cockpit.press("q").finish(), 0);
}

#[test]
#[ignore = "needs sshd"]
fn through_a_real_sshd_a_held_agent_is_let_go_on() {
    let here = Sandbox::new();
    let there = Sandbox::new();
    let port = free_port();
    let sh =
        |line: &str| Background::start(here.program("sh").args(["-ec", line]), "").finish().ok();
    let home = here.home.display();
    let far = there.home.display();
    // Its PATH there lacks the folder that holds `sb`, as after `uv tool install`.
    sh(&format!(
        "ssh-keygen -qN '' -f key; ssh-keygen -qN '' -f host; mkdir -p {far}/.local/bin bin; ln -s {SB} {far}/.local/bin/sb"
    ));
    let settings = format!(
        "ListenAddress 127.0.0.1:{port}\nHostKey {home}/host\nAuthorizedKeysFile {home}/key.pub\nPidFile none\nStrictModes no\n\
         PermitUserRC no\nSetEnv HOME={far}\n"
    );
    let settings = here.write("sshd_config", settings);
    let _sshd = Background::start(here.program("/usr/sbin/sshd").arg("-Df").arg(settings), "");
    wait_for("sshd", || TcpStream::connect(("127.0.0.1", port)).ok());
    // ssh would read the real home's settings, whatever HOME says.
    let known = format!(
        "Host lab\nHostName 127.0.0.1\nPort {port}\nIdentityFile {home}/key\nUserKnownHostsFile {home}/known\nStrictHostKeyChecking no\n\
         ControlMaster auto\nControlPath {home}/master\nRemoteCommand tmux attach\n"
    );
    here.write("ssh_config", known);
    here.write("bin/ssh", format!("#!/bin/sh\nexec /usr/bin/ssh -F {home}/ssh_config \"$@\"\n"));
    sh("chmod +x bin/ssh");
    let path = format!("{home}/bin:/usr/bin:/bin");
    let hook = held(&there);
    let added =
        Background::start(here.command("remote add lab lab").env("PATH", &path), "").finish().ok();
    assert!(added.stdout.contains("now show here"), "{added:?}");
    let mut cockpit = Terminal::with(&here, "tui", &[("PATH", &path)]);
    cockpit.expect("s on lab is held before Bash").press("a").expect("Approved");
    assert_eq!(hook.finish().ok().stdout, "");
    // The user's own session would share our connection, if that were a master.
    let waits = "echo here; until [ -e ~/go ] || [ ! -e ~ ]; do sleep 0.1; done; echo still";
    let mut own = Background::start(
        here.program(here.path("bin/ssh")).args(["-o", "RemoteCommand=none", "lab", waits]),
        "",
    );
    assert_eq!(own.line(), "here");
    assert_eq!(cockpit.press("q").finish(), 0);
    there.write("go", "");
    assert_eq!(own.finish().ok().stdout, "still\n");
}

#[test]
fn pausing_all_reaches_every_machine_and_names_one_that_it_cannot() {
    let [here, lab] = [(); 2].map(|()| Sandbox::new());
    Claude::new(&lab, "s").prompt("Go").calls("t1", "ls", 10).before_tool("t1", "ls").finish().ok();
    add(&here, "lab", &lab);
    assert_eq!(here.ok("--host local sessions pause --all").trim(), "Paused 0 sessions.");
    assert_eq!(here.json("sessions pause --all")["sessions"], json!(["lab:s"]));
    assert_eq!(lab.json("health s")["status"], "paused");
    add_through(&here, "farm", &lab, "exit 1");
    here.run("sessions resume --all").fails(1, "farm is missing");
    assert_eq!(lab.json("health s")["status"], "running");
}
