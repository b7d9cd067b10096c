//! Walks the syntax of a line, and collects its commands.

use brush_parser::ParserOptions;
use brush_parser::ast::{
    self, AssignmentValue, CommandPrefixOrSuffixItem as Item, CompoundCommand as Compound,
    CompoundList, IoFileRedirectKind, IoFileRedirectTarget, IoRedirect, SeparatorOperator,
};
use brush_parser::word::{self, Parameter, ParameterExpr, WordPiece, WordPieceWithSource};

use super::folders::{self, Folders};
use super::limits::{self, TOO_DEEP};
use super::variables::Variables;
use super::wrappers::{self, Inner};
use super::{Access, Command, FileUse, expand_braces, is_among, unknown};

const LONGEST_LINE: usize = 1 << 20;
/// Lines inside lines, and wrappers around wrappers.
const DEEPEST_NESTING: usize = 16;
const MOST_COMMANDS: usize = 20_000;
const TOO_MANY_WORDS: &str = "its braces expand to over the limit of 1,024 words or 256 KiB";

type Outcome<T = ()> = Result<T, String>;

#[derive(Default)]
struct Walker {
    commands: Vec<Command>,
    variables: Variables,
    folders: Folders,
    /// The bytes that brace lists have added.
    expanded: usize,
    /// Whether an unknown program is taken for a wrapper.
    guesses: bool,
    pipelines: usize,
    /// The pipeline and the stage that is being read.
    place: (usize, usize),
    depth: usize,
    has_pipefail: bool,
    exits_on_error: bool,
}

pub fn read(line: &str, guesses: bool) -> Outcome<Vec<Command>> {
    if line.len() > LONGEST_LINE {
        return Err("it is over the limit of 1 MiB".into());
    }
    let walk = || {
        let mut walker = Walker { guesses, ..Walker::default() };
        walker.line(line).map(|()| walker.commands)
    };
    std::panic::catch_unwind(walk).unwrap_or_else(|_| Err("the parser gave up on it".into()))
}

fn is_plain(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b" -_./:,@+%=*~".contains(&byte))
}

impl Walker {
    fn nested<T>(&mut self, walk: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        if self.depth >= DEEPEST_NESTING {
            return Err(TOO_DEEP.into());
        }
        self.depth += 1;
        let outcome = walk(self);
        self.depth -= 1;
        outcome
    }

    /// What happens in a subshell leaves the folder as it was.
    fn subshell(&mut self, walk: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        let folders = self.folders.clone();
        let place = self.place;
        self.nested(walk)?;
        self.folders = folders;
        self.place = place;
        Ok(())
    }

    fn line(&mut self, line: &str) -> Outcome {
        limits::check_expansions(line)?;
        let options = ParserOptions::default();
        let tokens = brush_parser::uncached_tokenize_str(
            &line.replace("\r\n", "\n"),
            &options.tokenizer_options(),
        );
        let tokens = tokens.map_err(|error| error.to_string())?;
        limits::check_brackets(&tokens)?;
        let program =
            brush_parser::parse_tokens(&tokens, &options).map_err(|error| error.to_string())?;
        self.list(&CompoundList(
            program.complete_commands.into_iter().flat_map(|list| list.0).collect(),
        ))
    }

    fn hide_status_from(&mut self, first: usize) {
        for command in &mut self.commands[first..] {
            command.is_status_hidden = true;
        }
    }

    fn list(&mut self, list: &CompoundList) -> Outcome {
        for (at, ast::CompoundListItem(chain, separator)) in list.0.iter().enumerate() {
            let first = self.commands.len();
            self.pipeline(&chain.first)?;
            for link in &chain.additional {
                let (ast::AndOr::And(pipeline) | ast::AndOr::Or(pipeline)) = link;
                if matches!(link, ast::AndOr::Or(_)) {
                    self.hide_status_from(first);
                }
                self.pipeline(pipeline)?;
            }
            let is_followed = at + 1 < list.0.len() && !self.exits_on_error;
            if is_followed || matches!(separator, SeparatorOperator::Async) {
                self.hide_status_from(first);
            }
        }
        Ok(())
    }

