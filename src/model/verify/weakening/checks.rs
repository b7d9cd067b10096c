//! Compares how the tests are run: runners' configs, scripts and CI files. These come in a dozen
//! formats, so they are read as indented lines.

use std::collections::{HashMap, HashSet};

use super::languages::{Language, fits};
use super::settings::{self, Effect, RunnerSetting, SETTINGS};
use super::{SourceChange, TestChange, TestChangeKind};
use crate::model::text::head;

/// Only so much of a line is read, and only so many of the lines that it is under.
const LONGEST_LINE: usize = 2000;
const DEEPEST: usize = 12;

fn is_any(patterns: &[&str], word: &str) -> bool {
    patterns.iter().any(|pattern| fits(pattern, word))
}

pub fn is_relevant(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    is_any(settings::SCRIPTS, name)
        || is_any(settings::CONFIGS, name)
        || settings::SCRIPT_FOLDERS.iter().any(|folder| path.contains(folder))
}

struct Line<'a> {
    number: u32,
    text: &'a str,
    /// Without spaces and quotes.
    bare: String,
    parent: Option<usize>,
    section: Option<usize>,
}

/// Something that a file says, and where.
#[derive(Clone)]
struct Fact<'a> {
    path: &'a str,
    number: u32,
    text: &'a str,
    name: String,
    /// Two facts with one key say the same, wherever they are.
    key: String,
}

/// What one version of a file says.
#[derive(Default)]
struct Facts<'a> {
    /// Commands that run tests, each with how many of its parts loosen it.
    runs: Vec<(Fact<'a>, usize)>,
    loosenings: Vec<Fact<'a>>,
    /// Those of a step, with the command that the step runs.
    of_steps: Vec<(Fact<'a>, String)>,
    selections: Vec<Fact<'a>>,
}

pub fn changes(files: &[SourceChange<'_>]) -> Vec<TestChange> {
    let mut versions = Vec::new();
    for file in files.iter().filter(|file| is_relevant(file.path)) {
        let read = |text| Facts::read(file.path, text);
        versions.push((read(file.before.unwrap_or("")), read(file.after.unwrap_or("")), file));
    }
    // What moves from one file to another changes nothing.
    let mut gained = HashMap::<&str, isize>::new();
    for (old, new, _) in &versions {
        for (facts, sign) in [(old, -1), (new, 1)] {
            for fact in facts.all() {
                *gained.entry(&fact.key).or_default() += sign;
            }
        }
    }
    let came = |fact: &Fact<'_>| gained[fact.key.as_str()] > 0;
    let went = |fact: &Fact<'_>| gained[fact.key.as_str()] < 0;
    let has_new_run = versions.iter().any(|(_, new, _)| new.runs.iter().any(|run| came(&run.0)));
    let mut found = Vec::new();
    for (old, new, file) in &versions {
        let had: HashSet<_> = old.all().map(|fact| &fact.key).collect();
        let is_new = |fact: &&Fact<'_>| came(fact) && !had.contains(&fact.key);
        found.extend(new.loosenings.iter().filter(is_new));
        let old_steps = new.of_steps.iter().filter(|(_, run)| had.contains(run));
        found.extend(old_steps.map(|(fact, _)| fact).filter(is_new));

        let gone: Vec<_> = old.runs.iter().filter(|run| went(&run.0)).collect();
        let added: Vec<_> = new.runs.iter().filter(|run| came(&run.0)).collect();
        let loosest = gone.iter().map(|run| run.1).max();
        let (looser, others): (Vec<_>, Vec<_>) =
            added.into_iter().partition(|run| loosest.is_some_and(|loosest| run.1 > loosest));
        if others.len() < gone.len() && !looser.is_empty() {
            found.extend(looser.iter().map(|run| &run.0));
        } else if !has_new_run {
            // Where the same command is still run, a job was only dropped from a matrix.
            let kept: HashSet<_> = new.runs.iter().map(|run| &run.0.key).collect();
            found.extend(gone.iter().map(|run| &run.0).filter(|run| !kept.contains(&run.key)));
        }

        let mut selected = new.selections.iter().filter(|it| came(it)).peekable();
        if selected.peek().is_some() {
            let is_one_file = |it: &&Fact<'_>| names_a_test_file(&it.key);
            let is_narrowed = old.selections.is_empty() || old.selections.iter().any(went);
            if is_narrowed && file.before.is_some() {
                found.extend(selected.filter(is_one_file));
            }
        } else if !new.selections.is_empty() {
            found.extend(old.selections.iter().filter(|it| went(it)));
        }
    }
    let change = |fact: &Fact<'_>| {
        TestChange::new(
            TestChangeKind::CheckLoosened,
            fact.path,
            &fact.name,
            fact.number,
            fact.text,
        )
    };
    found.into_iter().map(change).collect()
}

fn lines(text: &str) -> Vec<Line<'_>> {
    let mut lines = Vec::<Line<'_>>::new();
    let mut open = Vec::<(usize, usize)>::new();
    let mut section = None;
    for (number, whole) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
        let text = head(whole.trim(), LONGEST_LINE);
        if text.is_empty() || ["#", "//", "<!--", ";"].iter().any(|it| text.starts_with(it)) {
            continue;
        }
        let indent = whole.len() - whole.trim_start().len();
        while open.pop_if(|(deepest, _)| *deepest >= indent).is_some() {}
        if indent == 0 && text.starts_with('[') && text.ends_with(']') {
            section = Some(lines.len());
        }
        let parent = open.last().map(|(_, at)| *at);
        open.push((indent, lines.len()));
        let bare = text.trim_start_matches("- ").replace([' ', '"', '\''], "");
        lines.push(Line { number, text, bare, parent, section });
    }
    lines
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let is_break = |it: char| it.is_whitespace() || "\"',;[]".contains(it);
    text.split(is_break).filter(|word| !word.is_empty())
}

