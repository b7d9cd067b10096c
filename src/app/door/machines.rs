//! This machine and the others as one: a door to each, which of them has a session, and one answer from all.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::merge::{Merge, Parts};
use super::{
    Call, CatchUp, Command, Door, FindSession, GetRequest, GetVersion, Index, Listener, Query,
};
use crate::app::context::Setup;
use crate::app::inspect::Filter;
use crate::app::remote::link::{Link, Reach};
use crate::app::remote::{self, LOCAL, Remote};
use crate::error::{Error, Result};

/// Nobody types an id this long, so the start of one is not another machine's whole id.
const MACHINE_MADE_ID: usize = 16;

pub struct Machines {
    pub setup: Setup,
    via: &'static str,
    pub links: Vec<Arc<Link>>,
}

/// A machine that an answer leaves out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Missing {
    pub host: String,
    pub reason: String,
}

/// How a question to every machine is put.
#[derive(Clone, Copy)]
pub struct Gathering<'a> {
    /// Only this host is asked, which may be `local`.
    pub only: Option<&'a str>,
    /// What each other machine does first.
    pub catch_up: Option<CatchUp>,
    /// One that takes longer is left out.
    pub patience: Duration,
    pub listener: Listener<'a>,
}

/// What a person has typed.
#[derive(Clone, Copy, PartialEq)]
pub enum Named {
    Session,
    Request,
    /// A session that need not have started, so only `host:id` leads elsewhere.
    SessionToCome,
}

#[derive(Serialize, Deserialize)]
pub struct RemoteStatus {
    #[serde(flatten)]
    pub remote: Remote,
    pub status: Reach,
    pub reason: Option<String>,
}

impl Drop for Machines {
    fn drop(&mut self) {
        self.close();
    }
}

impl Machines {
    /// Nothing is connected yet.
    pub fn new(setup: Setup, via: &'static str) -> Result<Self> {
        let links = remote::load(&setup.paths)?
            .into_iter()
            .map(|it| Link::new(it, setup.fixed_now))
            .collect();
        Ok(Self { setup, via, links })
    }

    pub fn close(&self) {
        for link in &self.links {
            link.close();
        }
    }

    fn link(&self, host: &str) -> Option<&Arc<Link>> {
        self.links.iter().find(|link| link.remote.name.eq_ignore_ascii_case(host))
    }

    /// None and `local` are this machine.
    pub fn door(&self, host: Option<&str>) -> Result<Door> {
        let link = host
            .filter(|host| !host.eq_ignore_ascii_case(LOCAL))
            .map(|host| self.link(host).ok_or_else(|| unknown(host)));
        Ok(Door { link: link.transpose()?.cloned(), ..Door::new(self.setup.clone(), self.via) })
    }

