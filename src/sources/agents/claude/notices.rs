//! The records of a transcript that are not messages.

use super::output::Output;
use super::prompts;
use super::wire::{Attachment, Content, NamedFile, TranscriptLine};
use crate::model::event::Kind;
use crate::model::event::payload::{Compaction, Diagnostic, Note, SessionInfo, TurnEnd};
use crate::sources::Fault;

/// Types that `sb` reads.
pub const READ: &[&str] = &["user", "assistant", "system"];

/// Types that hold nothing for `sb`, beside those that start with `api-request`.
const BOOKKEEPING: &[&str] = &[
    "agent-color",
    "agent-name",
    "agent-setting",
    "ai-title",
    "atis-latch",
    "attachment",
    "attribution-snapshot",
    "bridge-session",
    "call-started",
    "content-replacement",
    "cost-state",
    "custom-title",
    "file-history-delta",
    "file-history-snapshot",
    "last-prompt",
    "mode",
    "permission-mode",
    "pr-link",
    "progress",
    "queue-operation",
    "summary",
    "tag",
    "tools-used",
    "worktree-state",
];

pub fn check_type(kind: &str) -> Result<(), Fault> {
    match kind {
        "" => Err(Fault::Invalid("the record has no `type`".into())),
        _ if READ.contains(&kind)
            || BOOKKEEPING.contains(&kind)
            || kind.starts_with("api-request") =>
        {
            Ok(())
        }
        _ => Err(Fault::UnknownType(kind.to_owned())),
    }
}

pub fn system(line: &TranscriptLine<'_>, out: &mut Output<'_>) {
    match line.subtype.as_deref() {
        Some("turn_duration") => out.end_turn("the model finished"),
        Some("compact_boundary") => {
            let sizes = line
                .compact_metadata
                .as_ref()
                .map(|it| [it.pre_tokens, it.post_tokens])
                .unwrap_or_default();
            let [tokens_before, tokens_after] =
                sizes.map(|size| size.map(|size| size.min(crate::model::event::LARGEST_COUNT)));
            out.add(
                Kind::ContextCompacted(Compaction {
                    tokens_before,
                    tokens_after,
                    ..Compaction::default()
                }),
                "",
            );
        }
        Some("microcompact_boundary") => {
            let info = SessionInfo {
                reason: Some(SessionInfo::RESULTS_CLEARED.into()),
                ..SessionInfo::default()
            };
            out.describe(info, &out.line_key.clone());
        }
        Some("api_error") => {
            let status = line.error.as_ref().and_then(|error| error["status"].as_u64());
            let what =
                status.map_or("a request failed".to_owned(), |status| format!("HTTP {status}"));
            let reason = format!("{what}, retry {}", line.retry_attempt.unwrap_or(1));
            out.add(
                Kind::TransportDiagnostic(Diagnostic {
                    status: Some("degraded".into()),
                    reason: Some(reason),
                    ..Diagnostic::default()
                }),
                "",
            );
        }
        _ => {}
    }
}

pub const ATTACHMENTS: &[&str] =
    &["hook_stopped_continuation", "instructions", "nested_memory", "file", "queued_command"];

pub fn attachment(line: &TranscriptLine<'_>, out: &mut Output<'_>) {
    let Some(attachment) = &line.attachment else { return };
    if &*attachment.kind == "hook_stopped_continuation" {
        return out.end_turn(TurnEnd::STOPPED_BY_HOOK);
    }
    if &*attachment.kind == "queued_command" {
        if let Some(words) = typed_words(attachment) {
            out.add(Kind::Interjection(Note::of(words)), "");
        }
        return;
    }
    let listed =
        attachment.files.and_then(|files| serde_json::from_str::<Vec<NamedFile>>(files.get()).ok());
    let single = [&attachment.path, &attachment.filename]
        .into_iter()
        .flatten()
        .filter_map(|path| path.as_str().map(str::to_owned));
    for path in listed.into_iter().flatten().map(|file| file.path).chain(single) {
        out.add(Kind::Retrieval(Note::of(&path)), &path);
    }
}

/// The same queue carries the ends of background tasks and the messages of other agents.
fn typed_words(queued: &Attachment<'_>) -> Option<String> {
    let is_typed = queued.command_mode.as_ref().is_none_or(|mode| mode == "prompt")
        && queued.is_meta.as_ref().is_none_or(|is_meta| is_meta != true)
        && queued.origin.as_ref().is_none_or(|origin| origin["kind"] == prompts::HUMAN);
    let mut content: Content<'_> = serde_json::from_str(queued.prompt?.get()).ok()?;
    content.0.retain(|block| !block.text.as_deref().is_some_and(prompts::is_added_context));
    let words = content.into_text();
    (is_typed && !words.is_empty() && !prompts::is_automatic(&words)).then_some(words)
}
