//! Alerts and decisions through a real ntfy server on loopback.

use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};

use crate::support::{Background, Claude, Sandbox, free_port, wait_for};

struct Ntfy {
    folder: Sandbox,
    port: u16,
    token: Option<String>,
    server: Option<Background>,
}

fn client() -> ureq::Agent {
    ureq::Agent::config_builder().proxy(None).build().into()
}

impl Ntfy {
    fn new() -> Self {
        Self { folder: Sandbox::new(), port: free_port(), token: None, server: None }
    }

    fn command(&self, line: &str) -> std::process::Command {
        let mut command = self
            .folder
            .program(std::env::var("SB_TEST_NTFY").expect("SB_TEST_NTFY names the program"));
        command
            .args(line.split(' '))
            .env("NTFY_CACHE_FILE", self.folder.path("cache.db"))
            .env("NTFY_LOG_LEVEL", "error");
        if self.token.is_some() {
            command
                .env("NTFY_AUTH_FILE", self.folder.path("auth.db"))
                .env("NTFY_AUTH_DEFAULT_ACCESS", "deny-all");
            command.env("NTFY_PASSWORD", "dummy");
        }
        command
    }

    fn start(&mut self) {
        let line = format!(
            "serve --listen-http 127.0.0.1:{} --visitor-request-limit-burst 100000",
            self.port
        );
        self.server = Some(Background::start(&mut self.command(&line), ""));
        wait_for("ntfy", || TcpStream::connect(("127.0.0.1", self.port)).ok());
    }

    /// With a token that covers the one topic, which anyone else may only post to.
    fn start_closed(&mut self) {
        self.token = Some(String::new());
        self.start();
        let run = |line| Background::start(&mut self.command(line), "").finish().ok();
        run("user add me");
        run("access me topic rw");
        run("access everyone topic write-only");
        let made = run("token add me");
        self.token = (made.stdout + &made.stderr)
            .split_whitespace()
            .find(|word| word.starts_with("tk_"))
            .map(str::to_owned);
    }

    fn address(&self) -> String {
        format!("http://127.0.0.1:{}/topic", self.port)
    }

    /// A home whose alerts come here, and where `make` is asked about.
    fn home(&self) -> Sandbox {
        let sandbox = Sandbox::new();
        let token = self.token.as_ref().map(|it| format!("ntfy_token = '{it}'"));
        let config =
            format!("[alerts]\nntfy = '{}'\n{}", self.address(), token.unwrap_or_default());
        sandbox.write(".config/sb-cockpit/config.toml", config);
        sandbox.ok("policy set --default --ask 'Bash(make*)'");
        sandbox
    }

    fn messages(&self) -> Vec<Value> {
        let poll = || {
            let mut request = client().get(format!("{}/json?poll=1", self.address()));
            if let Some(token) = &self.token {
                request = request.header("authorization", format!("Bearer {token}"));
            }
            match request.call() {
                // ntfy keeps one user for each address, so a request with no token can displace this one's.
                Err(ureq::Error::StatusCode(403)) => None,
                outcome => Some(outcome.unwrap()),
            }
        };
        let lines = wait_for("the topic", poll).into_body().read_to_string().unwrap();
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    fn alert_about(&self, words: &str) -> Value {
        wait_for("the alert", || {
            self.messages().into_iter().find(|it| it["message"].as_str().unwrap().contains(words))
        })
    }
}

fn button(alert: &Value, label: &str) -> Value {
    alert["actions"]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["label"] == label && it["action"] == "http")
        .unwrap()
        .clone()
}

/// As the app does.
fn press(button: &Value) {
    let mut request = client().post(button["url"].as_str().unwrap());
    for (name, value) in button["headers"].as_object().unwrap() {
        request = request.header(name, value.as_str().unwrap());
    }
    request.send(button["body"].as_str().unwrap()).unwrap();
}

