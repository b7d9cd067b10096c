//! Where VS Code and the editors that are built on it keep their data.

use std::path::PathBuf;

use crate::os::system::Environment;

/// By the names of their folders. The first is the usual one.
const EDITORS: &[&str] = &[
    "Code",
    "Code - Insiders",
    "Code - OSS",
    "VSCodium",
    "Cursor",
    "Windsurf",
    "Antigravity",
    "Kiro",
    "Trae",
    "Positron",
];
/// The same on a machine that an editor reaches from another.
const SERVERS: &[&str] = &[
    ".vscode-server/data",
    ".vscode-server-insiders/data",
    ".vscode-remote/data",
    ".vscodium-server/data",
    ".cursor-server/data",
    ".windsurf-server/data",
    ".local/share/code-server",
];

/// The `User` folder of the usual editor, and of each other one that is installed.
fn user_folders(environment: &Environment) -> Vec<PathBuf> {
    let Some(home) = &environment.home else { return Vec::new() };
    let on_a_mac = Some(home.join("Library/Application Support")).filter(|base| base.is_dir());
    let bases = on_a_mac.into_iter().chain(environment.folder("XDG_CONFIG_HOME", ".config"));
    let editors = bases.flat_map(|base| EDITORS.iter().map(move |editor| base.join(editor)));
    let mut folders =
        editors.chain(SERVERS.iter().map(|server| home.join(server))).map(|data| data.join("User"));
    folders.next().into_iter().chain(folders.filter(|folder| folder.is_dir())).collect()
}

/// Where each editor keeps the tasks of the extension with this id.
pub fn task_folders(environment: &Environment, extension: &str) -> Vec<PathBuf> {
    let folders = user_folders(environment).into_iter();
    folders.map(|user| user.join("globalStorage").join(extension).join("tasks")).collect()
}

/// Each editor's settings files.
pub fn editor_settings(environment: &Environment) -> Vec<PathBuf> {
    let files = |user: PathBuf| {
        [user.join("settings.json"), user.with_file_name("Machine").join("settings.json")]
    };
    user_folders(environment).into_iter().flat_map(files).collect()
}
