//! Which sessions are meant: by words, and exactly by agent, state, project, branch and date.

use std::collections::{BTreeSet, HashSet};

use serde::{Deserialize, Serialize};

use crate::app::context::Context;
use crate::config::{Calendar, End};
use crate::error::{Error, Result};
use crate::model::event::{Status, Timestamp, stable_hash};
use crate::model::health::{Need, Snapshot, Standing};
use crate::model::text::paths::{below, file_name};
use crate::model::text::{head, suggestion};
use crate::model::verify::outcome::VerificationStatus;
use crate::store::{Account, ListedSession};

/// A session must fit every part that is given, and within a part any one value.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Filter {
    /// Each must be somewhere in its title, project, branch, id, agent or model.
    pub words: Vec<String>,
    pub agents: Vec<String>,
    pub states: Vec<Is>,
    /// The name of a project, or the whole path of a folder.
    pub projects: Vec<String>,
    pub branches: Vec<String>,
    /// The machines to ask. Whoever asks them goes by this, and each of them ignores it.
    #[serde(skip)]
    pub hosts: Vec<String>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    /// The spending of these sessions is in another machine's answer already.
    #[serde(default)]
    pub counted_elsewhere: BTreeSet<u64>,
}

/// A word for how a session stands: as it is on screen, or as `status` or `needs` is in JSON.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Is {
    State(Standing),
    Status(Status),
    Needs(Need),
    Verdict(VerificationStatus),
    /// For a person, in any way.
    Waiting,
}

impl Is {
    pub fn read(typed: &str) -> Result<Self, String> {
        let word = typed.trim().to_lowercase().replace('-', "_");
        // A word that is a status too keeps the meaning that it has in JSON.
        let known = Status::from_word(&word).map(Self::Status);
        let known = known
            .or(Standing::from_word(&word).map(Self::State))
            .or(Need::from_word(&word).map(Self::Needs))
            .or(VerificationStatus::from_word(&word).map(Self::Verdict));
        known.or((word == "waiting").then_some(Self::Waiting)).ok_or_else(|| {
            let hint = suggestion(&word, Standing::ALL.iter().map(|it| it.as_str()));
            format!(
                "`{}` is not a state; they are waiting, {}, and the verdicts verified, weakened, failing, stale and unverified{hint}",
                head(typed, 40),
                Standing::choices()
            )
        })
    }
}

/// All that [`Is`] looks at.
#[derive(Clone, Copy)]
pub struct FilteredFacts(Standing, Status, Option<Need>, VerificationStatus);

impl From<&Snapshot> for FilteredFacts {
    fn from(health: &Snapshot) -> Self {
        Self(health.state, health.status, health.needs, health.verification.status)
    }
}

pub fn project_of(context: &Context, cwd: Option<&str>) -> Result<Option<String>> {
    cwd.map(|folder| Ok(context.store.site(folder)?.project)).transpose()
}

impl Filter {
    /// The same on each machine that reads this session's log. None if another session could have its id.
    pub fn fingerprint(account: &Account) -> Option<u64> {
        const RANDOM_ID_LENGTH: usize = 16;
        let source = crate::sources::named(account.agent.as_deref()?)?;
        let parent = account.parent_id.as_deref().unwrap_or_default();
        if account.session_id.len() >= RANDOM_ID_LENGTH {
            Some(stable_hash(&[source.name(), &account.session_id]))
        } else if parent.len() >= RANDOM_ID_LENGTH {
            Some(stable_hash(&[source.name(), parent, &account.session_id]))
        } else {
            None
        }
    }

    pub(super) fn takes_account(&self, account: &Account) -> bool {
        self.counted_elsewhere.is_empty()
            || Self::fingerprint(account).is_none_or(|it| !self.counted_elsewhere.contains(&it))
    }

