//! The token, the Host and Origin checks, and each limit.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::{gzip, usage};
use crate::support::{Claude, Sandbox, Served, wait_for};

/// Sends `request` as it is, and returns the first line of the answer.
fn raw(api: &Served, request: &str) -> String {
    let mut socket = TcpStream::connect(api.address()).unwrap();
    let mut start = [0; 12];
    socket.write_all(request.as_bytes()).unwrap();
    socket.read_exact(&mut start).unwrap();
    String::from_utf8_lossy(&start).into_owned()
}

#[test]
fn every_route_but_liveness_needs_the_token() {
    let sandbox = Sandbox::new();
    let api = Served::start(&sandbox);
    let document = api.get("/openapi.json");
    let nearly = format!("Bearer {}", &api.token[1..]);
    let paths = document["paths"].as_object().unwrap();
    let routes = paths.iter().flat_map(|(path, item)| {
        item.as_object().unwrap().keys().map(move |verb| (verb.as_str(), path.as_str()))
    });
    for (verb, path) in routes.chain([("get", "/openapi.json"), ("get", "/nowhere")]) {
        for wrong in ["", "Bearer", &nearly] {
            let answer = api.ask(
                &format!("{} {}", verb.to_uppercase(), path.replace("{id}", "x")),
                &[("authorization", wrong)],
                "",
            );
            assert_eq!(
                answer.status,
                if ["/health", "/healthz"].contains(&path) { 200 } else { 401 },
                "{path}"
            );
        }
    }
    api.ask("GET /version", &[("authorization", ""), ("x-sb-token", &api.token)], "")
        .is(200, "sb-serve");
}

#[test]
fn the_token_is_private_and_lasts_unless_another_is_given() {
    let sandbox = Sandbox::new();
    let first = Served::start(&sandbox).token;
    let file = sandbox.state_dir().join("api-token");
    assert_eq!((first.len(), file.metadata().unwrap().permissions().mode() & 0o777), (64, 0o600));
    assert_eq!(Served::start(&sandbox).token, first);
    assert_ne!(Served::start(&Sandbox::new()).token, first);

    let given = Served::of(sandbox.start("serve --json --port 0 --token mine", ""));
    given.ask("GET /version", &[("authorization", "bearer mine")], "").is(200, "");
    given.ask("GET /version", &[("x-sb-token", &first)], "").is(401, "");
    sandbox.run("serve --port 0 --token ' '").fails(1, "one word");
    std::fs::set_permissions(&file, PermissionsExt::from_mode(0o644)).unwrap();
    sandbox.run("serve --port 0").fails(1, "other users may have read");
}

#[test]
fn only_our_own_or_listed_hosts_and_origins_are_served() {
    let sandbox = Sandbox::new();
    sandbox.write(
        ".config/sb-cockpit/config.toml",
        "[api]\nhosts = ['box.test']\norigins = ['http://dash.test']",
    );
    let api = Served::start(&sandbox);
    let status = |name, value| api.ask("GET /healthz", &[(name, value)], "").status;
    assert_eq!(
        ["localhost:1", "[::1]:8765", "Box.test"].map(|host| status("host", host)),
        [200; 3]
    );
    assert_eq!(
        ["page.test", "localhost.page.test", "page.test@localhost"]
            .map(|host| status("host", host)),
        [403; 3]
    );
    assert_eq!([&api.url, "http://dash.test"].map(|origin| status("origin", origin)), [200; 2]);
    assert_eq!(
        ["null", "http://localhost:3000", "http://dash.test.page.test"]
            .map(|origin| status("origin", origin)),
        [403; 3]
    );
    let preflight =
        api.ask("OPTIONS /events", &[("origin", "http://dash.test"), ("authorization", "")], "");
    assert!(
        preflight.status == 204
            && preflight.headers["access-control-allow-origin"] == "http://dash.test"
    );
}

#[test]
fn a_body_past_a_limit_is_refused_and_the_server_goes_on() {
    let sandbox = Sandbox::new();
    let api = Served::start(&sandbox);
    let packed = [("content-encoding", "gzip"), ("content-type", "application/json")];
    let as_json = [("content-type", "application/json")];
    let head = format!("POST /events HTTP/1.1\r\nhost: localhost\r\nx-sb-token: {}\r\n", api.token);
    assert_eq!(raw(&api, &format!("{head}content-length: 99999999999\r\n\r\n")), "HTTP/1.1 413");
    let endless = format!(
        "{head}transfer-encoding: chunked\r\n\r\nfffffff\r\n{}",
        " ".repeat((20 << 20) + 1)
    );
    assert_eq!(raw(&api, &endless), "HTTP/1.1 413");
    for bytes in [66_000, 100_000, 200_000] {
        assert_eq!(raw(&api, &format!("{head}x: {}\r\n\r\n", "x".repeat(bytes))), "HTTP/1.1 431");
    }
    let bomb = gzip(vec![b' '; 1 << 20]).repeat(1000);
    let deep = format!(r#"{{"x": {}{}}}"#, "[".repeat(9999), "]".repeat(9999));
    // Fields that OTLP does not know are skipped unread, so the nesting is put where it is read.
    let deep = format!(r#"{{"resourceSpans": [{{"scopeSpans": [{{"spans": [{deep}]}}]}}]}}"#);
    for route in ["POST /events", "POST /v1/traces", "PATCH /policy"] {
        api.ask(route, &packed, &bomb).is(413, "over the limit of");
        api.ask(route, &packed, "plain").is(400, "not gzip");
        api.ask(route, &as_json, &deep).is(400, "nested");
        api.ask(route, &[("content-encoding", "br"), as_json[0]], "{}").is(415, "gzip");
    }
    api.ask("DELETE /events", &[], "").is(405, "detail");
    assert_eq!(api.ask("POST /events", &packed, gzip(usage("s", 1).to_string())).ok()["stored"], 1);
}

#[test]
fn a_connection_past_the_limit_is_told_so_until_others_close() {
    let sandbox = Sandbox::new();
    let api = Served::start(&sandbox);
    let idle = Vec::from_iter((0..512).map(|_| TcpStream::connect(api.address()).unwrap()));
    api.ask("GET /healthz", &[], "").is(503, "512 connections");
    drop(idle);
    wait_for("a free place", || (api.ask("GET /healthz", &[], "").status == 200).then_some(()));
}

#[test]
fn a_gated_agent_that_would_decide_through_the_api_is_held() {
    let sandbox = Sandbox::new();
    let mut claude = Claude::new(&sandbox, "s1");
    claude.prompt("Go");
    let _hook = claude.before_tool("c1", "curl -X POST localhost:8765/approvals/req_1/approve");
    assert_eq!(sandbox.request()["kind"], json!("self_service"));
}