    /// Has `work` done at each of these links at once, and yields each outcome as it comes.
    fn at_each<T: Send + 'static>(
        &self,
        links: &[&Arc<Link>],
        work: impl Fn(&Door) -> Result<T> + Clone + Send + 'static,
    ) -> mpsc::Receiver<(String, Result<T>)> {
        let (sender, outcomes) = mpsc::channel();
        for link in links {
            let door =
                Door { link: Some(Arc::clone(link)), ..Door::new(self.setup.clone(), self.via) };
            let sender = sender.clone();
            let work = work.clone();
            let host = link.remote.name.clone();
            std::thread::spawn(move || sender.send((host, work(&door))));
        }
        outcomes
    }

    /// Asks the others while `own` answers for this machine.
    pub fn gather<Q: Merge>(
        &self,
        query: &Q,
        how: Gathering<'_>,
        own: impl FnOnce(Q) -> Result<Q::Answer>,
    ) -> Result<(Q::Answer, Vec<Missing>)> {
        let is_asked = |host: &str| {
            how.only.is_none_or(|only| only.eq_ignore_ascii_case(host)) && query.takes_host(host)
        };
        let named = query.named_hosts().iter().map(String::as_str).chain(how.only);
        for host in named {
            self.door(Some(host))?;
        }
        let links: Vec<_> = self.links.iter().filter(|link| is_asked(&link.remote.name)).collect();
        let is_over = Arc::new(AtomicBool::new(false));
        let sent = query.for_another_machine();
        let catch_up = how.catch_up;
        let has_given_up = Arc::clone(&is_over);
        let outcomes = self.at_each(&links, move |door| {
            let listener = Listener {
                is_waiting: &|| !has_given_up.load(Ordering::Relaxed),
                ..Listener::default()
            };
            catch_up.iter().try_for_each(|level| door.run_with(*level, listener))?;
            if Q::NEEDS_INDEX {
                door.run_with(Index, listener)?;
            }
            door.ask_with(sent.clone(), listener)
        });
        let started = Instant::now();
        let mut missing = Vec::new();
        let mut parts = Vec::from_iter(
            is_asked(LOCAL).then(|| own(query.clone())).transpose()?.map(|it| (None, it)),
        );
        loop {
            match outcomes.recv_timeout(Duration::from_millis(10)) {
                Ok((host, Ok(answer))) => parts.push((Some(host), answer)),
                Ok((host, Err(fault))) => missing.push(Missing { host, reason: fault.to_string() }),
                Err(mpsc::RecvTimeoutError::Disconnected) => break,
                Err(_) => is_over.store(
                    started.elapsed() > how.patience || !(how.listener.is_waiting)(),
                    Ordering::Relaxed,
                ),
            }
        }
        parts.sort_by(|a, b| a.0.cmp(&b.0));
        let keep_waiting = || started.elapsed() <= how.patience && (how.listener.is_waiting)();
        self.count_shared_logs_once(query, &mut parts, &mut missing, &keep_waiting)?;
        missing.sort_by(|a, b| a.host.cmp(&b.host));
        match (&parts[..], missing.first()) {
            ([], Some(first)) => Err(Error::Remote(first.reason.clone())),
            _ => Ok((query.merge(parts), missing)),
        }
    }

    /// A container may mount this machine's logs. A machine with sessions that an earlier one has is asked again without them.
    fn count_shared_logs_once<Q: Merge>(
        &self,
        query: &Q,
        parts: &mut Parts<Q::Answer>,
        missing: &mut Vec<Missing>,
        is_waiting: &dyn Fn() -> bool,
    ) -> Result<()> {
        let mut narrowed = query.for_another_machine();
        if parts.len() < 2 || narrowed.spending_filter().is_none() {
            return Ok(());
        }
        let listener = Listener { is_waiting, ..Listener::default() };
        let mut counted = BTreeSet::new();
        for (host, mut answer) in std::mem::take(parts) {
            let door = self.door(host.as_deref())?;
            // An older `sb` does not know the question, and its answer stands.
            let own = door.ask_with(GetFingerprints, listener).unwrap_or_default();
            if let Some(filter) = narrowed.spending_filter()
                && !own.is_disjoint(&counted)
            {
                filter.counted_elsewhere = &own & &counted;
                match door.ask_with(narrowed.clone(), listener) {
                    Ok(rest) => answer = rest,
                    Err(fault) => {
                        missing.push(Missing {
                            host: host.unwrap_or_default(),
                            reason: fault.to_string(),
                        });
                        continue;
                    }
                }
            }
            counted.extend(own);
            parts.push((host, answer));
        }
        Ok(())
    }

    /// Carries a command out on every other machine, once that has caught up. Returns each one's answer, and
    /// those that gave none.
    pub fn run_on_others<C>(
        &self,
        command: &C,
        catch_up: CatchUp,
    ) -> (Vec<(String, C::Answer)>, Vec<Missing>)
    where
        C: Command<Answer: Send + 'static> + Clone + Send + 'static,
    {
        let command = command.clone();
        let work = move |door: &Door| door.run(catch_up).and_then(|()| door.run(command.clone()));
        let mut outcomes = Vec::from_iter(self.at_each(&Vec::from_iter(&self.links), work));
        outcomes.sort_by(|a, b| a.0.cmp(&b.0));
        let mut answers = Vec::new();
        let mut missing = Vec::new();
        for (host, outcome) in outcomes {
            match outcome {
                Ok(answer) => answers.push((host, answer)),
                Err(fault) => missing.push(Missing { host, reason: fault.to_string() }),
            }
        }
        (answers, missing)
    }

    /// The host in `box:nightly`, which is then left as `nightly`. This machine is `local`.
    pub fn take_host(&self, typed: &mut String) -> Option<String> {
        if self.links.is_empty() {
            return None;
        }
        let (host, own) = typed.split_once(':')?;
        let host =
            if host == LOCAL { LOCAL.to_owned() } else { self.link(host)?.remote.name.clone() };
        *typed = own.to_owned();
        Some(host)
    }

    /// The other machine that has what was typed, and those that could not be asked. This one's comes first.
    pub fn locate(
        &self,
        own: &Door,
        typed: &mut String,
        named: Named,
        catch_up: CatchUp,
    ) -> Result<(Option<String>, Vec<Missing>)> {
        let find = move |door: &Door, typed: String| match named {
            Named::Request => door.ask(GetRequest(typed)).map(|it| it.request.request_id),
            _ => door.ask(FindSession(typed)).map(|it| it.session_id),
        };
        let here = find(own, typed.clone());
        if here.as_ref().is_ok_and(|id| id == typed) {
            return Ok((None, Vec::new()));
        }
        if let Some(host) = self.take_host(typed) {
            return Ok((Some(host), Vec::new()));
        }
        let is_here = match &here {
            Ok(id) => id.len() >= MACHINE_MADE_ID || !id.starts_with(typed.as_str()),
            Err(fault) => !matches!(fault, Error::NotFound(_)),
        };
        if is_here || named == Named::SessionToCome {
            return Ok((None, Vec::new()));
        }
        let sent = typed.clone();
        let mut found = Vec::new();
        let mut missing = Vec::new();
        let ask = move |door: &Door| door.run(catch_up).and_then(|()| find(door, sent.clone()));
        for (host, outcome) in self.at_each(&Vec::from_iter(&self.links), ask) {
            match outcome {
                Ok(id) => found.push((host, id)),
                Err(Error::NotFound(_)) => {}
                Err(fault) => missing.push(Missing { host, reason: fault.to_string() }),
            }
        }
        if here.is_ok() || found.iter().any(|(_, id)| id == typed) {
            found.retain(|(_, id)| id == typed);
        }
        found.sort();
        if found.len() > 1 {
            let each =
                Vec::from_iter(found.iter().map(|(host, id)| format!("{host}:{id}"))).join(", ");
            return Err(Error::Invalid(format!(
                "`{typed}` is on several machines; name one of {each}"
            )));
        }
        Ok((found.pop().map(|(host, _)| host), missing))
    }

    /// Tries each, or only one.
    pub fn statuses(&self, only: Option<&str>) -> Vec<RemoteStatus> {
        let links: Vec<_> =
            self.links.iter().filter(|it| only.is_none_or(|name| it.remote.name == name)).collect();
        let outcomes = Vec::from_iter(self.at_each(&links, |door| door.ask(GetVersion::Events)));
        let status = |link: &&Arc<Link>| {
            let fault = outcomes
                .iter()
                .find(|(host, _)| *host == link.remote.name)
                .and_then(|(_, it)| it.as_ref().err());
            RemoteStatus {
                remote: link.remote.clone(),
                status: link.reach().0,
                reason: fault.map(Error::to_string),
            }
        };
        links.iter().map(status).collect()
    }
}

