//! Makes the session of an agent CLI under `sb run` part of the run's, even with no hooks.

use std::collections::HashMap;
use std::path::Path;

use crate::app::context::Context;
use crate::app::ingest::{self, Recorder};
use crate::error::Result;
use crate::model::event::payload::SessionInfo;
use crate::model::event::{Event, Kind, Origin, Timestamp};
use crate::model::health::State;
use crate::os::process::{self, Running};
use crate::sources::{self, Entry};
use crate::store::{SessionRow, Write};

pub struct Adoption {
    since: Timestamp,
    /// The agents seen among the processes, each with their pids.
    agents: HashMap<&'static str, Vec<u64>>,
}

impl Adoption {
    pub fn new(since: Timestamp) -> Self {
        Self { since, agents: HashMap::new() }
    }

    pub fn has_agent(&self) -> bool {
        !self.agents.is_empty()
    }

    pub fn notice(&mut self, processes: &[Running]) {
        for process in processes {
            let words = process.words();
            let name = process::program_name(&words);
            let source =
                sources::AGENTS.iter().find(|it| it.hooks().is_some() && it.is_program(name));
            let Some(pids) = source.map(|source| self.agents.entry(source.name()).or_default())
            else {
                continue;
            };
            if !pids.contains(&process.id.pid.into()) {
                pids.push(process.id.pid.into());
            }
        }
    }

    /// A session that names its process is ours if that process is. Of those that name none, we
    /// take the first that such an agent began in our folder since we started.
    pub fn adopt(&self, context: &Context, run: &SessionRow) -> Result<()> {
        if !self.has_agent() {
            return Ok(());
        }
        let store = &context.store;
        let family = store.family(run)?;
        let mut taken: Vec<_> = family
            .children
            .iter()
            .filter(|it| it.state.last_active_at() >= self.since)
            .map(|it| it.state.about.agent.clone())
            .collect();
        let mut candidates = store
            .live_sessions(Some(self.since))?
            .iter()
            .map(|row| store.state(row))
            .collect::<Result<Vec<_>>>()?;
        candidates.sort_by_key(|state| state.started_at);
        for state in candidates.iter().filter(|state| state.id != run.id && state.life.is_logged) {
            let Some(pids) = state.about.agent.as_deref().and_then(|agent| self.agents.get(agent))
            else {
                continue;
            };
            let is_ours = match state.life.sighting.as_ref().and_then(|seen| seen.pid) {
                Some(pid) => pids.contains(&pid),
                None => {
                    !taken.contains(&state.about.agent) && self.began_here(state, &family.state)
                }
            };
            if is_ours {
                taken.push(state.about.agent.clone());
                link(context, &state.id, &run.id)?;
            }
        }
        Ok(())
    }

    fn began_here(&self, state: &State, run: &State) -> bool {
        let folders = state.about.cwd.as_ref().zip(run.about.cwd.as_ref());
        state.started_at >= Some(self.since)
            && folders.is_some_and(|(its, ours)| Path::new(its).starts_with(ours))
    }

    /// Reads the agent's last lines.
    pub fn finish(&self, context: &Context, run: &SessionRow) -> Result<()> {
        if self.has_agent() || context.store.family(run)?.agents().next().is_some() {
            ingest::catch_up(context, &ingest::Survey::take(&context.setup), &|_, _, _| true)?;
        }
        self.adopt(context, run)
    }
}

fn link(context: &Context, child: &str, run: &str) -> Result<()> {
    let info = SessionInfo { parent_session_id: Some(run.to_owned()), ..SessionInfo::default() };
    context.store.write(Write::Prompt, || {
        let mut recorder = Recorder::new(context);
        recorder
            .record(Entry::new(Event::of(child, Kind::Session(Box::new(info))), Origin::Probe))?;
        recorder.finish()?;
        Ok(())
    })
}
