//! A teammate in a pane of its own has a transcript like any other, which names only its team.

use std::ops::ControlFlow;
use std::path::Path;

use super::wire::TranscriptLine;
use crate::model::event::Timestamp;
use crate::sources::has_extension;
use crate::sources::kit::files::{entries, read_json, scan};
use crate::sources::kit::json::Loose;

const LEAD: &str = "team-lead";

/// The team of a line that a teammate wrote.
pub fn team_of<'a>(line: &'a TranscriptLine<'_>) -> Option<&'a str> {
    line.agent_name.as_deref().filter(|name| *name != LEAD).and(line.team_name.as_deref())
}

/// The session that led `team` when the teammate joined it.
pub fn lead(transcript: &Path, team: &str, joined: Timestamp) -> Option<String> {
    let project = transcript.parent()?;
    let config = read_json(
        &project
            .parent()?
            .with_file_name("teams")
            .join(team.replace(['/', '.'], "-"))
            .join("config.json"),
    );
    // A later team may have taken the name.
    if config["createdAt"].time().is_none_or(|created| created <= joined)
        && let Some(lead) = config["leadSessionId"].owned()
    {
        return Some(lead);
    }
    // The folder of a team is deleted with it, but the lead's own lines name the team too.
    let mut latest: Option<(Timestamp, String)> = None;
    let was_open = |path: &Path| {
        path.metadata()
            .and_then(|it| it.modified())
            .is_ok_and(|at| joined.minus_millis(60_000) <= at.into())
    };
    for log in entries(project).iter().filter(|path| has_extension(path, "jsonl") && was_open(path))
    {
        scan(log, &["\"teamName\""], |text| {
            let Ok(line) = serde_json::from_str::<TranscriptLine<'_>>(text) else {
                return ControlFlow::Continue(());
            };
            let ts = line.timestamp.as_ref().and_then(|ts| ts.parse().ok()).unwrap_or(joined);
            if ts > joined || team_of(&line).is_some() {
                return ControlFlow::Break(());
            }
            if line.team_name.as_deref() == Some(team) {
                latest = latest.take().max(line.session_id.map(|id| (ts, id.to_string())));
            }
            ControlFlow::Continue(())
        });
    }
    latest.map(|(_, id)| id)
}