fn courier_ends(sandbox: &Sandbox) {
    let lock = std::fs::File::open(sandbox.state_dir().join("locks/courier")).unwrap();
    wait_for("the courier to end", || lock.try_lock().ok());
}

#[test]
#[ignore = "needs ntfy"]
fn a_button_decides_its_own_request_once() {
    let mut ntfy = Ntfy::new();
    ntfy.start_closed();
    let sandbox = ntfy.home();
    assert_eq!(sandbox.json("alerts test")["channels"][4]["outcome"], "sent");
    let mut claude = Claude::new(&sandbox, "s");
    let line = format!("make first TOKEN=ghp_{}", "a1B2".repeat(9));
    let hook = claude.prompt("Go").calls("t1", &line, 10).before_tool("t1", &line);
    let first = ntfy.alert_about("make first");
    assert!(
        first["title"].as_str().unwrap().contains("shop") && !first.to_string().contains("a1B2"),
        "{first}"
    );
    assert!(!first.to_string().contains("tk_"), "{first}");
    press(&button(&first, "Approve"));
    assert_eq!(hook.finish().ok().stdout, "");

    let hook =
        claude.gets("t1", Ok("")).calls("t2", "make second", 10).before_tool("t2", "make second");
    let second = ntfy.alert_about("make second");
    let mut made_up = button(&first, "Approve");
    press(&made_up);
    made_up["body"] =
        button(&second, "Deny")["body"].as_str().unwrap().replace("Deny", "Approve").into();
    press(&made_up);
    // The first reply that the server has stored counts, so this one wins only if those did nothing.
    press(&button(&second, "Deny"));
    press(&button(&second, "Approve"));
    assert_eq!(hook.finish().ok().json()["continue"], false);
    let ended = sandbox.json("approvals list --all")["approvals"].take();
    let outcomes = [0, 1].map(|at| json!([ended[at]["status"], ended[at]["decided_via"]]));
    assert_eq!(outcomes, [json!(["denied", "phone"]), json!(["approved", "phone"])]);
    courier_ends(&sandbox);
}

#[test]
#[ignore = "needs ntfy"]
fn no_credential_is_published_and_a_reserved_topics_buttons_still_work() {
    let mut ntfy = Ntfy::new();
    ntfy.start_closed();
    let run = |line| Background::start(&mut ntfy.command(line), "").finish().ok();
    run("access everyone topic deny");
    let sandbox = ntfy.home();
    let trial = sandbox.run("alerts test");
    assert!(trial.code != 0 && trial.stdout.contains("everyone topic write-only"), "{trial:?}");

    run("access everyone sb-reply-* read-write");
    sandbox.ok("alerts test");
    let hook = Claude::new(&sandbox, "s").prompt("Go").before_tool("t1", "make");
    let alert = ntfy.alert_about("make");
    assert!(!alert.to_string().to_lowercase().contains("authorization"), "{alert}");
    press(&button(&alert, "Approve"));
    assert_eq!(hook.finish().ok().stdout, "");
    courier_ends(&sandbox);
}

#[test]
#[ignore = "needs ntfy"]
fn an_outage_delays_the_alert_and_releases_nothing_with_no_process_waiting() {
    let mut ntfy = Ntfy::new();
    let sandbox = ntfy.home();
    sandbox.ok("policy set job --max-total-tokens 5");
    sandbox.emit("job", [("turn_start", json!({"text": "Go"}))]);
    sandbox.ok("gate job");
    sandbox.emit("job", [("usage", json!({"input_tokens": 50}))]);
    assert_eq!(sandbox.run("gate job --timeout 1s").code, 3);
    ntfy.start();
    press(&button(&ntfy.alert_about("tokens"), "Approve"));
    courier_ends(&sandbox);
    sandbox.ok("gate job --timeout 0");
    assert_eq!(ntfy.messages().iter().filter(|it| it["actions"].is_array()).count(), 1);
}