fn unknown(host: &str) -> Error {
    Error::NotFound(format!(
        "no machine is called `{}`; `sb remote list` shows them",
        crate::model::text::head(host, 40)
    ))
}

/// Of every session that has spent anything. See [`Filter::fingerprint`].
#[derive(Serialize, Deserialize)]
pub struct GetFingerprints;

impl Query for GetFingerprints {
    type Answer = BTreeSet<u64>;

    fn answer(self, call: &Call<'_>) -> Result<BTreeSet<u64>> {
        Ok(call.context()?.store.accounts()?.iter().filter_map(Filter::fingerprint).collect())
    }
}

#[derive(Serialize, Deserialize)]
pub struct AddRemote(pub Remote);

impl Command for AddRemote {
    type Answer = ();
    /// Its command is run by every later `sb`, the operator's too.
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &["remote add"];

    fn carry_out(self, call: &Call<'_>) -> Result<()> {
        self.0.check()?;
        let paths = &call.setup().paths;
        let name = &self.0.name;
        let mut remotes = remote::load(paths)?;
        // Under two names, one machine would count twice.
        match remotes.iter().find(|it| it.name.eq_ignore_ascii_case(name) || it.way == self.0.way) {
            Some(known) if *known == self.0 => return Ok(()),
            Some(Remote { name, .. }) => {
                return Err(Error::Invalid(format!(
                    "that is `{name}` already; `sb remote remove {name}` takes it away"
                )));
            }
            None => remotes.push(self.0),
        }
        remote::save(paths, &remotes)
    }
}

#[derive(Serialize, Deserialize)]
pub struct RemoveRemote(pub String);

impl Command for RemoveRemote {
    type Answer = ();
    const LOOSENS_CONTROL_AS: &'static [&'static str] = &[];

    fn carry_out(self, call: &Call<'_>) -> Result<()> {
        let mut remotes = remote::load(&call.setup().paths)?;
        remotes.remove(
            remotes
                .iter()
                .position(|it| it.name.eq_ignore_ascii_case(&self.0))
                .ok_or_else(|| unknown(&self.0))?,
        );
        remote::save(&call.setup().paths, &remotes)
    }
}
