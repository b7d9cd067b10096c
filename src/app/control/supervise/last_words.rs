//! What a session that waits for a person has said or asked.

use serde_json::Value;

use crate::app::context::Context;
use crate::error::Result;
use crate::model::event::{Envelope, Kind};
use crate::model::health::{Need, Snapshot};
use crate::model::text::markdown;

fn event_with_words(context: &Context, health: &Snapshot) -> Result<Option<Envelope>> {
    let seq = match (health.needs, health.waiting) {
        (Some(Need::Question | Need::Plan), Some(wait)) => Some(wait.event_id),
        (Some(Need::Approval | Need::Permission), _) | (_, None) => None,
        _ => health.evidence.last_output_event_id,
    };
    let mut event = seq.map(|seq| context.store.event(seq)).transpose()?.flatten();
    context.restore(event.as_mut_slice()).map(|()| event)
}

fn words_of(envelope: &Envelope) -> Option<String> {
    match &envelope.event.kind {
        Kind::ToolCall(call) => {
            let (arguments, mut text) = (call.arguments.as_ref()?, String::new());
            add_questions(arguments, &mut text);
            if text.is_empty() { arguments["plan"].as_str().map(str::to_owned) } else { Some(text) }
        }
        Kind::Response(note) => note.words().map(str::to_owned),
        Kind::TurnEnd(end) => end.text.clone(),
        Kind::Completed(done) => done.text.clone(),
        _ => None,
    }
}

/// Agents nest their questions differently, and all call them `question`.
fn add_questions(value: &Value, text: &mut String) {
    if let Some(question) = value["question"].as_str() {
        *text += &format!("{question}\n\n");
        for option in value["options"].as_array().or(value["choices"].as_array()).into_iter().flatten() {
            let label = option.as_str().or(option["label"].as_str()).unwrap_or_default();
            let description = option["description"].as_str().map(|it| format!(": {it}")).unwrap_or_default();
            *text += &format!("- **{label}**{description}\n");
        }
        text.push('\n');
    }
    for inner in value["questions"].as_array().into_iter().flatten() {
        add_questions(inner, text);
    }
}

/// Its answer, its questions or its plan, as Markdown.
pub fn whole_words(context: &Context, health: &Snapshot) -> Result<Option<String>> {
    Ok(event_with_words(context, health)?.as_ref().and_then(words_of))
}

/// The same in one line. None while the end of a long answer has yet to be stored.
pub fn last_words(context: &Context, health: &Snapshot) -> Result<Option<String>> {
    let envelope = event_with_words(context, health)?.filter(|it| it.event.digest.bodies.is_empty());
    Ok(envelope.as_ref().and_then(words_of).map(|words| match health.needs {
        Some(Need::Question | Need::Plan) => markdown::plain(words.trim_start().lines().next().unwrap_or_default()),
        _ => markdown::last_words(&words),
    }))
}