    fn pipeline(&mut self, pipeline: &ast::Pipeline) -> Outcome {
        // A lone command in brackets or under `sh -c` is still the stage that holds it.
        let outer = self.place;
        let is_own = pipeline.seq.len() > 1 || self.depth == 0;
        self.pipelines += 1;
        let number = self.pipelines;
        let first = self.commands.len();
        for (stage, command) in pipeline.seq.iter().enumerate() {
            if stage > 0 && !self.has_pipefail {
                self.hide_status_from(first);
            }
            self.place = if is_own { (number, stage) } else { outer };
            self.command(command)?;
        }
        self.place = outer;
        Ok(())
    }

    fn command(&mut self, command: &ast::Command) -> Outcome {
        let (compound, redirects) = match command {
            ast::Command::Simple(simple) => return self.simple(simple),
            ast::Command::Compound(compound, redirects) => (compound, redirects),
            ast::Command::Function(function) => (&function.body.0, &function.body.1),
            ast::Command::ExtendedTest(test, _) => {
                self.word(&test.expr.to_string())?;
                return Ok(());
            }
        };
        let mut outer = Command::default();
        for redirect in redirects.iter().flat_map(|list| &list.0) {
            self.redirect(redirect, &mut outer)?;
        }
        if !outer.redirections.is_empty() {
            self.run(outer)?;
        }
        self.compound(compound)
    }

    fn compound(&mut self, compound: &Compound) -> Outcome {
        match compound {
            Compound::Arithmetic(sum) => {
                self.word(&sum.expr.value)?;
                Ok(())
            }
            Compound::Subshell(inner) => self.subshell(|walker| walker.list(&inner.list)),
            Compound::BraceGroup(group) => self.list(&group.list),
            Compound::Coprocess(inner) => self.command(&inner.body),
            Compound::ArithmeticForClause(clause) => self.list(&clause.body.list),
            Compound::WhileClause(clause) | Compound::UntilClause(clause) => {
                self.list(&clause.0)?;
                self.list(&clause.1.list)
            }
            Compound::ForClause(clause) => {
                let mut values = Vec::new();
                for value in clause.values.iter().flatten() {
                    values.extend(self.words(&value.value)?);
                }
                self.variables.set(&clause.variable_name, values);
                self.list(&clause.body.list)
            }
            Compound::CaseClause(clause) => {
                self.word(&clause.value.value)?;
                clause.cases.iter().flat_map(|case| &case.cmd).try_for_each(|list| self.list(list))
            }
            Compound::IfClause(clause) => {
                let others = clause
                    .elses
                    .iter()
                    .flatten()
                    .flat_map(|it| it.condition.iter().chain([&it.body]));
                [&clause.condition, &clause.then]
                    .into_iter()
                    .chain(others)
                    .try_for_each(|list| self.list(list))
            }
        }
    }

    fn simple(&mut self, simple: &ast::SimpleCommand) -> Outcome {
        let mut command = Command::default();
        let has_program = simple.word_or_name.is_some();
        for item in simple.prefix.iter().flat_map(|prefix| &prefix.0) {
            self.item(item, &mut command, !has_program)?;
        }
        command.assignments = std::mem::take(&mut command.words);
        if let Some(program) = &simple.word_or_name {
            command.words = self.words(&program.value)?;
        }
        let declares = is_among(command.program(), "export local declare readonly typeset");
        for item in simple.suffix.iter().flat_map(|suffix| &suffix.0) {
            self.item(item, &mut command, declares)?;
        }
        if command.words.is_empty() && command.redirections.is_empty() {
            Ok(())
        } else {
            self.run(command)
        }
    }

    /// `assigns` is whether an assignment here lasts. One before a program is for that program
    /// alone, and comes too late for its words: `HOME=/tmp/a rm -r $HOME` deletes the real one.
    fn item(&mut self, item: &Item, command: &mut Command, assigns: bool) -> Outcome {
        match item {
            Item::IoRedirect(redirect) => self.redirect(redirect, command)?,
            Item::ProcessSubstitution(_, inner) => {
                self.subshell(|walker| walker.list(&inner.list))?
            }
            Item::Word(word) => command.words.extend(self.words(&word.value)?),
            Item::AssignmentWord(assignment, word) => {
                let whole = self.word(&word.value)?.join(" ");
                if assigns && let Some((name, value)) = whole.split_once('=') {
                    let values = match assignment.value {
                        AssignmentValue::Scalar(_) => vec![value.to_owned()],
                        AssignmentValue::Array(_) => Vec::new(),
                    };
                    self.variables.set(name, values);
                }
                command.words.push(whole);
            }
        }
        Ok(())
    }

