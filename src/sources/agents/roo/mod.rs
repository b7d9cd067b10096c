//! Roo Code, an editor extension that is built on Cline's and has its files.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::cline_extension::{BuiltOnCline, Extension, editor_settings, task_folders};
use crate::model::event::Timestamp;
use crate::os::system::{Environment, read_text};
use crate::sources::hooks::read_settings;
use crate::sources::kit::files::folder_setting;

const ID: &str = "rooveterinaryinc.roo-cline";
const STORAGE_SETTING: &str = "roo-cline.customStoragePath";
/// 31 October 2025. Until then it left the cache out of the input for Anthropic's protocol.
const COUNTS_CACHE_SINCE: Timestamp = Timestamp::from_millis(1_761_868_800_000);

pub struct Roo;

pub const ROO: BuiltOnCline<Roo> = BuiltOnCline(Roo);

impl Extension for Roo {
    const NAME: &str = "roo";
    const TITLE: &str = "Roo Code";

    fn task_folders(environment: &Environment) -> Vec<PathBuf> {
        let mut folders = task_folders(environment, ID);
        for file in editor_settings(environment) {
            // A collector asks every second, so a file is parsed only if it has the setting.
            if read_text(&file).ok().flatten().is_some_and(|text| text.contains(STORAGE_SETTING)) {
                let moved = read_settings(&file)
                    .and_then(|it| folder_setting(&it[STORAGE_SETTING], environment));
                folders.extend(moved.map(|folder| folder.join("tasks")));
            }
        }
        folders
    }

    fn owns(task: &Path, head: &str) -> bool {
        task.iter().any(|part| part == ID)
            || task.join("history_item.json").exists()
            || head.contains("\\\"apiProtocol\\\"")
    }

    fn counts_cache_as_input(request: &Value, at: Timestamp) -> bool {
        at >= COUNTS_CACHE_SINCE || request["apiProtocol"] == "openai"
    }
}
