//! `sb serve` on a free port, and a client of it.

use std::io::{BufRead, BufReader, Read};

use serde_json::Value;

use super::{Background, PATIENCE, Sandbox};

pub struct Served {
    pub process: Background,
    pub url: String,
    pub token: String,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: ureq::http::HeaderMap,
    pub body: Vec<u8>,
}

/// An open stream, as its frames: each an id and its data.
pub struct Frames(std::io::Lines<BufReader<ureq::BodyReader<'static>>>);

impl Served {
    pub fn start(sandbox: &Sandbox) -> Self {
        Self::of(sandbox.start("serve --json --port 0", ""))
    }

    pub fn of(mut process: Background) -> Self {
        let Ok(told) = serde_json::from_str::<Value>(&process.line()) else {
            panic!("{:?}", process.finish())
        };
        let token = told["token_file"]
            .as_str()
            .map(|file| std::fs::read_to_string(file).unwrap())
            .unwrap_or_default();
        Self { process, url: told["url"].as_str().unwrap().to_owned(), token }
    }

    pub fn address(&self) -> &str {
        self.url.trim_start_matches("http://")
    }

    /// `line` is a method and a path. The token is sent unless `headers` has an `authorization`.
    fn call(
        &self,
        line: &str,
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> ureq::http::Response<ureq::Body> {
        let (method, path) = line.split_once(' ').unwrap();
        let mut request =
            ureq::http::Request::builder().method(method).uri(format!("{}{path}", self.url));
        if headers.iter().all(|(name, _)| *name != "authorization") {
            request = request.header("authorization", format!("Bearer {}", self.token));
        }
        let request =
            headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None)
            .timeout_global(Some(PATIENCE));
        let client = ureq::Agent::from(config.build());
        if body.is_empty() {
            client.run(request.body(()).unwrap())
        } else {
            client.run(request.body(body).unwrap())
        }
        .unwrap()
    }

    pub fn ask(&self, line: &str, headers: &[(&str, &str)], body: impl AsRef<[u8]>) -> Answer {
        let (head, content) = self.call(line, headers, body.as_ref()).into_parts();
        let mut body = Vec::new();
        content.into_reader().read_to_end(&mut body).unwrap();
        Answer { status: head.status.as_u16(), headers: head.headers, body }
    }

    pub fn send(&self, line: &str, body: Value) -> Answer {
        self.ask(line, &[("content-type", "application/json")], body.to_string())
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.ask(&format!("GET {path}"), &[], "").ok()
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Value {
        self.send(&format!("POST {path}"), body).ok()
    }

    #[track_caller]
    pub fn stream(&self, path: &str, last_event_id: Option<i64>) -> Frames {
        let id = last_event_id.map(|id| id.to_string());
        let response = self.call(
            &format!("GET {path}"),
            id.as_deref().map(|id| ("last-event-id", id)).as_slice(),
            &[],
        );
        assert!(
            response.headers()["content-type"].to_str().unwrap().starts_with("text/event-stream"),
            "{response:?}"
        );
        Frames(BufReader::new(response.into_body().into_reader()).lines())
    }
}

impl Answer {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    #[track_caller]
    pub fn ok(&self) -> Value {
        self.is(200, "");
        self.json()
    }

    /// Checks the status, and that the body says `words`.
    #[track_caller]
    pub fn is(&self, status: u16, words: &str) {
        let text = String::from_utf8_lossy(&self.body);
        assert!(
            self.status == status && text.contains(words),
            "expected {status} and {words:?}: {} {text}",
            self.status
        );
    }
}

impl Frames {
    pub fn line(&mut self) -> Option<String> {
        self.0.next().map(Result::unwrap)
    }
}

impl Iterator for Frames {
    type Item = (i64, Value);

    fn next(&mut self) -> Option<Self::Item> {
        let mut id = 0;
        loop {
            match self.line()?.split_once(": ") {
                Some(("id", given)) => id = given.parse().unwrap(),
                Some(("data", data)) => return Some((id, serde_json::from_str(data).unwrap())),
                _ => {}
            }
        }
    }
}
