//! `sb hook --background`: a call that the agent does not wait for. It holds nothing, so a fault only ends it.

use std::io::{Read, Write};
use std::time::Instant;

use super::{input, print};
use crate::app::context::Setup;
use crate::app::control::visit::Visit;
use crate::app::control::waking;
use crate::config::Paths;
use crate::error::{Error, Result};
use crate::os::system::Environment;
use crate::sources::Source;
use crate::sources::hooks::{Point, WAKING_WORDS, Woken};

/// Returns the exit status.
pub fn run(source: &'static dyn Source, paths: &Paths, input: impl Read, output: impl Write) -> u8 {
    match serve(source, paths, input, output) {
        Ok(Some(Woken::ByExit(status))) => {
            let _ = writeln!(std::io::stderr(), "{WAKING_WORDS}");
            status
        }
        Ok(_) => 0,
        Err(fault) => {
            // A folder that was deleted meanwhile is not made again for the log.
            if paths.sessions_db().exists() {
                crate::os::logging::start(&paths.log_dir());
                tracing::error!("hook: {}", crate::model::text::escape(&fault.to_string()));
            }
            0
        }
    }
}

fn serve(
    source: &'static dyn Source,
    paths: &Paths,
    input: impl Read,
    mut output: impl Write,
) -> Result<Option<Woken>> {
    let json = input::read(input).json;
    let environment = Environment::of_process();
    let is_its_own = crate::sources::caller_of(source, &json, &environment)
        .is_some_and(|it| it.name() == source.name());
    if !is_its_own {
        return Ok(None);
    }
    let Some(hooks) = source.hooks() else { return Ok(None) };
    let mut call = hooks.read_call(json, &environment).map_err(Error::Invalid)?;
    let setup = Setup::load(paths.clone(), environment)?;
    if let Point::Tool(question) = &call.point {
        return Visit::new(&setup, source, hooks, &call, Instant::now())?
            .relay_in_background(question)
            .map(|()| None);
    }
    if !hooks.may_listen(&call) {
        return Ok(None);
    }
    call.point = Point::Idle;
    waking::listen(&setup.open()?, hooks, &call, &mut |reply| print(&mut output, reply))
}
