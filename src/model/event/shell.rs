//! A rough reading of a shell command line: enough to label it, never to run it.

/// Only this much of a command is read; what follows is nearly always a document.
const LONGEST: usize = 4096;

/// The words of each simple command in `line`, without quotes or leading variable settings.
pub fn commands(line: &str) -> impl Iterator<Item = Vec<&str>> {
    let line = crate::model::text::head(line, LONGEST);
    let line = line
        .split_once("<<")
        .map_or(line, |(before, after)| &line[..before.len() + 2 + after.find('\n').unwrap_or(after.len())]);
    line.split(['\n', ';', '|', '&', '(', ')', '`'])
        .map(|command| {
            let words = command.split_ascii_whitespace().map(|word| word.trim_matches(['"', '\'']));
            let is_prefix = |word: &&str| {
                word.contains('=') || ["sudo", "env", "do", "then", "bash", "sh", "-c", "-lc"].contains(word)
            };
            words.skip_while(is_prefix).collect::<Vec<_>>()
        })
        .filter(|words| !words.is_empty())
}

/// The last part of a path.
pub fn file_name(path: &str) -> &str {
    path.rsplit('/').find(|part| !part.is_empty()).unwrap_or(path)
}

/// The shell line in a call's arguments, if they have one.
pub fn command_line(arguments: &serde_json::Value) -> Option<String> {
    match ["command", "cmd"].iter().find_map(|key| arguments.get(key))? {
        serde_json::Value::String(line) => Some(line.clone()),
        words => Some(words.as_array()?.iter().filter_map(|word| word.as_str()).collect::<Vec<_>>().join(" ")),
    }
}
