//! Claude Code's status line: what its command is given, and that command's place in the settings.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstRootNode};
use serde_json::Value;

use crate::model::event::payload::SessionInfo;
use crate::model::event::{Quota, Timestamp};
use crate::model::text::shell_line;
use crate::sources::kit::json::Loose;
use crate::sources::source::StatusReport;

const KEY: &str = "statusLine";
const BESIDE: &str = "--beside";
const WINDOWS: [(&str, u32); 2] = [("five_hour", 5 * 60), ("seven_day", 7 * 24 * 60)];

pub fn read_status(input: &Value, seen_at: Timestamp) -> StatusReport {
    let figure = |value: &Value| value.as_f64().filter(|figure| *figure >= 0.0);
    let quota = |(name, minutes): (&str, u32)| {
        let window = &input["rate_limits"][name];
        let gone = Quota::gone(super::NAME, name.into(), seen_at);
        let Some(used_percent) = figure(&window["used_percentage"]) else { return gone };
        Quota {
            window_minutes: Some(minutes),
            used_percent: used_percent.min(100.0),
            resets_at: window["resets_at"].time(),
            ..gone
        }
    };
    let mut quotas = WINDOWS.map(quota).to_vec();
    // With no window at all it has had no response yet, or is billed by the token.
    if quotas.iter().all(|quota| quota.window_minutes.is_none()) {
        quotas.clear();
    }
    StatusReport {
        session_id: input["session_id"].text().map(str::to_owned),
        info: SessionInfo {
            context_window: input["context_window"]["context_window_size"]
                .count()
                .filter(|size| *size > 0),
            own_cost_usd: figure(&input["cost"]["total_cost_usd"]),
            ..SessionInfo::default()
        },
        context_percent: figure(&input["context_window"]["used_percentage"]),
        quotas,
        log: input["transcript_path"].text().map(Into::into),
    }
}

/// The user's own line in `command`, which is the whole of it unless it is ours.
fn users_own(command: &str) -> Option<String> {
    let words = shlex::split(command).unwrap_or_default();
    let is_option = |pair: &[String]| {
        pair.len() == 2 && ["--state-dir", "--config", BESIDE].contains(&&*pair[0])
    };
    let is_ours = words.len() >= 2
        && words[1] == "statusline"
        && words[2..].chunks(2).all(is_option)
        // Other tools have a command of this name too.
        && words[0].starts_with('/')
        && crate::os::system::is_own_name(crate::model::text::paths::file_name(&words[0]));
    if !is_ours {
        return Some(command.to_owned());
    }
    words[2..].chunks(2).find(|pair| pair[0] == BESIDE).map(|pair| pair[1].clone())
}

/// Puts our line beside the user's own, or with no `hook_command` takes it out. Settings of another shape are left alone.
pub fn register(text: &str, hook_command: Option<&str>) -> String {
    let body = text.trim_start_matches('\u{feff}');
    let edited = || {
        let root = CstRootNode::parse(body, &ParseOptions::default()).ok()?;
        let settings = root.object_value()?;
        let value = root.to_serde_value()?;
        let current =
            if value[KEY].is_null() { None } else { Some(value[KEY]["command"].as_str()?) };
        let own = current.and_then(users_own);
        let wanted = match hook_command {
            Some(hook_command) => {
                let mut words = shlex::split(hook_command)?;
                words.splice(1..words.len().min(3), ["statusline".to_owned()]);
                let line = shell_line(
                    None,
                    &[
                        words,
                        Vec::from_iter(own.iter().flat_map(|own| [BESIDE.into(), own.clone()])),
                    ]
                    .concat(),
                );
                // A line that we would not know again could never be taken out.
                Some(Some(line).filter(|line| users_own(line) == own)?)
            }
            None => own,
        };
        match wanted {
            wanted if wanted.as_deref() == current => return None,
            None => settings.get(KEY)?.remove(),
            Some(line) if current.is_some() => {
                settings.object_value(KEY)?.get("command")?.set_value(line.into())
            }
            Some(_) if settings.get(KEY).is_some() => return None,
            Some(line) => {
                settings.append(
                    KEY,
                    CstInputValue::Object(vec![
                        ("type".into(), "command".into()),
                        ("command".into(), line.into()),
                    ]),
                );
            }
        }
        Some(format!("{}{root}", &text[..text.len() - body.len()]))
    };
    edited().unwrap_or_else(|| text.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_users_line_is_kept_once_and_given_back() {
        let hook = Some("/bin/sb hook claude --state-dir '/a b'");
        for own in
            [r#"jq -r '.model' | tr \"a\" b"#, "npx ccusage statusline", "/bin/ccusage statusline"]
        {
            let before = format!(
                r#"{{"statusLine": {{"type": "command", "command": "{own}", "padding": 1}}}}"#
            );
            let after = register(&before, hook);
            assert!(
                after.contains("/bin/sb statusline --state-dir '/a b' --beside")
                    && after.contains("padding"),
                "{after}"
            );
            assert_eq!((register(&after, hook), register(&after, None)), (after.clone(), before));
        }
        assert!(!register(&register(r#"{"a": 1}"#, hook), None).contains(KEY));
    }
}