#[test]
#[ignore = "needs ntfy"]
fn the_buttons_work_beside_the_daemon() {
    let mut ntfy = Ntfy::new();
    ntfy.start();
    let sandbox = ntfy.home();
    let _daemon = sandbox.start("daemon run", "");
    let hook =
        Claude::new(&sandbox, "s").prompt("Go").calls("t1", "make", 10).before_tool("t1", "make");
    press(&button(&ntfy.alert_about("make"), "Approve"));
    assert_eq!(hook.finish().ok().stdout, "");
    courier_ends(&sandbox);
}

#[test]
fn the_test_tries_every_channel_and_fails_if_one_does() {
    let sandbox = Sandbox::new();
    let deaf = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}/topic", deaf.local_addr().unwrap());
    let topics = [0, 1].map(|_| sandbox.json("alerts")["ntfy"].as_str().unwrap().to_owned());
    assert!(
        topics[0] != topics[1]
            && topics[0].len() > 45
            && sandbox.ok("alerts test").contains("https://ntfy.sh/sb-")
    );
    sandbox.write(
        ".config/sb-cockpit/config.toml",
        format!("[alerts]\ndesktop = false\ncommand = 'cat > got'\nntfy = '{address}'"),
    );
    let run = sandbox.run("alerts test --json");
    let outcomes = Vec::from_iter((1..5).map(|at| run.json()["channels"][at]["outcome"].clone()));
    assert_eq!((run.code, json!(outcomes)), (1, json!(["off", "sent", "off", "failed"])));
    assert!(sandbox.read("got").contains("This is a test"));
}

#[test]
#[ignore = "needs ntfy"]
fn an_older_request_comes_again_and_a_question_has_its_options_as_buttons() {
    let mut ntfy = Ntfy::new();
    ntfy.start();
    let sandbox = ntfy.home();
    let older = Claude::new(&sandbox, "older").prompt("Add coupons").before_tool("t1", "make all");
    let first = ntfy.alert_about("make all");
    assert!(first["title"].as_str().unwrap().ends_with("· Add coupons"), "{first}");

    let options = json!([{"label": "Red", "description": "warm"}, {"label": "Blue"}]);
    let input = json!({"questions": [{"question": "Which colour?", "options": options}]});
    let asked = json!({"tool_name": "AskUserQuestion", "tool_input": input});
    let newer = Claude::new(&sandbox, "newer").prompt("Paint it").hook("PermissionRequest", asked);
    let question = ntfy.alert_about("- Red: warm");
    press(&button(&question, "Blue"));
    assert!(newer.finish().ok().stdout.contains(r#""Which colour?":"Blue""#));

    let again = wait_for("the older one", || {
        ntfy.messages().into_iter().filter(|it| it["message"] == first["message"]).nth(1)
    });
    press(&button(&again, "Approve"));
    assert_eq!(older.finish().ok().stdout, "");
    courier_ends(&sandbox);
}

#[test]
#[ignore = "needs ntfy"]
fn one_breach_of_a_cap_is_one_alert_and_a_runs_end_has_its_verdict() {
    let mut ntfy = Ntfy::new();
    ntfy.start();
    let sandbox = ntfy.home();
    sandbox.ok("policy set --default --max-daily-cost-usd 1");
    let sessions = ["a", "b", "c"];
    for id in sessions {
        sandbox.emit(id, [("turn_start", json!({"text": "Go"}))]);
        sandbox.ok(&format!("gate {id}"));
    }
    sandbox.emit("a", [("usage", json!({"cost_usd": 2}))]);
    for id in sessions {
        assert_eq!(sandbox.run(&format!("gate {id} --timeout 0")).code, 3);
    }
    press(&button(&ntfy.alert_about("All sessions"), "Approve"));
    courier_ends(&sandbox);
    assert_eq!(ntfy.messages().iter().filter(|it| it["actions"].is_array()).count(), 1);
    sandbox.ok("gate c --timeout 0");

    sandbox.ok("run -- true");
    assert!(
        ntfy.alert_about("It has finished")["message"].as_str().unwrap().starts_with("unverified")
    );
}
