//! Work that was begun or promised, so that whoever comes next can finish it.

use super::Store;
use crate::error::Result;
use crate::model::event::words;

words! {
    Chore {
        /// A folder whose project has yet to be kept.
        NoteFolder = "note_folder",
        /// A folder whose repository may hold snapshots of ours.
        MoveSnapshots = "move_snapshots",
        DeleteSession = "delete_session",
        /// A body that a deleted session used, and that goes unless another does.
        DeleteBody = "delete_body",
        GiveSpaceBack = "give_space_back",
    }
}

impl Store {
    pub fn add_chore(&self, chore: Chore, subject: &str) -> Result<()> {
        self.db.run("INSERT OR IGNORE INTO chores VALUES (?, ?)", [chore.as_str(), subject])?;
        Ok(())
    }

    pub fn chores(&self, chore: Chore) -> Result<Vec<String>> {
        self.db.all("SELECT subject FROM chores WHERE kind = ?", [chore.as_str()], |row| row.get(0))
    }

    pub fn end_chore(&self, chore: Chore, subject: &str) -> Result<()> {
        self.db
            .run("DELETE FROM chores WHERE kind = ? AND subject = ?", [chore.as_str(), subject])?;
        Ok(())
    }

    pub fn end_chores(&self, chore: Chore) -> Result<()> {
        self.db.run("DELETE FROM chores WHERE kind = ?", [chore.as_str()])?;
        Ok(())
    }
}
