//! What every use case is handed: the store, the settings, the prices and the time.

#[cfg(test)]
use std::cell::Cell;
use std::cell::{OnceCell, RefCell};
use std::thread::JoinHandle;
use std::time::SystemTime;

use super::caches::Caches;
use crate::config::{Calendar, Config, Paths};
use crate::error::Result;
use crate::model::event::{Envelope, Timestamp};
use crate::model::health::Family;
use crate::model::policy::{Cap, Policy, Setting, SharedSpend};
use crate::model::pricing::Prices;
use crate::os::system::{Environment, read_text};
use crate::store::{Content, Lock, LockName, Scope, SessionKey, Store};

#[cfg(test)]
thread_local! {
    /// The time that a test has set. Unlike `fixed_now`, it lets policies be enforced.
    pub static TEST_CLOCK: Cell<Option<Timestamp>> = const { Cell::new(None) };
}

/// All that is needed to open a [`Context`], which each thread does for itself.
#[derive(Clone, Debug)]
pub struct Setup {
    pub paths: Paths,
    pub config: Config,
    pub environment: Environment,
    /// Evaluate as of this time, and enforce nothing.
    pub fixed_now: Option<Timestamp>,
}

impl Setup {
    pub fn load(paths: Paths, environment: Environment) -> Result<Self> {
        Ok(Self { config: Config::load(&paths)?, paths, environment, fixed_now: None })
    }

    pub fn now(&self) -> Timestamp {
        #[cfg(test)]
        if let Some(now) = TEST_CLOCK.get() {
            return now;
        }
        self.fixed_now.unwrap_or_else(|| SystemTime::now().into())
    }

    pub fn open(&self) -> Result<Context> {
        let prices = Prices::new(&self.config.prices)
            .with_update(read_text(&self.paths.prices_file()).ok().flatten());
        let store = Store::open(&self.paths, prices, self.environment.home.clone())?;
        Ok(Context {
            setup: self.clone(),
            store,
            content: OnceCell::new(),
            background_tasks: RefCell::default(),
            caches: Caches::default(),
        })
    }
}

pub struct Context {
    pub setup: Setup,
    pub(in crate::app) store: Store,
    content: OnceCell<Content>,
    background_tasks: RefCell<Vec<JoinHandle<()>>>,
    pub(super) caches: Caches,
}

impl Drop for Context {
    fn drop(&mut self) {
        self.wait_for_background_tasks();
    }
}

impl Context {
    pub fn now(&self) -> Timestamp {
        self.setup.now()
    }

    /// The lock that elects one process for a job, unless another has it.
    pub fn elect(&self, job: LockName) -> Result<Option<Lock>> {
        if matches!(job, LockName::Daemon) {
            self.store.claim(job)
        } else {
            self.store.try_own(job)
        }
    }

    pub fn has_daemon(&self) -> Result<bool> {
        self.store.is_locked(LockName::Daemon)
    }

    /// Fails once the store has been deleted or replaced.
    pub fn check_in_place(&self) -> Result<()> {
        self.store.check_in_place()
    }

    pub fn millis_since_active(&self, session: SessionKey) -> Result<u64> {
        Ok(self.now().millis_since(self.store.session_by_key(session)?.active_at))
    }

    #[cfg(test)]
    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn may_enforce(&self) -> bool {
        self.setup.fixed_now.is_none()
    }

    /// The policy in force for a top-level session.
    pub fn policy(&self, family: &Family) -> Result<Policy> {
        self.with_today(self.store.policy(family)?)
    }

    /// Adds what its limits across sessions go by: the plans' allowances, all sessions' spending, and what
    /// approvals have raised the caps to.
    pub fn with_today(&self, mut policy: Policy) -> Result<Policy> {
        if policy.limit(Setting::MaxQuotaPct).is_some() {
            policy.quotas = self.store.quotas()?;
        }
        for cap in Cap::ALL.iter().copied() {
            if policy.limit(cap.setting()).is_some() {
                let since = Calendar::Local.start_of(cap, self.now());
                let cost_usd = self.store.spent_between(since, self.now())?.cost_for_limits().usd();
                policy = self.with_raised(policy, cap)?;
                policy.set_shared_spend(cap, SharedSpend { since, cost_usd });
            }
        }
        Ok(policy)
    }

    /// Under what approvals have made of a cap in its present period.
    pub fn with_raised(&self, policy: Policy, cap: Cap) -> Result<Policy> {
        let period = self.period_of(cap);
        let raised = policy.clone().under(&self.store.layer(&period)?, period.source());
        // The approval may have been about another project's lower cap.
        let limits = raised.limit(cap.setting()).zip(policy.limit(cap.setting()));
        let is_lower = limits.is_some_and(|(raised, own)| raised < own);
        Ok(if is_lower { policy } else { raised })
    }

    /// When the local day began.
    pub fn midnight(&self) -> Timestamp {
        Calendar::Local.midnight(self.now())
    }

    pub fn period_of(&self, cap: Cap) -> Scope {
        Scope::Period(cap, cap.first_day(Calendar::Local.day_of(self.now())).to_string())
    }

    pub fn stores_bodies(&self) -> bool {
        self.setup.config.store_bodies != Some(false)
    }

    pub fn is_switched_off(&self) -> bool {
        crate::store::markers::is_switched_off(&self.setup.paths)
    }

    /// Runs `task` beside the caller. A short-lived process waits for it only as it ends.
    pub fn finish_later(&self, task: impl FnOnce() + Send + 'static) {
        let mut background_tasks = self.background_tasks.borrow_mut();
        background_tasks.retain(|task| !task.is_finished());
        background_tasks.extend(std::thread::Builder::new().spawn(task));
    }

    pub fn wait_for_background_tasks(&self) {
        for task in self.background_tasks.take() {
            let _ = task.join();
        }
    }

    /// Puts back the whole of each long field, where `content.db` has it yet.
    pub fn restore(&self, envelopes: &mut [Envelope]) -> Result<()> {
        for envelope in
            envelopes.iter_mut().filter(|envelope| !envelope.event.digest.bodies.is_empty())
        {
            let content = self.content()?;
            envelope.event.restore(|hash| content.body(hash).ok().flatten());
        }
        Ok(())
    }

    /// Opened on first use, since most commands and hook calls never need it.
    pub fn content(&self) -> Result<&Content> {
        if let Some(content) = self.content.get() {
            return Ok(content);
        }
        let opened = Content::open(&self.setup.paths)?;
        Ok(self.content.get_or_init(|| opened))
    }
}