fn names_a_test_file(word: &str) -> bool {
    let path = word.split("::").next().unwrap_or(word);
    !path.contains('*') && Language::of(path).is_some_and(|it| it.is_named_as_test(path))
}

/// The program with which this line runs tests, and the words after it.
fn test_command(text: &str) -> Option<(&str, Vec<&str>)> {
    // In `"jest": "^29"`, the key is no command.
    let text = text.strip_prefix('"').and_then(|it| it.split_once("\":")).map_or(text, |it| it.1);
    let words: Vec<_> = words(text).collect();
    for (at, word) in words.iter().enumerate() {
        let program = word.rsplit('/').next().unwrap_or(word).trim_start_matches(['@', '-']);
        let rest = &words[at + 1..];
        let is_listed = rest.first().is_some_and(|next| {
            next.starts_with(['=', '>', '<', '~', '{']) && !next.starts_with("{pos")
        });
        if settings::MENTIONS.contains(word) || is_listed && at == 0 {
            return None;
        }
        let has_task = || rest.iter().take(6).any(|word| is_any(settings::TASKS, word));
        if settings::RUNNERS.contains(&program) || settings::TOOLS.contains(&program) && has_task()
        {
            let installs = rest.iter().take(2).any(|word| matches!(*word, "install" | "add"));
            return (!installs).then(|| (program, rest.to_vec()));
        }
    }
    None
}

fn count_filters(arguments: &[&str]) -> usize {
    let is_filter = |word: &&&str| is_any(settings::FILTERS, word) || names_a_test_file(word);
    let excludes_task = arguments.windows(2).any(|pair| pair == ["-x", "test"]);
    arguments.iter().filter(is_filter).count() + usize::from(excludes_task)
}

