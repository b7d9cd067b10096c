//! Patterns for shell commands, such as `git push*` and `curl * | sh`.

use wildmatch::WildMatch;

use crate::model::shell::{Access, Arguments, Command};
use crate::model::text::paths::file_name;

/// Programs whose operands are only text to them.
const TEXT_PROGRAMS: &[&str] = &[
    "echo", "printf", "grep", "egrep", "fgrep", "rg", "ag", "sed", "awk", "man", "which", "type",
    "say", "logger",
];
/// Options of `git`, `gh` and `glab` whose value is only text.
const TEXT_OPTIONS: &[&str] =
    &["-m", "-am", "--message", "--body", "-b", "--title", "-t", "--notes", "--grep", "-S"];
/// Spellings of one option, by program.
const SYNONYMS: &[(&str, &[&str])] = &[
    ("rm", &["-r", "-R", "--recursive"]),
    ("rm", &["-f", "--force"]),
    ("git", &["-f", "--force"]),
];

/// Whether the commands of a line hold what `pattern` describes.
pub fn fits(pattern: &str, commands: &[Command]) -> bool {
    // `git push:*` is how Claude Code spells a prefix.
    let pattern =
        pattern.strip_suffix(":*").map_or_else(|| pattern.to_owned(), |start| format!("{start}*"));
    let program = file_name(pattern.split([' ', '|', ';', '&']).next().unwrap_or_default());
    let is_named = !program.contains(['*', '?', '=', '"', '\'']);
    if is_named && !commands.iter().any(|command| command.program() == program) {
        return false;
    }
    let is_quoted = pattern.contains(['"', '\'']);
    let is_piped = !is_quoted && pattern.contains('|') && !pattern.contains("||");
    let separators: &[char] = if is_quoted { &[] } else { &['|', ';', '&'] };
    let parts: Vec<_> =
        pattern.split(separators).map(str::trim).filter(|part| !part.is_empty()).collect();
    let Some((first, rest)) = parts.split_first() else { return false };
    let first = Part::new(first);
    let rest = Vec::from_iter(rest.iter().map(|part| Part::new(part).with_any_options()));
    let starts_at = |at: usize| {
        let start = &commands[at];
        let is_downstream = |later: &&Command| {
            !is_piped || later.pipeline == start.pipeline && later.stage > start.stage
        };
        let mut later = commands[at + 1..].iter().filter(is_downstream);
        first.fits(start) && rest.iter().all(|part| later.any(|command| part.fits(command)))
    };
    (0..commands.len()).any(starts_at)
}

/// For a line that cannot be read, only its plain start can be told.
pub fn fits_unread(pattern: &str, line: &str) -> bool {
    let start = line
        .split(['"', '\'', '$', '`', '\\', '(', '<', '>', '|', '&', ';', '\n'])
        .next()
        .unwrap_or_default();
    let words = start.split_whitespace().map(str::to_owned).collect();
    pattern.ends_with('*') && fits(pattern, &[Command { words, ..Command::default() }])
}

/// The pattern for one command.
struct Part {
    words: Vec<String>,
    /// What the command's text may be.
    texts: Vec<WildMatch>,
}

impl Part {
    fn new(typed: &str) -> Self {
        let words =
            shlex::split(typed).unwrap_or_else(|| typed.split(' ').map(str::to_owned).collect());
        let text = words.join(" ");
        let mut texts = vec![WildMatch::new(&text)];
        // `ls *` covers a bare `ls`.
        texts.extend(text.strip_suffix(" *").map(WildMatch::new));
        if let Some((program, rest)) =
            words.split_first().filter(|(program, _)| program.starts_with("./"))
        {
            texts
                .push(WildMatch::new(&[&[file_name(program).to_owned()], rest].concat().join(" ")));
        }
        Self { words, texts }
    }

    /// `| sh` covers `| sh -s -- -y`.
    fn with_any_options(mut self) -> Self {
        self.texts.push(WildMatch::new(&format!("{} -*", self.words.join(" "))));
        self
    }