    fn redirect(&mut self, redirect: &IoRedirect, command: &mut Command) -> Outcome {
        let (target, access) = match redirect {
            IoRedirect::File(_, IoFileRedirectKind::Read, IoFileRedirectTarget::Filename(word)) => {
                (word, Access::Read)
            }
            IoRedirect::File(_, _, IoFileRedirectTarget::Filename(word))
            | IoRedirect::OutputAndError(word, _) => (word, Access::Write),
            IoRedirect::File(_, _, IoFileRedirectTarget::ProcessSubstitution(_, inner)) => {
                return self.subshell(|walker| walker.list(&inner.list));
            }
            IoRedirect::File(..) => return Ok(()),
            IoRedirect::HereString(_, word) => {
                command.input = Some(self.word(&word.value)?.join(" "));
                return Ok(());
            }
            IoRedirect::HereDocument(_, document) => {
                let text = &document.doc.value;
                if document.requires_expansion && (text.contains("$(") || text.contains('`')) {
                    let pieces = word::parse_heredoc(text, &ParserOptions::default());
                    self.pieces(
                        text,
                        &pieces.map_err(|error| error.to_string())?,
                        &mut String::new(),
                    )?;
                }
                command.input = Some(text.clone());
                return Ok(());
            }
        };
        let paths = self.word(&target.value)?.into_iter().filter(|path| !path.starts_with("/dev/"));
        command.redirections.extend(paths.map(|path| FileUse { path, access }));
        Ok(())
    }

    /// The same as `word`, where the shell also expands braces.
    fn words(&mut self, typed: &str) -> Outcome<Vec<String>> {
        if !typed.contains('{') {
            return self.word(typed);
        }
        let expanded = expand_braces(typed).ok_or(TOO_MANY_WORDS)?;
        self.expanded += expanded.iter().skip(1).map(String::len).sum::<usize>();
        if self.expanded > LONGEST_LINE {
            return Err(TOO_MANY_WORDS.into());
        }
        let mut words = Vec::new();
        for word in expanded.iter().filter(|word| !word.is_empty()) {
            words.extend(self.word(word)?);
        }
        Ok(words)
    }

    /// What a word expands to. The commands that are substituted in it are collected on the way.
    fn word(&mut self, typed: &str) -> Outcome<Vec<String>> {
        if is_plain(typed) {
            return Ok(vec![typed.to_owned()]);
        }
        let name =
            typed.trim_matches('"').strip_prefix('$').map(|name| name.trim_matches(['{', '}']));
        if let Some(values) = name.and_then(|name| self.variables.get(name)) {
            if typed.starts_with('"') {
                return Ok(values.to_vec());
            }
            return Ok(values
                .iter()
                .flat_map(|value| value.split_whitespace())
                .map(str::to_owned)
                .collect());
        }
        let pieces =
            word::parse(typed, &ParserOptions::default()).map_err(|error| error.to_string())?;
        let mut text = String::new();
        self.pieces(typed, &pieces, &mut text)?;
        Ok(vec![text])
    }

    fn pieces(
        &mut self,
        typed: &str,
        pieces: &[WordPieceWithSource],
        text: &mut String,
    ) -> Outcome {
        for WordPieceWithSource { piece, start_index, end_index } in pieces {
            let as_typed = typed.get(*start_index..*end_index).unwrap_or_default();
            match piece {
                WordPiece::Text(part)
                | WordPiece::SingleQuotedText(part)
                | WordPiece::AnsiCQuotedText(part) => {
                    text.push_str(part);
                }
                WordPiece::EscapeSequence(escaped) => {
                    text.push_str(escaped.get(1..).unwrap_or_default())
                }
                WordPiece::DoubleQuotedSequence(inner)
                | WordPiece::GettextDoubleQuotedSequence(inner) => {
                    self.pieces(typed, inner, text)?;
                }
                WordPiece::CommandSubstitution(line)
                | WordPiece::BackquotedCommandSubstitution(line) => {
                    let first = self.commands.len();
                    self.subshell(|walker| {
                        walker.pipelines += 1;
                        walker.place = (walker.pipelines, 0);
                        walker.line(line)
                    })?;
                    self.hide_status_from(first);
                    let printed = self.commands[first..].last().and_then(wrappers::printed_by);
                    text.push_str(printed.as_deref().map_or(as_typed, str::trim_end));
                }
                WordPiece::ParameterExpansion(ParameterExpr::Parameter {
                    parameter: Parameter::Named(name),
                    ..
                }) => match (
                    self.variables.get(name).and_then(|values| values.first()),
                    name.as_str(),
                ) {
                    (Some(value), _) => text.push_str(value),
                    (None, "HOME") if text.is_empty() => text.push('~'),
                    (None, "HOME") if text.ends_with('=') => text.push('~'),
                    (None, "PWD") => text.push_str(&folders::anchored(&self.folders.current)),
                    (None, "OLDPWD") => match &self.folders.previous {
                        Some(folder) => text.push_str(&folders::anchored(folder)),
                        None => text.push_str(as_typed),
                    },
                    _ => text.push_str(as_typed),
                },
                // `${name:-$(command)}`, `$((1 + $(command)))`.
                _ => {
                    if let Some(inner) = as_typed
                        .get(2..)
                        .filter(|inner| inner.contains("$(") || inner.contains('`'))
                    {
                        let inner = match inner.strip_suffix("))") {
                            Some(sum) if as_typed.starts_with("$((") => sum,
                            _ => inner,
                        };
                        self.nested(|walker| walker.word(inner.trim_start_matches('(')))?;
                    }
                    text.push_str(as_typed);
                }
            }
        }
        Ok(())
    }

