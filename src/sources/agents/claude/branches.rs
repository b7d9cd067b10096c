//! A transcript is a tree, and has no record for a rewind. The next prompt simply takes the parent of the one it replaces.

use serde::{Deserialize, Serialize};

use super::wire::TranscriptLine;
use crate::model::event::{Timestamp, stable_hash};
use crate::sources::kit::rewinds::LivePrompts;

#[derive(Default, Serialize, Deserialize)]
pub struct Branches {
    /// Each by its parent.
    prompts: LivePrompts,
    /// Some line has named a parent, so a prompt that names none starts the conversation again.
    is_linked: bool,
}

impl Branches {
    pub fn see_response(&mut self, line: &TranscriptLine<'_>) {
        self.is_linked |= line.parent_uuid.is_some();
    }

    /// Notes what a person typed. Returns the time of the prompt that it replaces, if it replaces one.
    pub fn see_prompt(&mut self, line: &TranscriptLine<'_>, ts: Timestamp) -> Option<Timestamp> {
        let parent = stable_hash(&[line.parent_uuid.as_deref().unwrap_or_default()]);
        let replaced = self.prompts.take_back_from(|anchor| anchor == parent);
        self.prompts.add(parent, ts);
        // A resumed session may write its earlier lines again, with their old times.
        replaced.filter(|replaced| self.is_linked && *replaced < ts)
    }
}
