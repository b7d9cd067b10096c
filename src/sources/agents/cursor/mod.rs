//! Cursor, from its documents alone. It keeps no log that tells of usage, so all comes from its hooks.

mod hook;

use std::path::Path;

use crate::model::call::CallKind::{Edit, Shell};
use crate::model::call::Tool;
use crate::sources::hooks::Hooks;
use crate::sources::{Layout, Source};

const NAME: &str = "cursor";
/// Its other tools have the names of Claude Code's.
const TOOLS: &[Tool] =
    &[Tool::new("Shell", Shell), Tool::new("StrReplace", Edit), Tool::new("Delete", Edit)];

pub struct Cursor;

impl Source for Cursor {
    fn name(&self) -> &'static str {
        NAME
    }

    fn is_program(&self, name: &str) -> bool {
        name == "cursor-agent"
    }

    fn title(&self) -> &'static str {
        "Cursor"
    }

    fn tools(&self) -> &'static [Tool] {
        TOOLS
    }

    fn recognises(&self, _: &Path, _: &str) -> bool {
        false
    }

    fn layout(&self, _: &Path) -> Layout {
        Layout::Lines(crate::sources::kit::json_log::open::<()>)
    }

    fn lends_hooks(&self) -> bool {
        true
    }

    fn hooks(&self) -> Option<&dyn Hooks> {
        Some(self)
    }
}
