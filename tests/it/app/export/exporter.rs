//! Sending to an OTLP back end that comes and goes.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc::{self, Receiver};

use serde_json::json;

use super::{history, totals};
use crate::support::{Background, Sandbox, Served, wait_for};

/// Answers from something that is no OTLP back end.
const A_PAGE: u16 = 1;
const PLAIN_400: u16 = 2;
const JSON_ERROR: u16 = 3;
/// From one that is, and has an answer of its own.
const A_JOB: u16 = 4;

/// A back end that answers each request with the next status, or hangs up on it for 0, and then with 200.
pub struct Backend(Receiver<(u16, Vec<u8>)>);

impl Backend {
    pub fn start(sandbox: &Sandbox, settings: &str, statuses: &'static [u16]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (sender, requests) = mpsc::channel();
        let address = listener.local_addr().unwrap();
        sandbox.append(
            ".config/sb-cockpit/config.toml",
            format!("\n[exporter]\nendpoint = 'http://{address}'\n{settings}"),
        );
        std::thread::spawn(move || {
            for (socket, status) in
                listener.incoming().zip(statuses.iter().copied().chain(std::iter::repeat(200)))
            {
                let mut socket = BufReader::new(socket.unwrap());
                let mut body = Vec::new();
                let head = Vec::from_iter(
                    socket.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()),
                );
                let length = head
                    .iter()
                    .find_map(|line| line.strip_prefix("content-length: "))
                    .unwrap()
                    .parse()
                    .unwrap();
                flate2::read::GzDecoder::new(socket.by_ref().take(length))
                    .read_to_end(&mut body)
                    .unwrap();
                sender.send((status, body)).unwrap();
                let (status, kind, body) = match status {
                    0 => continue,
                    A_PAGE => (200, "text/html", "<html>Sign in</html>"),
                    JSON_ERROR => (200, "application/json", r#"{"error": "no such project"}"#),
                    A_JOB => (200, "application/json", r#"{"id": "7", "name": "ingestion-job"}"#),
                    PLAIN_400 => (400, "text/plain", "plain HTTP sent to an HTTPS port"),
                    _ => (status, "application/x-protobuf", ""),
                };
                let head = format!(
                    "connection: close\r\ncontent-type: {kind}\r\ncontent-length: {}",
                    body.len()
                );
                write!(socket.get_mut(), "HTTP/1.1 {status} X\r\n{head}\r\n\r\n{body}").unwrap();
            }
        });
        Self(requests)
    }

    /// The requests that it has accepted since it was last asked. Protobuf messages in a row are one.
    pub fn accepted(&self) -> Vec<u8> {
        self.0.try_iter().filter(|(status, _)| *status == 200).flat_map(|(_, body)| body).collect()
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.accepted()).into_owned()
    }
}

fn work(sandbox: &Sandbox, responses: usize) {
    let usage =
        std::iter::repeat_n(("usage", json!({"input_tokens": 1, "output_tokens": 2})), responses);
    sandbox.emit(
        "long",
        [("turn_start", json!({}))].into_iter().chain(usage).chain([("turn_end", json!({}))]),
    );
}

#[test]
fn traces_health_and_decisions_are_sent_once_and_words_only_if_asked_for() {
    let sandbox = history();
    sandbox.run("export --otlp").fails(1, "`exporter.endpoint` must be");
    let backend = Backend::start(&sandbox, "", &[]);
    sandbox.ok("export --otlp");
    let sent = backend.text();
    assert_eq!(
        ["invoke_agent claude", "execute_tool Bash", "decision approved", "sb.health.score"]
            .iter()
            .find(|it| !sent.contains(*it)),
        None
    );
    assert!(!sent.contains("zebra"));
    assert_eq!(sandbox.json("export --otlp")["sent_spans"], 0);

    sandbox.write(".config/sb-cockpit/config.toml", "");
    let backend = Backend::start(&sandbox, "bodies = true", &[]);
    sandbox.ok("export --otlp");
    assert!(backend.text().contains(&"zebra failed ".repeat(99)));
}

#[test]
fn an_outage_in_mid_export_loses_nothing_and_repeats_nothing() {
    let sandbox = Sandbox::new();
    let copy = Sandbox::new();
    work(&sandbox, 1500);
    let backend = Backend::start(&sandbox, "", &[200, 0, 401, 503, 413]);
    sandbox.run("export --otlp --timeout 0").fails(1, "nothing is lost");
    sandbox.run("export --otlp").fails(1, "check `exporter.endpoint` and `exporter.headers`");
    assert_eq!(sandbox.json("export --otlp")["through_seq"], sandbox.json("health long")["seq"]);
    let sent = backend.accepted();
    assert_eq!(String::from_utf8_lossy(&sent).matches("gen_ai.usage.output_tokens").count(), 1500);
    copy.write("sent.pb", sent);
    copy.ok("import sent.pb");
    assert_eq!(totals(&copy, "long"), totals(&sandbox, "long"));
}

#[test]
fn spans_that_are_refused_as_bad_are_reported_and_block_no_others() {
    let sandbox = Sandbox::new();
    work(&sandbox, 600);
    let backend = Backend::start(&sandbox, "", &[400]);
    sandbox.run("export --otlp").fails(1, "rejected 511 of 511 spans for good");
    assert_eq!(backend.text().matches("gen_ai.usage.output_tokens").count(), 89);
}

