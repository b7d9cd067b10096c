//! What a session that waits for a person has said or asked.

use crate::app::context::Context;
use crate::error::Result;
use crate::model::call::questions::{self, Asking};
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
            let arguments = call.arguments.as_ref()?;
            let text: String = questions::read(arguments).iter().map(as_markdown).collect();
            if text.is_empty() { arguments["plan"].as_str().map(str::to_owned) } else { Some(text) }
        }
        Kind::Response(note) => note.words().map(str::to_owned),
        Kind::TurnEnd(end) => end.text.clone(),
        Kind::Completed(done) => done.text.clone(),
        _ => None,
    }
}

fn as_markdown(question: &Asking) -> String {
    let mut text = format!("{}\n\n", question.text);
    for (label, description) in &question.options {
        text += &format!(
            "- **{label}**{}{description}\n",
            if description.is_empty() { "" } else { ": " }
        );
    }
    text + "\n"
}

/// Its answer, its questions or its plan, as Markdown.
pub fn whole_words(context: &Context, health: &Snapshot) -> Result<Option<String>> {
    Ok(event_with_words(context, health)?.as_ref().and_then(words_of))
}

/// The same in one line. None while the end of a long answer has yet to be stored.
pub fn last_words(context: &Context, health: &Snapshot) -> Result<Option<String>> {
    let envelope =
        event_with_words(context, health)?.filter(|it| it.event.digest.bodies.is_empty());
    Ok(envelope.as_ref().and_then(words_of).map(|words| match health.needs {
        Some(Need::Question | Need::Plan) => {
            markdown::plain(words.trim_start().lines().next().unwrap_or_default())
        }
        _ => markdown::last_words(&words),
    }))
}