    fn fits(&self, command: &Command) -> bool {
        let Some(typed_program) = command.words.first() else {
            return self.fits_text(&[], command);
        };
        let own = self.without_mere_text(command, command.own_words());
        let all = self.without_mere_text(command, &command.words[1..]);
        let assignments: Vec<_> = command.assignments.iter().map(String::as_str).collect();
        self.fits_text(&[&[command.program()], &own[..]].concat(), command)
            || self.fits_text(&[&[command.program()], &all[..]].concat(), command)
            || self.fits_text(&[&[typed_program.as_str()], &all[..]].concat(), command)
            || !assignments.is_empty()
                && self.words.iter().any(|word| word.contains('='))
                && self.fits_text(
                    &[&assignments[..], &[command.program()], &all[..]].concat(),
                    command,
                )
            || self.fits_in_any_order(command, &own)
    }

    fn fits_text(&self, words: &[&str], command: &Command) -> bool {
        let mut text = words.join(" ");
        if self.words.iter().any(|word| word.contains(['>', '<'])) {
            let sign = if self.words.iter().any(|word| word.contains(">>")) { ">>" } else { ">" };
            for file in &command.redirections {
                text += &format!(
                    " {} {}",
                    if file.access == Access::Read { "<" } else { sign },
                    file.path
                );
            }
        }
        self.texts.iter().any(|pattern| pattern.matches(&text))
    }

    /// Text counts only for a pattern that names the program or the option which takes it.
    fn without_mere_text<'a>(&self, command: &Command, words: &'a [String]) -> Vec<&'a str> {
        let names = |word: &str| self.words.iter().any(|own| own.trim_matches('*') == word);
        let program = command.program();
        if (command.is_wrapper || TEXT_PROGRAMS.contains(&program)) && !names(program) {
            return Vec::new();
        }
        let is_text_option =
            |word: &str| ["git", "gh", "glab"].contains(&program) && TEXT_OPTIONS.contains(&word);
        let is_text = |at: usize| {
            let option = words[at]
                .split_once('=')
                .map(|(option, _)| option)
                .filter(|option| is_text_option(option));
            let before = at
                .checked_sub(1)
                .map(|before| words[before].as_str())
                .filter(|it| is_text_option(it));
            option.or(before).is_some_and(|option| !names(option))
                && words[at].contains(char::is_whitespace)
        };
        (0..words.len()).filter(|at| !is_text(*at)).map(|at| words[at].as_str()).collect()
    }

    /// Options may stand anywhere and be bundled in any way: `rm -rf*` covers `rm -f -r x`.
    fn fits_in_any_order(&self, command: &Command, own: &[&str]) -> bool {
        let Some((_, rest)) =
            self.words.split_first().filter(|(program, _)| *program == command.program())
        else {
            return false;
        };
        let own: Vec<_> = own.iter().map(|word| (*word).to_owned()).collect();
        let wanted = Arguments::read(rest, "");
        let given = Arguments::read(&own, "");
        let is_open = rest.iter().any(|word| word.contains('*'));
        let [wanted_options, given_options] =
            [&wanted, &given].map(|it| spelt_out(command.program(), it));
        let is_given = |option: &String| {
            given_options.iter().any(|given| WildMatch::new(option).matches(given))
        };
        let mut operands = wanted.operands.join(" ");
        if rest.last().is_some_and(|last| last.starts_with('-') && last.ends_with('*')) {
            operands += if operands.is_empty() || operands.ends_with('*') { "*" } else { " *" };
        }
        let given_operands = given.operands.join(" ");
        !wanted_options.is_empty()
            && wanted_options.iter().all(is_given)
            && (is_open || wanted_options.len() == given_options.len())
            && (WildMatch::new(&operands).matches(&given_operands)
                || operands.strip_suffix(" *") == Some(&given_operands))
    }
}

/// Each option by itself, in the longest of its spellings.
fn spelt_out(program: &str, arguments: &Arguments<'_>) -> Vec<String> {
    let longest = |option: String| {
        let bare = option.trim_end_matches('*');
        let known = SYNONYMS
            .iter()
            .find(|(owner, spellings)| *owner == program && spellings.contains(&bare));
        known
            .and_then(|(_, spellings)| spellings.last())
            .map_or(option.clone(), |long| option.replacen(bare, long, 1))
    };
    let mut options = Vec::new();
    for (option, value) in &arguments.options {
        let letters = option[1..].trim_end_matches('*');
        if let Some(value) = value {
            options.push(format!("{option}={value}"));
        } else if (1..=4).contains(&letters.len())
            && letters.bytes().all(|byte| byte.is_ascii_alphabetic())
        {
            options.extend(letters.chars().map(|letter| longest(format!("-{letter}"))));
        } else {
            options.push(longest((*option).to_owned()));
        }
    }
    options
}
