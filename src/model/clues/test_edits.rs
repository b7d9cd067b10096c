//! What a call's own words show it to do to tests.

use super::{Clue, words};
use crate::model::call::Meaning;
use crate::model::call::edits::Edit;
use crate::model::shell::{Access, Command, FileUse, is_among};
use crate::model::verify::weakening::SourceChange;
use crate::model::verify::weakening::recorded::TestEdits;

pub fn of_call(meaning: &Meaning, commands: &[Command], edits: &[Edit]) -> Option<Clue> {
    fn fragment(edit: &Edit) -> SourceChange<'_> {
        let before = (!edit.old.is_empty()).then_some(edit.old.as_str());
        SourceChange { path: &edit.path, before, after: Some(&edit.new) }
    }
    // A patch that deletes a file has no text for it.
    let with_text = edits.iter().filter(|edit| edit.old != edit.new);
    let mut found = TestEdits::read(&Vec::from_iter(with_text.map(fragment)));
    let is_deleted = |file: &FileUse| matches!(file.access, Access::Delete | Access::DeleteTree);
    for file in meaning.files.iter().filter(|file| is_deleted(file)) {
        found.deletes(&file.path, &format!("Delete File: {}", file.path));
    }
    for command in commands {
        let program = command.program();
        let restores = program == "git" && is_among(command.subcommand(), "checkout restore");
        // `cat > a_test.go <<EOF` writes a file, but `cat >> a_test.go` is not told from it.
        let creates = is_among(program, "cat echo printf tee touch cp");
        for file in command.files() {
            if is_deleted(&file) {
                found.deletes(&file.path, &words(&command.words.join(" ")));
            } else if file.access == Access::Write && restores {
                found.restores(&file.path);
            } else if file.access == Access::Write && creates {
                found.creates(&file.path);
            }
        }
    }
    for loss in &mut found.losses {
        loss.change.name = words(&loss.change.name);
        loss.change.text = words(&loss.change.text);
    }
    (found != TestEdits::default()).then_some(Clue::Tests(found))
}
