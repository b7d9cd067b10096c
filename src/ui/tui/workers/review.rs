//! Reads the review page, and puts the questions that come before an undo, a merge or a discard.

use crate::app::door::{
    DiscardWorktree, Door, GetHealth, GetHunks, GetReview, MergeWorktree, PlanDiscard, PlanMerge,
    PlanUndo, Review, Undo,
};
use crate::app::review::some_of;
use crate::error::{Error, Result};
use crate::model::text::figures::counted;
use crate::ui::present::worktree as words;
use crate::ui::tui::page::review_panel;
use crate::ui::tui::pages::review;
use crate::ui::tui::panel::{Choice, Panel};
use crate::ui::tui::query::{ReviewAsk, Sheet};
use crate::ui::tui::task::{Change, Task};
use crate::ui::tui::update::Message;

/// Keeps the list of files, so that a step to the next file reads only that.
#[derive(Default)]
pub struct ReviewReader {
    last: Option<(ReviewAsk, i64, Review)>,
}

impl ReviewReader {
    /// `version` differs once the session has a new event.
    pub fn answer(
        &mut self,
        door: &Door,
        ask: &ReviewAsk,
        version: i64,
        send: &dyn Fn(Sheet),
    ) -> Result<()> {
        let session = ask.session.id.as_str();
        let read = |looks_at_disk| {
            let asked =
                GetReview { session: session.into(), turns_back: ask.turns_back, looks_at_disk };
            door.ask(asked).map(|it| Review { health: it.health.on(door.host()), ..it })
        };
        let last = self.last.take().filter(|(last, ..)| last.session == ask.session);
        let is_opening = last.is_none();
        let review = match last {
            Some((last, read_at, review))
                if read_at == version
                    && last.file != ask.file
                    && last.marks == ask.marks
                    && last.turns_back == ask.turns_back =>
            {
                Ok(review)
            }
            // The page does not wait for git to open.
            _ => read(!is_opening),
        };
        let mut review = match review {
            Err(Error::Invalid(why)) => {
                send(Sheet::of([Panel::new("Review", [], why)]));
                return Ok(());
            }
            review => review?,
        };
        if is_opening {
            let mut sheet = sheet(door, ask, &review)?;
            // Until the files have been looked at, the verdict may be stale.
            sheet.panels[review_panel::SUMMARY].rows[0] = review::looking();
            send(sheet);
            let health = door.ask(GetHealth::Now(review.health.session_id.clone()))?;
            review = match review.with_health(health.on(door.host())) {
                Some(review) => review,
                None => read(false)?,
            };
        }
        send(sheet(door, ask, &review)?);
        self.last = Some((ask.clone(), version, review));
        Ok(())
    }
}

fn sheet(door: &Door, ask: &ReviewAsk, review: &Review) -> Result<Sheet> {
    let list = &review.list;
    let file = list
        .files
        .iter()
        .find(|file| Some(review::row_id(file)) == ask.file)
        .or(list.files.first());
    let mut text = String::new();
    if let Some(file) = file {
        let session = ask.session.id.clone();
        text = door.ask(GetHunks { session, turn: list.turn, file: file.clone() })?;
    }
    Ok(Sheet {
        turn: list.turn,
        turns: list.turns,
        comments: list.comments.len(),
        worktree: review.health.worktree.clone(),
        ..Sheet::of(review::panels(review, file.map(|file| (file, text.as_str())), ask.is_wide))
    })
}

fn question(
    door: &Door,
    title: String,
    words: Vec<String>,
    label: &str,
    change: Change,
) -> Message {
    Message::Choice(Choice {
        title,
        words,
        answers: vec![('y', label.into(), Task::Change(door.host().map(str::to_owned), change))],
    })
}

pub fn ask_to_undo(door: &Door, mut plan: PlanUndo) -> Result<Message> {
    let shown = door.ask(plan.clone())?;
    if shown.files.is_empty() {
        return Ok(Message::Done(format!(
            "Nothing is left to take back. {}",
            shown.stays.join(" ")
        )));
    }
    let title = match shown.from_turn {
        _ if !plan.paths.typed.is_empty() => {
            format!("Take back the changes to {}?", shown.files[0].path)
        }
        Some(turn) => format!("Take back the changes from turn {turn} on?"),
        None => "Take back the last undo?".into(),
    };
    let files = counted(shown.files.len() as u64, "file");
    let paths = some_of(shown.files.iter().map(|file| file.path.clone()));
    let mut words =
        vec![format!("That changes {files}: {paths}. What is there now can be restored.")];
    words.extend(shown.stays);
    plan.session = shown.session_id.clone();
    let undo = Undo { plan, fingerprint: Some(shown.fingerprint) };
    Ok(question(door, title, words, "take it back", Change::Undo(undo)))
}

pub fn ask_to_merge(door: &Door, session: String, unsent_comments: usize) -> Result<Message> {
    let shown = door.ask(PlanMerge(session, Default::default()))?;
    if let Some(obstacle) = words::obstacle(&shown) {
        return Ok(Message::Notice { title: "Not merged".into(), words: vec![obstacle] });
    }
    let session = shown.session_id.clone();
    let mut about = words::merge_plan(&shown);
    if unsent_comments > 0 {
        let comments = counted(unsent_comments as u64, "comment");
        about.insert(
            0,
            format!("▲ You have not sent {comments}, so the agent has not acted on that."),
        );
    }
    let merge = MergeWorktree {
        session,
        options: Default::default(),
        fingerprint: Some(shown.fingerprint.clone()),
    };
    Ok(question(door, words::merge_question(&shown), about, "merge it", Change::Merge(merge)))
}

pub fn ask_to_discard(door: &Door, session: String) -> Result<Message> {
    let shown = door.ask(PlanDiscard(session))?;
    let session = shown.session_id.clone();
    let discard = DiscardWorktree { session, fingerprint: Some(shown.fingerprint.clone()) };
    let about = vec![words::discard_plan(&shown)];
    Ok(question(
        door,
        words::discard_question(&shown),
        about,
        "remove them",
        Change::Discard(discard),
    ))
}
