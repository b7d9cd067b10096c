//! `sb hook`: one short process for each call of an agent's hook. It prints nothing unless it has
//! something to say, and always exits 0, because agents give their own meanings to exit codes.

pub mod background;
mod input;

use std::io::{Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use serde_json::Value;

use crate::app::context::Setup;
use crate::app::control::unchecked::{self, PASSING_FAULT, Ruling, Step};
use crate::app::control::visit::Visit;
use crate::config::Paths;
use crate::error::{Error, Result};
use crate::model::policy::Group;
use crate::model::text::{escape, escape_json};
use crate::os::system::Environment;
use crate::sources::Source;
use crate::sources::hooks::{HookCall, Hooks, Point, Reply};

/// Answers the call on `input`.
pub fn run(
    source: &'static dyn Source,
    paths: Result<Paths>,
    input: impl Read,
    output: impl Write,
) {
    let started = Instant::now();
    let environment = Environment::of_process();
    let input::Input { json, fault } = input::read(input);
    let Some(source) = crate::sources::caller_of(source, &json, &environment) else { return };
    let Some(hooks) = source.hooks() else { return };
    let (call, fault) = match hooks.read_call(json, &environment) {
        Ok(call) => (call, fault),
        Err(cause) => (hooks.unknown_call(), fault.or(Some(cause))),
    };
    let mut hook = Hook { source, hooks, call, environment, started, output };
    match (paths, fault) {
        (Ok(paths), None) => hook.answer(&paths),
        (Ok(paths), Some(cause)) => {
            let fault = format!("cannot read the hook's input: {cause}");
            let ruling = hook.rule_on(&fault, &paths);
            hook.answer_unchecked(&fault, ruling, Some(&paths));
        }
        (Err(fault), _) => hook.answer_unchecked(&fault.to_string(), Ruling::GoOn, None),
    }
}

struct Hook<W> {
    source: &'static dyn Source,
    hooks: &'static dyn Hooks,
    call: HookCall,
    environment: Environment,
    started: Instant,
    output: W,
}

fn print(output: &mut impl Write, reply: &Value) -> std::io::Result<()> {
    writeln!(output, "{}", escape_json(&reply.to_string()))?;
    output.flush()
}

impl<W: Write> Hook<W> {
    fn answer(&mut self, paths: &Paths) {
        loop {
            let Err(fault) = self.check(paths) else { return };
            let obstacle = crate::app::control::install::sandbox_obstacle(
                self.hooks,
                paths,
                &self.environment,
            );
            let fault = obstacle.filter(|_| !fault.may_pass()).map_or(fault, Error::Store);
            let ruling = self.rule_on(&fault.to_string(), paths);
            let patience = PASSING_FAULT.min(self.hooks.timeout(&self.call, &self.environment) / 2);
            if !(fault.may_pass()
                && matches!(ruling, Ruling::Unsure(_))
                && self.started.elapsed() < patience)
            {
                return self.answer_unchecked(&fault.to_string(), ruling, Some(paths));
            }
        }
    }

    fn check(&mut self, paths: &Paths) -> Result<()> {
        let check = || {
            let setup = Setup::load(paths.clone(), self.environment.clone())?;
            let visit = Visit::new(&setup, self.source, self.hooks, &self.call, self.started)?;
            visit.answer(&mut |reply| print(&mut self.output, reply))
        };
        catch_unwind(AssertUnwindSafe(check))
            .unwrap_or_else(|_| Err(Error::Invalid("sb crashed; please report it".into())))
    }

    fn rule_on(&self, fault: &str, paths: &Paths) -> Ruling {
        let call = &self.call;
        if !call.point.can_hold() {
            return Ruling::GoOn;
        }
        let here = std::env::current_dir().ok().map(|folder| folder.display().to_string());
        let group = Group {
            agent: Some(self.source.name().into()),
            model: None,
            project: call.info.cwd.clone().or(here),
        };
        let tool = if let Point::Tool(tool) = &call.point { Some(tool) } else { None };
        let step = Step {
            session_id: Some(call.session_id.as_str()).filter(|id| !id.is_empty()),
            group,
            call: tool,
        };
        unchecked::rule_on(&step, fault, paths, &self.environment)
    }

    fn answer_unchecked(&mut self, fault: &str, ruling: Ruling, paths: Option<&Paths>) {
        let fault = escape(fault);
        if let Some(paths) = paths {
            crate::os::logging::start(&paths.log_dir());
        }
        tracing::error!("hook: {fault}");
        let _ = writeln!(std::io::stderr(), "sb: {fault}");
        let reply = match ruling {
            Ruling::GoOn => self
                .hooks
                .warning(&format!("sb could not check this step, and let it go on: {fault}")),
            Ruling::Refuse(why) => {
                Some(self.hooks.reply(&self.call, Reply::Refuse(&format!("sb: {}", escape(&why)))))
            }
            Ruling::Stopped(why) | Ruling::Unsure(why) => {
                let why = format!("sb: {}", escape(&why));
                if !matches!(self.call.point, Point::Prompt) {
                    self.hooks.interrupt(&self.call, &self.environment);
                }
                Some(self.hooks.reply(&self.call, Reply::Stop(&why)))
            }
        };
        if let Some(reply) = reply {
            let _ = print(&mut self.output, &reply);
        }
    }
}
