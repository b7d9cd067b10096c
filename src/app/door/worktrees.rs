//! Reviewing a run, and then merging or discarding its worktree.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Call, Command, Launch, Query, SendMessage};
use crate::app::control::{self, Resumption};
use crate::app::inspect;
use crate::app::review::{self, FileList, ListedFile, Mark};
use crate::app::worktree::{self, Discarding, MergeOptions, Merging};
use crate::error::{Error, Result};
use crate::model::event::Presence;
use crate::model::health::Snapshot;
use crate::model::text::paths::file_name;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GetReview {
    pub session: String,
    /// 0 is the whole session, and 1 its last turn.
    pub turns_back: usize,
    /// Otherwise the verdict and the git state are as they were last seen, which is quicker.
    pub looks_at_disk: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Review {
    pub health: Snapshot,
    pub list: FileList,
}

impl Review {
    /// With a later health in place of its own. None if that would put the files in another order.
    pub fn with_health(self, health: Snapshot) -> Option<Self> {
        let is_same_order = suspects(&health) == suspects(&self.health);
        is_same_order.then_some(Self { health, list: self.list })
    }
}

/// The paths that want a look first.
fn suspects(health: &Snapshot) -> Vec<&str> {
    let weakened = health.test_changes.iter().filter(|change| change.kind.weakens());
    let conflicts = health.worktree.iter().flat_map(|tree| tree.conflicts.iter().flatten());
    weakened.map(|change| &change.path).chain(conflicts).map(String::as_str).collect()
}

impl Query for GetReview {
    type Answer = Review;

    fn answer(self, call: &Call<'_>) -> Result<Review> {
        let context = call.context()?;
        let root = call.root(&self.session)?;
        if self.looks_at_disk {
            super::verification::look_at_files(call, Some(&root.id))?;
        }
        let health = inspect::health(context, root.key)?;
        let list = review::list_files(context, &root, self.turns_back, &suspects(&health))?;
        Ok(Review { health, list })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GetHunks {
    pub session: String,
    pub turn: Option<usize>,
    pub file: ListedFile,
}

impl Query for GetHunks {
    type Answer = String;

    fn answer(self, call: &Call<'_>) -> Result<String> {
        review::hunks(call.context()?, &call.root(&self.session)?, self.turn, &self.file)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MarkReview {
    pub session: String,
    pub mark: Mark,
}

impl Command for MarkReview {
    type Answer = ();
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &[];

    fn carry_out(self, call: &Call<'_>) -> Result<()> {
        review::mark(call.context()?, &call.root(&self.session)?, &self.mark)
    }
}

/// Sends a session's comments as one message. An agent that has exited is started again with it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SendComments(pub String);

impl Command for SendComments {
    /// What became of them, in a sentence.
    type Answer = String;
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &["sessions send", "sessions resume"];

    fn carry_out(self, call: &Call<'_>) -> Result<String> {
        let context = call.context()?;
        let root = call.root(&self.0)?;
        let comments = context.store.review_marks(root.key)?.comments;
        if comments.is_empty() {
            return Err(Error::Invalid("there is no comment to send".into()));
        }
        let text = review::comments_in_words(&comments);
        let life = context.store.state(&root)?.life;
        let outcome = if life.phase.has_ended() || life.presence() == Some(Presence::Gone) {
            let wish = Resumption { prompt: Some(&text), ..Resumption::default() };
            let resumed = control::resume(context, root.key, &call.actor(), &wish);
            if !resumed.as_ref().is_ok_and(|resumed| resumed.started.is_some()) {
                let cause = resumed.err().map(|fault| format!(": {fault}")).unwrap_or_default();
                return Err(Error::Invalid(format!(
                    "The comments were not sent and are kept, since no agent could be started again{cause}"
                )));
            }
            "The agent was started again with the comments.".to_owned()
        } else {
            SendMessage { session: root.id.clone(), text }.carry_out(call)?.detail
        };
        review::mark(context, &root, &Mark::Sent(comments))?;
        Ok(outcome)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlanMerge(pub String, pub MergeOptions);

impl Query for PlanMerge {
    type Answer = Merging;

    fn answer(self, call: &Call<'_>) -> Result<Merging> {
        worktree::plan_merge(call.context()?, &call.root(&self.0)?, &self.1)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MergeWorktree {
    pub session: String,
    pub options: MergeOptions,
    /// That of the plan to which a person has agreed.
    pub fingerprint: Option<String>,
}

impl Command for MergeWorktree {
    type Answer = Merging;
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &["sessions merge"];

    fn carry_out(self, call: &Call<'_>) -> Result<Merging> {
        let root = call.root(&self.session)?;
        worktree::merge(
            call.context()?,
            &root,
            &self.options,
            &call.actor().name,
            self.fingerprint.as_deref(),
        )
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlanDiscard(pub String);

impl Query for PlanDiscard {
    type Answer = Discarding;

    fn answer(self, call: &Call<'_>) -> Result<Discarding> {
        worktree::plan_discard(call.context()?, &call.root(&self.0)?)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DiscardWorktree {
    pub session: String,
    /// That of the plan to which a person has agreed.
    pub fingerprint: Option<String>,
}

impl Command for DiscardWorktree {
    type Answer = Discarding;
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &["sessions discard"];

    fn carry_out(self, call: &Call<'_>) -> Result<Discarding> {
        let root = call.root(&self.session)?;
        worktree::discard(call.context()?, &root, &call.actor().name, self.fingerprint.as_deref())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Tool {
    Shell,
    Editor,
    /// A shell line from the user's config.
    Own(String),
}

/// The command that opens one of the user's tools in a session's folder. Values reach it only as variables.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PrepareTool {
    pub session: String,
    pub tool: Tool,
    /// A whole path.
    pub file: Option<String>,
    pub line: Option<u32>,
}

/// Editors differ in how they are told the line.
fn editor_line(editor: &str) -> String {
    let place = match file_name(editor.split_whitespace().next().unwrap_or_default()) {
        "code" | "code-insiders" | "codium" | "cursor" | "windsurf" => {
            r#"--goto "$SB_FILE:$SB_LINE""#
        }
        "subl" | "zed" | "hx" | "helix" => r#""$SB_FILE:$SB_LINE""#,
        _ => r#""+$SB_LINE" "$SB_FILE""#,
    };
    format!("{editor} {place}")
}

impl Query for PrepareTool {
    type Answer = Launch;

    fn answer(self, call: &Call<'_>) -> Result<Launch> {
        let context = call.context()?;
        let environment = &call.setup().environment;
        let health = inspect::health(context, call.root(&self.session)?.key)?;
        let folder = health
            .cwd
            .filter(|folder| Path::new(folder).is_absolute() && Path::new(folder).is_dir());
        let folder =
            folder.ok_or_else(|| Error::NotFound("Its folder is not on this disk.".into()))?;
        let editor = environment.editor();
        let line = match self.tool {
            // How the last command in it ended is of no interest.
            Tool::Shell => r#""${SHELL:-/bin/sh}"; true"#.to_owned(),
            Tool::Editor if self.file.is_some() => editor_line(editor),
            Tool::Editor => format!("{editor} ."),
            Tool::Own(line) => line,
        };
        let tree = health.worktree.unwrap_or_default();
        let file =
            self.file.map(|file| Path::new(&folder).join(file).to_string_lossy().into_owned());
        let values = [
            ("SB_SESSION", health.session_id),
            ("SB_FILE", file.unwrap_or_default()),
            ("SB_LINE", self.line.unwrap_or(1).to_string()),
            ("SB_BRANCH", tree.branch.or(health.git_branch).unwrap_or_default()),
            ("SB_BASE", tree.base.unwrap_or_default()),
        ];
        let mut words = vec!["env".to_owned()];
        words.extend(values.map(|(name, value)| format!("{name}={value}")));
        words.extend(["/bin/sh".into(), "-c".into(), line]);
        Ok(Launch { folder: Some(folder), words })
    }
}
