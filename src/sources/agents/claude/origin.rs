//! What Claude Code says of who sent a prompt. Its hook's input is the same for a schedule as for a person.

use std::path::Path;
use std::time::Duration;

use serde_json::Value;

use super::prompts::{HUMAN, is_automatic};
use crate::model::event::prompt::PromptOrigin;
use crate::sources::kit::files::last_lines;

/// It gathers lines for a tenth of a second before it writes them.
const LOG_DELAY: Duration = Duration::from_millis(300);
const TAIL_BYTES: u64 = 4 << 20;

pub fn stated(input: &Value, transcript: Option<&Path>) -> PromptOrigin {
    let prompt = &input["prompt"];
    if prompt.as_str().is_some_and(is_automatic) {
        return PromptOrigin::Automatic;
    }
    let Some(transcript) = transcript else { return PromptOrigin::Unknown };
    std::thread::sleep(LOG_DELAY);
    let tail = last_lines(transcript, TAIL_BYTES);
    let quoted = prompt.to_string();
    let lines = tail.lines().rev().filter(|line| line.contains(&quoted));
    for record in lines.filter_map(|line| serde_json::from_str::<Value>(line).ok()) {
        let is_its_own = input["prompt_id"].is_string() && record["promptId"] == input["prompt_id"];
        if is_its_own && let Some(origin) = record["turnOrigin"].as_str() {
            return if origin == HUMAN { PromptOrigin::Typed } else { PromptOrigin::Automatic };
        }
        if schedules(&record, prompt) {
            return PromptOrigin::Automatic;
        }
    }
    PromptOrigin::Unknown
}

/// Whether the record is a call that sets these words aside for later, or the notice that they are due.
fn schedules(record: &Value, prompt: &Value) -> bool {
    let blocks = record["message"]["content"].as_array().into_iter().flatten();
    record["prompt"] == *prompt || { blocks }.any(|block| block["input"]["prompt"] == *prompt)
}
