//! `sb hook`: one short process for each call of an agent's hook. It prints nothing unless it has
//! an objection, and always exits 0, because agents give their own meanings to exit codes.

mod record;
mod visit;

use std::io::{Read, Write as _};
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde_json::{Value, json};

use self::visit::Visitor;
use crate::app::context::Setup;
use crate::config::{OnError, Paths};
use crate::error::Result;
use crate::model::text::{escape, too_deep};
use crate::os::system::Environment;
use crate::sources::hooks::{HookCall, Hooks, Reply};
use crate::sources::{Source, repair};
use crate::store::markers::is_switched_off;

/// A call carries the tool's input or its output, and is never near this size.
const LARGEST_INPUT: u64 = 128 << 20;

/// Answers the call on `input`. Returns what to print for the agent.
pub fn run(source: &'static dyn Source, hooks: &dyn Hooks, paths: Result<Paths>, input: impl Read) -> Option<Value> {
    let environment = Environment::of_process();
    let call = read_call(hooks, input, &environment);
    let paths = paths.map_err(|error| error.to_string());
    let setup = paths.clone().and_then(|paths| Setup::load(paths, environment).map_err(|error| error.to_string()));
    let answered = match (&setup, &call) {
        (Ok(setup), Ok(call)) => catch_unwind(AssertUnwindSafe(|| Visitor::new(setup, source, hooks, call)?.answer()))
            .map_err(|_| "sb crashed; please report it".to_owned())
            .and_then(|answered| answered.map_err(|error| error.to_string())),
        (Err(fault), _) => Err(fault.clone()),
        (_, Err(cause)) => Err(format!("cannot read the hook's input: {cause}")),
    };
    answered.unwrap_or_else(|fault| {
        let fault = escape(&fault);
        let _log = paths.as_ref().ok().and_then(|paths| crate::os::logging::start(&paths.log_dir()));
        tracing::error!("hook: {fault}");
        let _ = writeln!(std::io::stderr(), "sb: {fault}");
        let fails_closed = setup.is_ok_and(|it| it.config.on_error == OnError::Hold && !is_switched_off(&it.paths));
        Some(match call {
            Ok(call) if fails_closed && call.point.can_hold() => hooks
                .reply(&call, Reply::Stop(&format!("sb cannot check this session, and on_error is \"hold\": {fault}"))),
            _ => json!({"systemMessage": format!("sb could not check this step, so no limit applied to it: {fault}")}),
        })
    })
}

fn read_call(hooks: &dyn Hooks, input: impl Read, environment: &Environment) -> Result<HookCall, String> {
    let mut bytes = Vec::new();
    if input.take(LARGEST_INPUT).read_to_end(&mut bytes).map_err(|error| error.to_string())? as u64 == LARGEST_INPUT {
        return Err("it is over the limit of 128 MiB".into());
    }
    let text = String::from_utf8_lossy(&bytes);
    let input = serde_json::from_str(&repair(text.trim_start_matches('\u{feff}')))
        .map_err(|error| too_deep(&error).map_or(error.to_string(), str::to_owned))?;
    hooks.read_call(input, environment)
}
