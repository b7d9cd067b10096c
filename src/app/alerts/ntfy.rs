//! A topic on an ntfy server: alerts go to it, and its buttons answer through it.
//!
//! Whoever reads a topic reads its buttons, and a token is good for its whole account. So a button
//! carries no credential: it posts a signed reply as nobody in particular.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use ring::hmac;
use serde_json::{Value, json};

use super::{Button, DeliveryFailure, Letter, post};
use crate::app::context::Setup;
use crate::os::system::lasting_secret;

/// A connection that has died without a word is not waited on for longer. ntfy.sh allows a new one every 5 seconds.
const LISTENING_TIME: Duration = Duration::from_secs(60);
/// ntfy takes no message over 4,096 bytes unless it is set to.
const LONGEST_LINE: u64 = 1 << 20;
/// So that a reply makes no sound on the phone.
const QUIETLY: [(&str, &str); 2] = [("Priority", "min"), ("Firebase", "no")];

pub struct NtfyTopic {
    server: String,
    pub name: String,
    authorization: Option<String>,
    /// It signs each button, so that one cannot be made up.
    key: hmac::Key,
}

impl NtfyTopic {
    pub fn of(setup: &Setup) -> Result<Self, String> {
        let alerts = &setup.config.alerts;
        let wrong = "`alerts.ntfy` is not a topic's address, like https://ntfy.sh/TOPIC";
        let typed = alerts.ntfy.as_deref().unwrap_or_default().trim().trim_end_matches('/');
        let (scheme, rest) = typed.split_once("://").unwrap_or(("https", typed));
        let (login, rest) =
            rest.rsplit_once('@').map_or((None, rest), |(login, rest)| (Some(login), rest));
        let (server, name) = rest.rsplit_once('/').ok_or(wrong)?;
        let is_name = name.len() <= 64
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        if !is_name || server.is_empty() {
            return Err(wrong.into());
        }
        let by_token = alerts.ntfy_token.as_deref().map(|token| format!("Bearer {}", token.trim()));
        let secret =
            lasting_secret(&setup.paths.phone_key_file()).map_err(|error| error.to_string())?;
        Ok(Self {
            server: format!("{}://{server}", scheme.to_lowercase()),
            name: name.into(),
            authorization: by_token
                .or(login.map(|login| format!("Basic {}", BASE64_STANDARD.encode(login)))),
            key: hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()),
        })
    }

    /// What a button sends.
    fn reply(&self, button: Button, request_id: &str) -> String {
        let words = format!("{button} {request_id}");
        format!(
            "{words} {}",
            BASE64_URL_SAFE_NO_PAD.encode(hmac::sign(&self.key, words.as_bytes()))
        )
    }

    /// The button that sent these words, and its request.
    fn pressed(&self, reply: &str) -> Option<(Button, String)> {
        let (words, signature) = reply.trim().rsplit_once(' ')?;
        hmac::verify(&self.key, words.as_bytes(), &BASE64_URL_SAFE_NO_PAD.decode(signature).ok()?)
            .ok()?;
        let (button, request_id) = words.split_once(' ')?;
        Some((Button::from_word(button)?, request_id.to_owned()))
    }

    /// Whether the server lets anyone read the topic of this name.
    fn is_open(&self, name: &str) -> Result<bool, String> {
        let address = format!("{}/{name}/auth", self.server);
        let response = crate::os::http::client(&address, super::PATIENCE).get(&address).call();
        response.map(|response| response.status().is_success()).map_err(|error| error.to_string())
    }

    /// A token does not make a topic private. Only the server's own rules do.
    pub fn is_readable_by_anyone(&self) -> Result<bool, String> {
        if self.authorization.is_none() { Ok(true) } else { self.is_open(&self.name) }
    }

    /// Where buttons post to. A topic that is reserved for an account takes nothing from a button,
    /// so its replies go to another, if the server has open ones. That one's name cannot be guessed.
    fn reply_topic(&self) -> Result<String, String> {
        if self.is_readable_by_anyone()? {
            return Ok(self.name.clone());
        }
        let signature = hmac::sign(&self.key, format!("replies to {}", self.name).as_bytes());
        let other = format!("sb-reply-{}", &BASE64_URL_SAFE_NO_PAD.encode(signature)[..32]);
        Ok(if self.is_open(&other)? { other } else { self.name.clone() })
    }

    fn action(
        &self,
        (button, label): &(Button, String),
        request_id: &str,
        reply_topic: &str,
    ) -> Value {
        json!({
            "action": "http", "label": label, "method": "POST", "url": format!("{}/{reply_topic}", self.server),
            "headers": BTreeMap::from(QUIETLY), "body": self.reply(*button, request_id), "clear": true,
        })
    }

    pub(super) fn publish(&self, letter: &Letter) -> Result<(), DeliveryFailure> {
        let call = letter.call.as_ref().map(|call| format!("\n\n{call}")).unwrap_or_default();
        let mut actions = Vec::new();
        if let Some(id) = &letter.request_id
            && !letter.buttons.is_empty()
        {
            let reply_topic = self.reply_topic().map_err(DeliveryFailure::Outage)?;
            actions
                .extend(letter.buttons.iter().map(|button| self.action(button, id, &reply_topic)));
        }
        let body = json!({
            "topic": self.name, "title": letter.title, "message": letter.message.clone() + &call,
            "priority": if letter.request_id.is_some() { 4 } else { 3 }, "actions": actions,
        });
        post(&format!("{}/", self.server), self.authorization.as_deref(), &body)
    }

    fn subscribe(&self, query: &str, timeout: Duration) -> Result<impl BufRead + use<>, String> {
        let address = format!("{}/{}/json?{query}", self.server, self.reply_topic()?);
        let mut request = crate::os::http::client(&address, timeout).get(&address);
        if let Some(authorization) = &self.authorization {
            request = request.header("authorization", authorization);
        }
        match request.call() {
            Ok(response) if response.status().is_success() => {
                Ok(BufReader::new(response.into_body().into_reader()))
            }
            Ok(response) => Err(format!("it answered {} when it was read", response.status())),
            Err(error) => Err(error.to_string()),
        }
    }

    /// Whether a button can post its reply, and we can read that.
    pub fn try_replying(&self) -> Result<(), String> {
        self.subscribe("poll=1&since=1s", super::PATIENCE)?;
        if self.authorization.is_none() {
            return Ok(());
        }
        let name = self.reply_topic()?;
        let address = format!("{}/{name}", self.server);
        let mut request =
            crate::os::http::client(&address, super::PATIENCE).post(&address).header("Cache", "no");
        for (header, value) in QUIETLY {
            request = request.header(header, value);
        }
        match request.send("A test of sb's buttons") {
            Ok(response) if response.status().is_success() => Ok(()),
            Ok(_) => Err(format!(
                "they carry no token, and the server takes no reply without one; run `ntfy access everyone {name} write-only` there"
            )),
            Err(error) => Err(error.to_string()),
        }
    }

    /// Tells of each button that was pressed after the message `since`, for as long as one connection lasts.
    pub fn listen(
        &self,
        since: &mut String,
        tell: impl FnMut(Button, String),
    ) -> Result<(), String> {
        let stream = self.subscribe(&format!("since={since}"), LISTENING_TIME)?;
        self.read_presses(stream, since, tell);
        Ok(())
    }

    /// The first of a request's buttons that the server has stored. A subscriber is promised no order:
    /// it may get a new message before an older one.
    pub fn first_press(&self, request_id: &str) -> Result<Option<Button>, String> {
        let stream = self.subscribe("poll=1&since=all", super::PATIENCE)?;
        let mut first = None;
        self.read_presses(stream, &mut String::new(), |button, request| {
            if request == request_id {
                first.get_or_insert(button);
            }
        });
        Ok(first)
    }

    fn read_presses(
        &self,
        mut stream: impl BufRead,
        last_id: &mut String,
        mut tell: impl FnMut(Button, String),
    ) {
        let mut line = Vec::new();
        while (&mut stream)
            .take(LONGEST_LINE)
            .read_until(b'\n', &mut line)
            .is_ok_and(|length| length > 0)
        {
            let message: Value = serde_json::from_slice(&line).unwrap_or_default();
            line.clear();
            let id = message["id"]
                .as_str()
                .filter(|id| id.bytes().all(|byte| byte.is_ascii_alphanumeric()));
            if message["event"] == "message"
                && let Some(id) = id
            {
                *last_id = id.to_owned();
            }
            if let Some((button, request_id)) =
                message["message"].as_str().and_then(|reply| self.pressed(reply))
            {
                tell(button, request_id);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Paths;

    fn topic(folder: &std::path::Path, address: &str) -> Result<NtfyTopic, String> {
        let mut setup = Setup::load(Paths::within(folder), Default::default()).unwrap();
        setup.config.alerts.ntfy = Some(address.into());
        NtfyTopic::of(&setup)
    }

    #[test]
    fn a_button_is_good_for_its_own_answer_request_and_machine() {
        let folders = [tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap()];
        let [own, again, other] =
            [0, 0, 1].map(|at| topic(folders[at].path(), "https://ntfy.example/t").unwrap());
        let reply = own.reply(Button::Deny, "req_1");
        assert_eq!(again.pressed(&reply), Some((Button::Deny, "req_1".into())));
        assert_eq!(other.pressed(&reply), None);
        for made_up in [
            reply.replace("Deny", "Approve"),
            reply.replace("req_1", "req_2"),
            "Approve req_1 ".into(),
        ] {
            assert_eq!(own.pressed(&made_up), None);
        }
    }

    #[test]
    fn an_address_is_read_as_people_write_it() {
        let folder = tempfile::tempdir().unwrap();
        let read = |address| {
            topic(folder.path(), address).map(|it| (it.server, it.name, it.authorization)).ok()
        };
        assert_eq!(
            read(" ntfy.example/a-b/ "),
            Some(("https://ntfy.example".into(), "a-b".into(), None))
        );
        assert_eq!(
            read("HTTP://u:p@box:81/push/t"),
            Some(("http://box:81/push".into(), "t".into(), Some("Basic dTpw".into())))
        );
        assert_eq!(
            [read("topic"), read("https://ntfy.example"), read("https://ntfy.example/a b")],
            [None, None, None]
        );
    }
}
