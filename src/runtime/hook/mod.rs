//! `sb hook`: one short process for each call of an agent's hook. It prints nothing unless it has
//! something to say, and always exits 0, because agents give their own meanings to exit codes.

pub mod background;
mod input;

use std::cell::RefCell;
use std::io::{Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use serde_json::Value;

use crate::app::context::Setup;
use crate::app::control::unchecked::{self, UncheckedStep, patience_with_lock};
use crate::app::control::visit::Visit;
use crate::app::install::sandbox_obstacle;
use crate::config::Paths;
use crate::error::{Error, Result};
use crate::model::health::gate::Fallback;
use crate::model::policy::Group;
use crate::model::text::{escape, escape_json};
use crate::os::system::Environment;
use crate::sources::Source;
use crate::sources::hooks::{HookCall, Hooks, Point, Reply};

/// Answers the call on `input`. The process must exit afterwards, since the store may be left open.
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
    let hook = Hook { source, hooks, call, environment, started, output: RefCell::new(output) };
    match (paths, fault) {
        (Ok(paths), None) => hook.answer(&paths),
        (Ok(paths), Some(cause)) => {
            let fault = format!("cannot read the hook's input: {cause}");
            let fallback = hook.fallback(&fault, &paths);
            hook.answer_unchecked(&fault, fallback, Some(&paths));
        }
        (Err(fault), _) => hook.answer_unchecked(&fault.to_string(), Fallback::GoOn, None),
    }
}

struct Hook<W> {
    source: &'static dyn Source,
    hooks: &'static dyn Hooks,
    call: HookCall,
    environment: Environment,
    started: Instant,
    output: RefCell<W>,
}

fn print(output: &mut impl Write, reply: &Value) -> std::io::Result<()> {
    writeln!(output, "{}", escape_json(&reply.to_string()))?;
    output.flush()
}

impl<W: Write> Hook<W> {
    fn answer(&self, paths: &Paths) {
        let patience =
            patience_with_lock().min(self.hooks.timeout(&self.call, &self.environment) / 2);
        let outcome = unchecked::try_to_check(
            self.started + patience,
            || self.check(paths),
            |fault| self.fallback(&fault.to_string(), paths),
        );
        if let Err((fault, fallback)) = outcome {
            self.answer_unchecked(&fault.to_string(), fallback, Some(paths));
        }
    }

    fn check(&self, paths: &Paths) -> Result<()> {
        let check = || {
            let setup = Setup::load(paths.clone(), self.environment.clone())?;
            let visit = Visit::new(&setup, self.source, self.hooks, &self.call, self.started)?;
            visit.answer(&mut |reply| print(&mut *self.output.borrow_mut(), reply))?;
            visit.leave();
            Ok(())
        };
        let outcome = catch_unwind(AssertUnwindSafe(check))
            .unwrap_or_else(|_| Err(Error::Invalid("sb crashed; please report it".into())));
        // An agent's sandbox is the likelier cause of a fault that lasts.
        outcome.map_err(|fault| match sandbox_obstacle(self.hooks, paths, &self.environment) {
            Some(obstacle) if !fault.may_pass() => Error::Store(obstacle),
            _ => fault,
        })
    }

    fn fallback(&self, fault: &str, paths: &Paths) -> Fallback {
        let call = &self.call;
        if !call.point.can_hold() {
            return Fallback::GoOn;
        }
        let here = std::env::current_dir().ok().map(|folder| folder.display().to_string());
        let group = Group {
            agent: Some(self.source.name().into()),
            model: None,
            project: call.info.cwd.clone().or(here),
        };
        let tool = if let Point::Tool(tool) = &call.point { Some(tool) } else { None };
        let step = UncheckedStep {
            session_id: Some(call.session_id.as_str()).filter(|id| !id.is_empty()),
            group,
            call: tool,
        };
        unchecked::remains(&step, paths, &self.environment).fallback(fault)
    }

    fn answer_unchecked(&self, fault: &str, fallback: Fallback, paths: Option<&Paths>) {
        let fault = escape(fault);
        if let Some(paths) = paths {
            crate::os::logging::start(&paths.log_dir());
        }
        tracing::error!("hook: {fault}");
        let _ = writeln!(std::io::stderr(), "sb: {fault}");
        let reply = match fallback {
            Fallback::GoOn => self
                .hooks
                .warning(&format!("sb could not check this step, and let it go on: {fault}")),
            Fallback::Refuse(why) => {
                Some(self.hooks.reply(&self.call, Reply::Refuse(&format!("sb: {}", escape(&why)))))
            }
            Fallback::Stopped(why) | Fallback::Unsure(why) => {
                let why = format!("sb: {}", escape(&why));
                if !matches!(self.call.point, Point::Prompt) {
                    self.hooks.interrupt(&self.call, &self.environment);
                }
                Some(self.hooks.reply(&self.call, Reply::Stop(&why)))
            }
        };
        if let Some(reply) = reply {
            let _ = print(&mut *self.output.borrow_mut(), &reply);
        }
    }
}