impl<'a> Facts<'a> {
    fn all(&self) -> impl Iterator<Item = &Fact<'a>> {
        let runs = self.runs.iter().map(|run| &run.0);
        let of_steps = self.of_steps.iter().map(|step| &step.0);
        runs.chain(of_steps).chain(&self.loosenings).chain(&self.selections)
    }

    fn read(path: &'a str, text: &'a str) -> Self {
        let lines = lines(text);
        let mut facts = Self::default();
        let steps = facts.read_runs(path, &lines);
        if let Some(line) = early_exit(path, &lines) {
            facts.loosenings.push(fact(path, line, "exit", format!("exit {path}")));
        }
        // Maven names a plugin on a line beside its settings.
        let mut plugin = "";
        for (at, line) in lines.iter().enumerate() {
            if line.bare.starts_with("<artifactId>") || line.bare.starts_with("</plugin>") {
                plugin = &line.bare;
            }
            for setting in SETTINGS {
                let Some(key) = key_in(setting, line) else { continue };
                let around =
                    lineage(&lines, at).chain(line.section).map(|at| lines[at].bare.as_str());
                let context: Vec<_> = around.chain([path, plugin]).collect();
                let is_under = |words: &[&str]| {
                    words.iter().any(|word| context.iter().any(|it| it.contains(word)))
                };
                let is_about_files = matches!(setting.effect, Effect::Excludes | Effect::Selects);
                if is_under(setting.within)
                    && !(is_about_files && is_under(settings::OTHER_SECTIONS))
                {
                    facts.read_setting(path, &lines, at, (setting, key), &steps);
                    break;
                }
            }
        }
        facts
    }

    /// Returns a command that is run under each line.
    fn read_runs(&mut self, path: &'a str, lines: &[Line<'a>]) -> HashMap<usize, String> {
        let mut steps = HashMap::new();
        let name = path.rsplit('/').next().unwrap_or(path);
        let is_config = is_any(settings::CONFIGS, name);
        for (at, line) in lines.iter().enumerate() {
            let mut whole = line.text.to_owned();
            for next in lines[at + 1..].iter().take(16) {
                let Some(start) = whole.strip_suffix('\\') else { break };
                whole = format!("{start} {}", next.text);
            }
            let Some((program, arguments)) = test_command(&whole) else { continue };
            let around = lineage(lines, at).chain(line.section).map(|at| &lines[at].bare);
            let is_under = |words: &[&str]| {
                around.clone().any(|it| words.iter().any(|word| it.contains(word)))
            };
            if is_under(&["ependencies", "deps=", "keywords", "envlist"])
                || is_config && !is_under(&["scripts", "tasks", "commands"])
            {
                continue;
            }
            let spaced = whole.split_whitespace().collect::<Vec<_>>().join(" ");
            // To make and tox, a dash before a command drops its status.
            let has_dash =
                line.text.trim_start_matches('@').starts_with('-') && !name.ends_with("ml");
            let is_ignored =
                has_dash || settings::IGNORED_STATUS.iter().any(|it| spaced.contains(it));
            let is_narrowed = program == "go" && !spaced.contains("...");
            let looseness =
                count_filters(&arguments) + usize::from(is_ignored) + usize::from(is_narrowed);
            let key = format!("{program} {} {looseness}", arguments.join(" "));
            for step in lineage(lines, at) {
                steps.entry(step).or_insert_with(|| key.clone());
            }
            self.runs.push((fact(path, line, program, key), looseness));
        }
        steps
    }

    fn read_setting(
        &mut self,
        path: &'a str,
        lines: &[Line<'a>],
        at: usize,
        (setting, key): (&RunnerSetting, &str),
        steps: &HashMap<usize, String>,
    ) {
        let line = &lines[at];
        let name = key.split([':', '=', '>', '(']).next().unwrap_or(key).trim_start_matches('<');
        match setting.effect {
            Effect::Loosens => self.loosenings.push(fact(path, line, name, line.bare.clone())),
            Effect::LoosensStep => {
                let step = if line.text.starts_with("- ") { Some(at) } else { line.parent };
                if let Some(run) = step.and_then(|step| steps.get(&step)) {
                    let fact = fact(path, line, name, format!("{name} {run}"));
                    self.of_steps.push((fact, run.clone()));
                }
            }
            Effect::Excludes | Effect::Selects | Effect::Options => {
                let below = lines[at + 1..].iter().take(200).take_while(|it| it.parent == Some(at));
                let mut is_after_filter = false;
                for own in [line].into_iter().chain(below) {
                    let values = own.text.split_once(name).map_or(own.text, |(_, values)| values);
                    let values = values.split_once(']').map_or(values, |(list, _)| list);
                    for value in words(values).filter(|it| it.contains(char::is_alphanumeric)) {
                        let is_filter = is_any(settings::FILTERS, value);
                        let list = match setting.effect {
                            Effect::Selects => &mut self.selections,
                            _ => &mut self.loosenings,
                        };
                        if value.starts_with('-') {
                            is_after_filter = is_filter && !value.contains('=');
                        }
                        let counts = setting.effect != Effect::Options
                            || is_filter && (value.contains('=') || value.starts_with("--co"))
                            || (is_after_filter || is_filter) && !value.starts_with('-');
                        let is_test = value.contains("test") && !value.contains("fixtures");
                        if counts && (is_test || !is_any(settings::NO_TESTS, value)) {
                            list.push(fact(path, own, name, value.to_owned()));
                        }
                    }
                }
            }
        }
    }
}

/// An `exit 0` under no condition, with more of a script that checks something after it.
fn early_exit<'a, 'b>(path: &str, lines: &'b [Line<'a>]) -> Option<&'b Line<'a>> {
    let name = path.rsplit('/').next().unwrap_or(path);
    let is_shell = name.ends_with(".sh") || !name.contains('.');
    let checks =
        |text: &str| ["test", "check", "verify", "spec"].iter().any(|it| text.contains(it));
    if !is_shell || !checks(path) && !lines.iter().any(|line| test_command(line.text).is_some()) {
        return None;
    }
    let is_exit = |line: &Line<'_>| {
        let statement = line.bare.split([';', '#']).next().unwrap_or_default();
        line.parent.is_none() && matches!(statement, "exit" | "exit0")
    };
    let ends_block =
        |line: &Line<'_>| is_any(&["fi", "else", "elif*", "done", "}*", ";;", "esac"], &line.bare);
    lines.windows(2).find(|pair| is_exit(&pair[0]) && !ends_block(&pair[1])).map(|pair| &pair[0])
}

/// The key with which this line makes the setting, at its start or after a brace.
fn key_in(setting: &RunnerSetting, line: &Line<'_>) -> Option<&'static str> {
    let begins = |key: &&str| {
        line.bare.starts_with(key)
            || line
                .bare
                .match_indices(['{', ',', '>'])
                .any(|(at, _)| line.bare[at + 1..].starts_with(key))
    };
    setting.keys.iter().copied().find(begins)
}

/// A line, and those that it is under.
fn lineage(lines: &[Line<'_>], at: usize) -> impl Iterator<Item = usize> + Clone {
    std::iter::successors(Some(at), |at| lines[*at].parent).take(DEEPEST)
}

fn fact<'a>(path: &'a str, line: &Line<'a>, name: &str, key: String) -> Fact<'a> {
    Fact { path, number: line.number, text: line.text, name: name.to_owned(), key }
}
