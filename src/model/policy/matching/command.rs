//! Patterns for shell commands, such as `git push*` and `curl * | sh`.
//!
//! A pattern says what a command must have. More options, more assignments and more wrappers
//! never take a command out of it.

use std::collections::HashSet;

use wildmatch::WildMatch;

use super::options;
use super::wildcards::{Piece, fits_leaving_out};
use crate::model::shell::{Access, Command, Role, is_among, is_option};
use crate::model::text::paths::file_name;

/// Programs whose operands are only text to them.
const TEXT_PROGRAMS: &str = "echo printf grep egrep fgrep rg ag sed awk man which type say logger";
/// Options of `git`, `gh` and `glab` whose value is only text.
const TEXT_OPTIONS: &str = "-m -am --message --body -b --title -t --notes --grep -S";

/// Whether the commands of a line hold what `pattern` describes.
pub fn fits(pattern: &str, commands: &[Command]) -> bool {
    if !may_fit(pattern, commands) {
        return false;
    }
    let is_quoted = pattern.contains(['"', '\'']);
    let is_piped = !is_quoted && pattern.contains('|') && !pattern.contains("||");
    let separators: &[char] = if is_quoted { &[] } else { &['|', ';', '&'] };
    let parts: Vec<_> =
        pattern.split(separators).map(str::trim).filter(|part| !part.is_empty()).collect();
    let Some((first, rest)) = parts.split_first() else { return false };
    let first = Part::new(first, commands);
    let rest = Vec::from_iter(rest.iter().map(|part| Part::new(part, commands).with_any_options()));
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

/// Most rules are about another program or subcommand, and cost no more than this.
fn may_fit(pattern: &str, commands: &[Command]) -> bool {
    let is_plain = |word: &&str| {
        !word.starts_with('-') && word.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'-')
    };
    let words = || commands.iter().flat_map(|command| &command.words);
    let mut wanted = pattern.split(' ').take(2).take_while(is_plain);
    wanted.all(|wanted| words().any(|word| word.contains(wanted)))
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
    /// Its program and arguments.
    words: Vec<String>,
    /// The command may have any of these forms.
    forms: Vec<Form>,
    /// Whether the line makes each assignment that the pattern starts with.
    is_assigned: bool,
    /// If the pattern has a redirection: the pipelines and stages of the line that have it too.
    redirected: Option<HashSet<(usize, usize)>>,
}

struct Form {
    /// Wildcards for the words that must come in this order.
    text: String,
    /// Wildcards for the options that may stand anywhere.
    options: Vec<String>,
}

impl Part {
    /// A wrapper holds the assignments and redirections of what it runs, so those are looked for
    /// in all the `commands` of the line.
    fn new(typed: &str, commands: &[Command]) -> Self {
        let sign = if typed.contains(['"', '\'']) { None } else { typed.find(['>', '<']) };
        let (typed, redirection) = typed.split_at(sign.unwrap_or(typed.len()));
        let mut words =
            shlex::split(typed).unwrap_or_else(|| typed.split(' ').map(str::to_owned).collect());
        let redirected = sign.map(|_| stages_with(redirection, commands));
        if redirected.is_some() && typed.ends_with(" 2") {
            words.pop();
        }
        let assignments = words.iter().take_while(|word| word.contains('=')).count();
        let is_assigned = words.drain(..assignments).all(|wanted| is_assigned(&wanted, commands));
        if words.is_empty() {
            words.push("*".to_owned());
        }
        // `./deploy.sh` is also run as `bash deploy.sh`, and from another folder.
        if let Some(path) = words[0].strip_prefix("./") {
            let name = file_name(path);
            words[0] = if name.starts_with(['*', '?']) { path } else { name }.to_owned();
        }
        let mut forms = vec![Form { text: words.join(" "), options: Vec::new() }];
        if words[1..].iter().any(|word| is_option(word)) {
            forms.extend([Form::in_any_order(&words, false), Form::in_any_order(&words, true)]);
        }
        Self { words, forms, is_assigned, redirected }
    }

    /// `| sh` covers `| sh -s -- -y`.
    fn with_any_options(mut self) -> Self {
        self.forms.push(Form { text: format!("{} -*", self.words.join(" ")), options: Vec::new() });
        self
    }

    fn fits(&self, command: &Command) -> bool {
        let stage = (command.pipeline, command.stage);
        let is_redirected = self.redirected.as_ref().is_none_or(|stages| stages.contains(&stage));
        self.is_assigned
            && is_redirected
            && (self.fits_words(command)
                || self.fits_arguments_of(command)
                || self.fits_uv_pip(command))
    }

    /// `uv pip install` does what `pip install` does.
    fn fits_uv_pip(&self, command: &Command) -> bool {
        command.program() == "uv"
            && command.subcommand() == "pip"
            && self
                .fits_words(&Command { words: command.own_words().to_vec(), ..Command::default() })
    }

    /// An unknown program may be a wrapper, if it is given the pattern's program and more.
    fn fits_arguments_of(&self, command: &Command) -> bool {
        let program = file_name(self.words[0].trim_end_matches('*'));
        let inner = command.words.get(1..).unwrap_or_default();
        let Some(at) = inner.iter().position(|word| file_name(word) == program) else {
            return false;
        };
        at + 1 < inner.len()
            && command.may_run_its_arguments()
            && self.fits_words(&Command { words: inner[at..].to_vec(), ..Command::default() })
    }

