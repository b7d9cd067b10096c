//! Folds events into outlines, inside one transaction, and keeps none of the events.
//!
//! With no events there is nothing to fold again. So a session that proves to have counted another's
//! events starts afresh under a new key, which voids all that it held, and its logs are read again.

use std::collections::BTreeSet;
use std::collections::hash_map::Entry as Slot;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashMapExt};
use serde::{Deserialize, Serialize};

use super::chunk::Chunk;
use super::recorder::name_under;
use crate::app::context::Context;
use crate::error::Result;
use crate::model::event::{Envelope, Identity, Quota, Timestamp};
use crate::model::health::State;
use crate::sources::{Entry, Record};
use crate::store::{Account, Outline, Outlines, UsageBuffer, Write};

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Claim {
    session: i64,
    strength: i64,
}

/// The claims to one scope's identities, by hash.
type Claims = HashMap<i64, Claim>;

#[derive(Serialize, Deserialize)]
struct Fold {
    state: State,
    parent: Option<String>,
    logs: Vec<OsString>,
}

struct Session {
    fold: Fold,
    ledger: UsageBuffer,
}

pub struct Outliner<'a> {
    context: &'a Context,
    outlines: &'a Outlines,
    now: Timestamp,
    last_key: i64,
    keys: HashMap<String, i64>,
    sessions: HashMap<i64, Session>,
    claims: HashMap<i64, Claims>,
    /// Those that have lost an event to a stronger claim.
    copiers: BTreeSet<i64>,
    /// The latest reading of each allowance.
    quotas: Vec<Quota>,
}

impl<'a> Outliner<'a> {
    /// To be used inside `Outlines::write`, and finished before that ends.
    pub fn new(context: &'a Context, outlines: &'a Outlines) -> Result<Self> {
        Ok(Self {
            context,
            outlines,
            now: context.now(),
            last_key: outlines.last_key()?,
            keys: HashMap::new(),
            sessions: HashMap::new(),
            claims: HashMap::new(),
            copiers: BTreeSet::new(),
            quotas: Vec::new(),
        })
    }

    pub fn take(&mut self, chunk: Chunk) -> Result<()> {
        self.outlines.cursors().save(&chunk.path, &chunk.to)?;
        for record in chunk.records {
            match record {
                Record::Entry(entry) => self.enter(entry, &chunk.path)?,
                Record::WasCopied { session_id } => self.drop_copies(&session_id)?,
                Record::Quota(quota) => self.note(quota),
                // No source that can be skimmed gives these.
                Record::Total(_)
                | Record::Gap(_)
                | Record::Exported(_)
                | Record::Telemetry(_)
                | Record::Request(_) => {}
            }
        }
        Ok(())
    }

    fn enter(&mut self, entry: Entry, log: &Path) -> Result<()> {
        let Entry { mut event, origin, identity, claim, parent } = entry;
        if !self.context.stores_bodies() {
            event.withhold();
        }
        let key = self.open_under(&event.session_id, parent)?;
        let is_new = match identity {
            Some(identity) => self.claim(identity, Claim { session: key, strength: claim })?,
            None => true,
        };
        let prices = &self.context.store.prices;
        let Some(Session { fold, ledger }) = self.sessions.get_mut(&key) else {
            return Ok(());
        };
        if !fold.logs.iter().any(|known| known == log.as_os_str()) {
            fold.logs.push(log.into());
        }
        if is_new {
            let seq = fold.state.last_seq() + 1;
            let ts = event.ts.unwrap_or(self.now);
            let envelope = Envelope { seq, ts, received_at: self.now, origin, event };
            fold.state.fold_undescribed(&envelope, prices);
            ledger.enter(&envelope, &fold.state, prices);
        }
        Ok(())
    }

    /// Returns whether the event counts for the session that claims it.
    fn claim(&mut self, identity: Identity, claim: Claim) -> Result<bool> {
        let claims = match self.claims.entry(identity.scope) {
            Slot::Occupied(known) => known.into_mut(),
            Slot::Vacant(new) => {
                new.insert(self.outlines.holders(identity.scope)?.unwrap_or_default())
            }
        };
        let earlier = match claims.entry(identity.hash) {
            Slot::Occupied(known) => *known.get(),
            Slot::Vacant(new) => {
                new.insert(claim);
                return Ok(true);
            }
        };
        if self.load(earlier.session)? {
            if earlier.session == claim.session || earlier.strength >= claim.strength {
                return Ok(false);
            }
            self.copiers.insert(earlier.session);
        }
        self.claims.entry(identity.scope).or_default().insert(identity.hash, claim);
        Ok(true)
    }