    /// Reads words among which may be `agent:`, `is:`, `project:`, `branch:`, `host:`, `since:` and `until:`.
    pub fn read(typed: &str, now: Timestamp) -> Result<Self> {
        let mut filter = Self::default();
        for word in typed.split_whitespace() {
            let (key, value) = word.split_once(':').unwrap_or_default();
            match key.to_lowercase().as_str() {
                // It is still being typed.
                "agent" | "is" | "project" | "branch" | "host" | "since" | "until"
                    if value.is_empty() => {}
                "agent" => filter.agents.push(value.into()),
                "is" => filter.states.push(Is::read(value).map_err(Error::Invalid)?),
                "project" => filter.projects.push(value.into()),
                "branch" => filter.branches.push(value.into()),
                "host" => filter.hosts.push(value.into()),
                "since" => filter.since = Some(Calendar::Local.read(value, End::Since, now)?),
                "until" => filter.until = Some(Calendar::Local.read(value, End::Until, now)?),
                _ => filter.words.push(word.into()),
            }
        }
        Ok(filter)
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn takes_stance(
        &self,
        FilteredFacts(state, status, needs, verdict): FilteredFacts,
    ) -> bool {
        any_or_none(&self.states, |is| match *is {
            Is::State(wanted) => wanted == state,
            Is::Status(wanted) => wanted == status,
            Is::Needs(wanted) => Some(wanted) == needs,
            Is::Verdict(wanted) => wanted == verdict,
            Is::Waiting => needs.is_some(),
        })
    }

    pub fn takes_agent(&self, agent: Option<&str>) -> bool {
        any_or_none(&self.agents, |wanted| {
            agent.is_some_and(|agent| agent.eq_ignore_ascii_case(wanted))
        })
    }

    pub fn takes_folder(&self, cwd: Option<&str>, project: Option<&str>) -> bool {
        any_or_none(&self.projects, |wanted| match wanted.starts_with('/') {
            true => {
                [cwd, project].into_iter().flatten().any(|folder| below(wanted, folder).is_some())
            }
            false => project
                .is_some_and(|project| file_name(project).to_lowercase() == wanted.to_lowercase()),
        })
    }

    pub fn takes_branch(&self, branch: Option<&str>) -> bool {
        any_or_none(&self.branches, |wanted| branch == Some(wanted))
    }

    /// The top-level sessions in all history that fit all but the states, the latest active first.
    pub fn listings(&self, context: &Context) -> Result<Vec<ListedSession>> {
        // A command under `sb run` goes by the agent that it started too.
        let mut runs = HashSet::new();
        if !self.agents.is_empty() {
            let children = context.store.agents_of_children()?.into_iter();
            runs.extend(
                children
                    .filter(|(_, agent)| self.takes_agent(Some(agent)))
                    .map(|(parent, _)| parent),
            );
        }
        let words: Vec<_> = self.words.iter().map(|word| word.to_lowercase()).collect();
        let mut fitting = Vec::new();
        for it in context.store.listings()? {
            let is_in_time = self.since.is_none_or(|since| it.active_at >= since)
                && self.until.is_none_or(|end| it.active_at < end);
            let is_by_agent = self.takes_agent(it.agent.as_deref()) || runs.contains(&it.key);
            if !is_in_time || !is_by_agent || !self.takes_branch(it.branch.as_deref()) {
                continue;
            }
            let needs_project = !self.projects.is_empty() || !words.is_empty();
            let project =
                if needs_project { project_of(context, it.cwd.as_deref())? } else { None };
            if self.takes_folder(it.cwd.as_deref(), project.as_deref())
                && has_words(&it, project.as_deref(), &words)
            {
                fitting.push(it);
            }
        }
        Ok(fitting)
    }
}

fn any_or_none<T>(wanted: &[T], fits: impl Fn(&T) -> bool) -> bool {
    wanted.is_empty() || wanted.iter().any(fits)
}

fn has_words(it: &ListedSession, project: Option<&str>, words: &[String]) -> bool {
    if words.is_empty() {
        return true;
    }
    let parts = [&it.title, &it.branch, &it.agent, &it.model].map(Option::as_deref);
    let parts: Vec<_> =
        parts.into_iter().chain([project.map(file_name), Some(&it.id)]).flatten().collect();
    let text = parts.join(" ").to_lowercase();
    words.iter().all(|word| text.contains(word))
}
