//! `sb eval`.

use std::path::PathBuf;

use clap::Subcommand;
use color_eyre::Result;

use crate::app::door::{GetEval, ListEvals, RunEvals};
use crate::app::quality::Topic;
use crate::app::quality::eval::{self, SuiteResult};
use crate::ui::cli::{Exit, Globals, Output};
use crate::ui::present;

#[derive(Subcommand)]
pub enum EvalCommand {
    /// Run suites, or with none the accepted faults. Exits 3 if a case fails
    #[command(after_help = "Example: sb eval run evals/*.toml --junit report.xml")]
    Run {
        #[arg(value_name = "FILE")]
        suites: Vec<PathBuf>,
        /// Also write the results as JUnit XML
        #[arg(long, value_name = "FILE")]
        junit: Option<PathBuf>,
    },
    /// List stored results, the newest first
    #[command(after_help = "Example: sb eval list")]
    List,
    /// Show one stored result, or the latest
    #[command(after_help = "Example: sb eval show 12")]
    Show { id: Option<i64> },
}

pub fn run(globals: &Globals, command: EvalCommand, output: &mut Output) -> Result<Exit> {
    match command {
        EvalCommand::Run { suites, junit } => {
            let results = globals.caught_up_with_bodies()?.run(RunEvals(suites))?;
            output.list("suites", &results, |output| {
                results.iter().try_for_each(|it| print(&it.body, output))
            })?;
            if let Some(path) = junit {
                super::write_file(&path, eval::junit(results.iter().map(|filed| &filed.body))?)?;
            }
            Ok(if results.iter().all(|filed| filed.body.failed == 0) {
                Exit::Success
            } else {
                Exit::No
            })
        }
        EvalCommand::Show { id } => {
            let result = globals.open()?.ask(GetEval { id })?;
            output.either(&result, |output| print(&result.body, output))
        }
        EvalCommand::List => {
            let door = globals.open()?;
            let results = door.ask(ListEvals { most: super::LISTED })?;
            let rows = results.iter().map(|filed| {
                let when = present::moment(filed.created_at, door.now());
                let result = &filed.body;
                let counts = [result.passed, result.failed, result.regressions.len()]
                    .map(|count| count.to_string());
                [filed.id.to_string(), when, result.suite.clone()]
                    .into_iter()
                    .chain(counts)
                    .collect()
            });
            super::secondbrain::list(&door, Topic::Evals, ("results", &results), output, |output| {
                match results.is_empty() {
                    true => output.line("No results yet; `sb eval run FILE` runs a suite."),
                    false => output
                        .table(&["ID>", "WHEN", "SUITE", "PASSED>", "FAILED>", "REGRESSED>"], rows),
                }
            })
        }
    }
}

fn print(result: &SuiteResult, output: &mut Output) -> Result<()> {
    for case in &result.cases {
        let news = [
            (&result.regressions, "  (passed last time)"),
            (&result.fixed, "  (failed last time)"),
        ];
        let news = news
            .iter()
            .find(|(names, _)| names.contains(&case.name))
            .map_or("", |(_, words)| words);
        output.line(format!(
            "{}  {}{news}",
            if case.passed { "pass" } else { "FAIL" },
            case.name
        ))?;
        case.failures.iter().try_for_each(|failure| output.line(format!("        {failure}")))?;
    }
    let SuiteResult { suite, passed, failed, regressions, .. } = result;
    output.line(format!(
        "{suite}: {passed} passed, {failed} failed, {} regressed.",
        regressions.len()
    ))
}