    fn fits_words(&self, command: &Command) -> bool {
        let program = command.program();
        let typed = command.words.first().map_or("", String::as_str);
        let fixed = self.words[0].split(['*', '?']).next().unwrap_or_default();
        let mut names = vec![program, typed.trim_start_matches("./"), typed];
        let unversioned = program.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.');
        if is_among(unversioned, "pip python") {
            names.push(unversioned);
        }
        names.dedup();
        names.retain(|name| name.starts_with(fixed));
        if names.is_empty() {
            return false;
        }
        let arguments = self.without_mere_text(command);
        let mut pieces = pieces(&arguments);
        pieces.insert(0, Piece::required(""));
        names.into_iter().any(|name| {
            pieces[0] = Piece::required(name);
            self.forms.iter().any(|form| {
                fits_leaving_out(&form.text, &pieces) && form.has_options(program, &arguments)
            })
        })
    }

    /// Text counts only for a pattern that names the program or the option which takes it.
    fn without_mere_text<'a>(&self, command: &'a Command) -> Vec<(&'a str, Role)> {
        let mut arguments = command.roles();
        if self.words[0].starts_with('*') {
            return arguments;
        }
        let names = |word: &str| self.words.iter().any(|own| own.trim_matches('*') == word);
        let program = command.program();
        if (command.is_wrapper || is_among(program, TEXT_PROGRAMS)) && !names(program) {
            return Vec::new();
        }
        if is_among(program, "git gh glab") {
            let takes_text = |option: &str| is_among(option, TEXT_OPTIONS) && !names(option);
            let mut before = "";
            arguments.retain(|(word, _)| {
                let option = word.split_once('=').map_or("", |(option, _)| option);
                let is_text = takes_text(option) || takes_text(before);
                before = word;
                !(is_text && word.contains(char::is_whitespace))
            });
        }
        arguments
    }
}

impl Form {
    /// Options may stand anywhere and be bundled in any way: `rm -rf*` covers `rm x -f -r`.
    /// `with_values` takes the word after an option for its value, which then moves with it.
    fn in_any_order(words: &[String], with_values: bool) -> Self {
        let program = file_name(&words[0]);
        let mut operands = vec![words[0].as_str()];
        let mut options = Vec::new();
        let mut rest = words[1..].iter().peekable();
        while let Some(word) = rest.next() {
            if word == "--" || !is_option(word) {
                operands.push(word);
                continue;
            }
            let can_take_value = with_values && !word.contains(['=', '*']);
            let value = rest.next_if(|next| can_take_value && !is_option(next));
            let option = value.map_or_else(|| word.clone(), |value| format!("{word}={value}"));
            if option.ends_with('*') && operands.last() != Some(&"*") {
                operands.push("*");
            }
            options.extend(options::wanted(program, &option));
        }
        Self { text: operands.join(" "), options }
    }

    fn has_options(&self, program: &str, arguments: &[(&str, Role)]) -> bool {
        if self.options.is_empty() {
            return true;
        }
        let mut given = Vec::new();
        for (at, (word, role)) in arguments.iter().enumerate() {
            if *role == Role::Option {
                let next = arguments.get(at + 1).filter(|(_, role)| *role != Role::Option);
                given.extend(options::given(program, word, next.map(|(word, _)| *word)));
            }
        }
        self.options.iter().all(|wanted| {
            let wanted = WildMatch::new(wanted);
            given.iter().any(|option| wanted.matches(option))
        })
    }
}

/// Which arguments a pattern may pass over: options, and whatever may be their values.
fn pieces<'a>(arguments: &[(&'a str, Role)]) -> Vec<Piece<'a>> {
    let mut pieces: Vec<Piece<'a>> = Vec::new();
    for (word, role) in arguments {
        match (role, pieces.last_mut()) {
            (Role::Value, Some(option)) => option.value = Some(word),
            // In `rm -- -rf`, the name is no option, so the dashes must stay before it.
            (Role::Operand, Some(dashes)) if dashes.word == "--" && is_option(word) => {
                if dashes.value.is_none() {
                    dashes.value = Some(word);
                } else {
                    pieces.push(Piece::required(word));
                }
            }
            (Role::Operand, _) => pieces.push(Piece::required(word)),
            _ => pieces.push(Piece { is_optional: true, ..Piece::required(word) }),
        }
    }
    pieces
}

/// `env` and `export` take assignments as their words.
fn is_assigned(wanted: &str, commands: &[Command]) -> bool {
    let wanted = WildMatch::new(wanted);
    commands.iter().any(|command| {
        let assigns = command.is_wrapper || command.program() == "export";
        let words = if assigns { &command.words[..] } else { &[] };
        command.assignments.iter().chain(words).any(|word| wanted.matches(word))
    })
}

fn stages_with(redirection: &str, commands: &[Command]) -> HashSet<(usize, usize)> {
    let access = if redirection.starts_with('<') { Access::Read } else { Access::Write };
    let target = WildMatch::new(redirection.trim_start_matches(['>', '<', ' ']));
    let has_it = |command: &&Command| {
        command.redirections.iter().any(|file| file.access == access && target.matches(&file.path))
    };
    commands.iter().filter(has_it).map(|command| (command.pipeline, command.stage)).collect()
}