    /// Collects a command, and then whatever it runs in turn.
    fn run(&mut self, mut command: Command) -> Outcome {
        if self.commands.len() >= MOST_COMMANDS {
            return Err("it has over the limit of 20,000 commands".into());
        }
        (command.pipeline, command.stage) = self.place;
        command.folder.clone_from(&self.folders.current);
        command.widens_if_unset =
            command.words.iter().any(|word| self.variables.widens_if_unset(word));
        let feeds_it = |earlier: &&Command| {
            earlier.pipeline == command.pipeline && earlier.stage + 1 == command.stage
        };
        if command.input.is_none() && command.stage > 0 {
            command.input = self.commands.iter().rfind(feeds_it).and_then(wrappers::printed_by);
        }
        let passes_on_found = command.program() == "find"
            || is_among(command.program(), "xargs parallel")
                && self.commands.iter().rfind(feeds_it).is_some_and(|it| it.program() == "find");
        self.follow_builtin(&command);
        let mut inner = wrappers::run_by(&command);
        command.is_wrapper = !inner.is_empty();
        if self.guesses {
            inner.extend(unknown::guessed(&command));
        }
        if inner.is_empty() {
            self.commands.push(command);
            return Ok(());
        }
        self.commands.push(command.clone());
        let assignments = command.assignments.iter().filter_map(|word| word.split_once('='));
        let hidden: Vec<_> = assignments
            .map(|(name, value)| (name, self.variables.set(name, vec![value.to_owned()])))
            .collect();
        let is_same_shell = is_among(command.program(), "builtin command eval");
        let first_inner = self.commands.len();
        for inner in inner {
            let walk = |walker: &mut Self| walker.run_inner(inner, command.input.as_ref());
            if is_same_shell { self.nested(walk)? } else { self.subshell(walk)? }
        }
        let is_remote = is_among(command.program(), wrappers::REMOTE);
        for inner in &mut self.commands[first_inner..] {
            inner.is_remote |= is_remote;
            inner.is_fed_by_find |= passes_on_found;
        }
        for (name, values) in hidden.into_iter().rev() {
            self.variables.restore(name, values);
        }
        Ok(())
    }

    /// `input` is the wrapper's, which passes it on.
    fn run_inner(&mut self, inner: Inner, input: Option<&String>) -> Outcome {
        match inner {
            Inner::Words(words) => {
                self.run(Command { words, input: input.cloned(), ..Command::default() })
            }
            Inner::Line(line) => {
                let first = self.commands.len();
                self.line(&line)?;
                if input != Some(&line) {
                    let reader = self.commands[first..].iter_mut().find(|it| !it.is_wrapper);
                    if let Some(reader) = reader
                        && reader.input.is_none()
                    {
                        reader.input = input.cloned();
                    }
                }
                Ok(())
            }
        }
    }

    fn follow_builtin(&mut self, command: &Command) {
        self.folders.follow(command);
        self.variables.follow(command);
        if command.program() == "set" {
            self.has_pipefail |= command.words.iter().any(|word| word == "pipefail");
            self.exits_on_error |= command.arguments("").has("-e");
        }
    }
}