    /// Returns false for a key that is void.
    fn load(&mut self, key: i64) -> Result<bool> {
        if !self.sessions.contains_key(&key) {
            let Some((outline, fold)) = self.outlines.get::<Fold>(key)? else { return Ok(false) };
            self.keys.insert(fold.state.id.clone(), key);
            self.sessions.insert(key, Session { fold, ledger: outline.ledger() });
        }
        Ok(true)
    }

    fn open(&mut self, id: &str) -> Result<i64> {
        if let Some(key) = self.keys.get(id) {
            return Ok(*key);
        }
        if let Some(key) = self.outlines.key_of(id)?
            && self.load(key)?
        {
            return Ok(key);
        }
        Ok(self.add(Fold { state: State::terse(id), parent: None, logs: Vec::new() }))
    }

    fn add(&mut self, fold: Fold) -> i64 {
        self.last_key += 1;
        self.keys.insert(fold.state.id.clone(), self.last_key);
        self.sessions.insert(self.last_key, Session { fold, ledger: UsageBuffer::default() });
        self.last_key
    }

    fn open_under(&mut self, id: &str, parent: Option<String>) -> Result<i64> {
        let mut key = self.open(id)?;
        let Some(parent) = parent else { return Ok(key) };
        let known = self.sessions.get(&key).and_then(|session| session.fold.parent.as_ref());
        if known.is_some_and(|known| *known != parent) {
            key = self.open(&name_under(id, &parent))?;
        }
        if let Some(session) = self.sessions.get_mut(&key) {
            session.fold.parent.get_or_insert(parent);
        }
        Ok(key)
    }

    /// Voids the key, and returns what had it.
    fn close(&mut self, key: i64) -> Result<Option<Fold>> {
        self.outlines.remove(key)?;
        self.copiers.remove(&key);
        Ok(self.sessions.remove(&key).map(|session| session.fold))
    }

    /// Leaves a session only what it has said about itself.
    fn drop_copies(&mut self, id: &str) -> Result<()> {
        let key = self.open(id)?;
        if let Some(mut fold) = self.close(key)? {
            let mut about = fold.state.about;
            about.first_request = None;
            about.later_request = None;
            fold.state = State::terse(id);
            fold.state.about = about;
            self.add(fold);
        }
        Ok(())
    }

    /// Returns the logs that must be read again from their start.
    pub fn reset_copiers(&mut self) -> Result<Vec<PathBuf>> {
        let mut logs = Vec::new();
        while let Some(key) = self.copiers.pop_first() {
            let Some(fold) = self.close(key)? else { continue };
            for log in fold.logs.iter().map(PathBuf::from) {
                self.outlines.forget_cursor(&log)?;
                logs.push(log);
            }
            self.add(Fold { state: State::terse(&fold.state.id), ..fold });
        }
        Ok(logs)
    }

    fn note(&mut self, quota: Quota) {
        let is_same = |known: &&mut Quota| {
            known.name == quota.name && known.agent == quota.agent && known.account == quota.account
        };
        match self.quotas.iter_mut().find(is_same) {
            Some(known) if known.seen_at <= quota.seen_at => *known = quota,
            Some(_) => {}
            None => self.quotas.push(quota),
        }
    }

    pub fn finish(self) -> Result<()> {
        let mut sessions = Vec::from_iter(self.sessions);
        sessions.sort_unstable_by_key(|(key, _)| *key);
        for (key, Session { fold, ledger }) in &sessions {
            let parent_id = fold.parent.clone().or(fold.state.about.parent.clone());
            let account = Account { id: -key, parent_id, ..Account::of(&fold.state) };
            self.outlines.save(*key, &Outline::new(account, ledger)?, fold)?;
        }
        for (scope, claims) in &self.claims {
            self.outlines.save_holders(*scope, claims)?;
        }
        if self.quotas.is_empty() {
            return Ok(());
        }
        let store = &self.context.store;
        store.write(Write::Bulk, || self.quotas.iter().try_for_each(|it| store.save_quota(it)))
    }
}