#[test]
fn a_running_turn_sends_its_work_and_its_trouble_before_its_own_span() {
    let sandbox = Sandbox::new();
    let backend = Backend::start(&sandbox, "", &[]);
    let send = |events: &[(&str, serde_json::Value)]| {
        sandbox.emit("s", events.iter().cloned());
        sandbox.ok("export --otlp");
        let sent = backend.text();
        ["execute_tool bash", "loop_warning", "sb.health.flags", "invoke_agent"]
            .map(|words| sent.contains(words))
    };
    assert_eq!(
        send(&[
            ("turn_start", json!({})),
            ("tool_call", json!({"name": "bash", "tool_call_id": "c"}))
        ]),
        [false; 4]
    );
    let stuck = [
        ("tool_result", json!({"tool_call_id": "c"})),
        ("loop_warning", json!({"status": "blocked"})),
    ];
    assert_eq!(send(&stuck), [true, true, true, false]);
    assert_eq!(send(&[("heartbeat", json!({}))]), [false; 4]);
    assert!(send(&[("turn_end", json!({}))])[3]);
}

#[test]
fn the_server_exports_as_events_come_with_its_headers_and_never_to_itself() {
    let sandbox = history();
    let central = Sandbox::new();
    let receiver = Served::start(&central);
    let settings = format!(
        "[exporter]\nendpoint = '{}/v1/traces'\nheaders = {{ X-SB-Token = '{}' }}",
        receiver.url, receiver.token
    );
    sandbox.write(".config/sb-cockpit/config.toml", &settings);
    let _sender = Served::start(&sandbox);
    work(&sandbox, 3);
    wait_for("the run", || {
        (receiver.ask("GET /traces/long", &[], "").json()["trace"]["total_tokens"] == 9)
            .then_some(())
    });
    assert_eq!(totals(&central, "s1"), totals(&sandbox, "s1"));
    sandbox.run("export --otlp").fails(1, "exporting already");

    central.write(".config/sb-cockpit/config.toml", settings);
    let address = receiver.address().to_owned();
    drop(receiver);
    central.run(&format!("serve --listen {address}")).fails(1, "this very server");
}

#[test]
fn only_a_real_answer_moves_it_on_and_it_can_be_told_to_send_again() {
    let sandbox = Sandbox::new();
    work(&sandbox, 3);
    let backend = Backend::start(&sandbox, "", &[A_PAGE, PLAIN_400]);
    for _ in 0..2 {
        sandbox.run("export --otlp --timeout 0").fails(1, "exporter.endpoint");
    }
    for (option, spans) in [("", 3), ("", 0), ("--resend", 3)] {
        sandbox.ok(&format!("export --otlp {option}"));
        assert_eq!(backend.text().matches("gen_ai.usage.output_tokens").count(), spans);
    }
}

#[test]
fn a_proxy_for_https_is_not_used_for_plain_http() {
    let sandbox = history();
    let backend = Backend::start(&sandbox, "", &[]);
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut export = sandbox.command("export --otlp --timeout 0");
    export.env("HTTPS_PROXY", format!("http://{}", proxy.local_addr().unwrap()));
    drop(proxy);
    Background::start(&mut export, "").finish().ok();
    assert!(backend.text().contains("gen_ai.usage.cache_write.input_tokens"));
}

#[test]
#[ignore = "needs openssl and Python"]
fn a_private_certificate_is_trusted_once_ssl_cert_file_names_it() {
    const SERVER: &str = "
import http.server, ssl
class Accept(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers['content-length']))
        self.wfile.write(b'HTTP/1.0 200 OK\\r\\ncontent-type: application/x-protobuf\\r\\ncontent-length: 0\\r\\n\\r\\n')
server, tls = http.server.HTTPServer(('127.0.0.1', 0), Accept), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain('cert.pem', 'key.pem')
server.socket = tls.wrap_socket(server.socket, server_side=True)
print(server.server_port, flush=True)
server.serve_forever()";
    let sandbox = history();
    let request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test \
        -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
    Background::start(sandbox.program("openssl").args(request.split(' ')), "").finish().ok();
    let python = std::env::var("SB_TEST_PYTHON").unwrap();
    let mut server = Background::start(sandbox.program(python).args(["-c", SERVER]), "");
    let settings =
        format!("\n[exporter]\nendpoint = 'https://127.0.0.1:{}'\n", server.line().trim());
    sandbox.append(".config/sb-cockpit/config.toml", settings);

    sandbox.run("export --otlp --timeout 0").fails(1, "certificate");
    let mut export = sandbox.command("export --otlp --timeout 0");
    export.env("SSL_CERT_FILE", sandbox.path("cert.pem"));
    assert!(Background::start(&mut export, "").finish().ok().stdout.contains("Sent"));
}

#[test]
fn a_json_answer_of_the_back_ends_own_is_acceptance_unless_it_tells_of_an_error() {
    let sandbox = Sandbox::new();
    work(&sandbox, 1);
    let _backend = Backend::start(&sandbox, "", &[JSON_ERROR, A_JOB]);
    sandbox.run("export --otlp").fails(1, "no OTLP answer");
    assert_ne!(sandbox.json("export --otlp")["sent_spans"], 0);
    assert_eq!(sandbox.json("export --otlp")["sent_spans"], 0);
}
