//! Tries tool rules on the calls that a stored session made.

use serde::{Deserialize, Serialize};

use crate::app::context::Context;
use crate::app::control::place;
use crate::error::Result;
use crate::model::event::{Envelope, stable_hash};
use crate::model::health::Family;
use crate::model::policy::{Policy, ReadCall};
use crate::sources::vocabulary;
use crate::store::SessionRow;

pub struct StoredCall<'a> {
    pub envelope: &'a Envelope,
    pub call: ReadCall<'a>,
    /// False if its input was not stored, so that only its name is known.
    pub is_whole: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RuleMatch {
    pub seq: i64,
    /// The tool, and what it works on.
    pub call: String,
    pub reason: String,
}

/// What a policy's tool rules say of a session's calls. It is kept, since a person tries many limits under the same rules.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct RuleFindings {
    /// A hash of all that they depend on beside the calls. None where there are no rules.
    basis: Option<u64>,
    pub matches: Vec<RuleMatch>,
    /// Calls that a rule may cover, whose input was not stored.
    pub unchecked: u64,
    /// An input was missing, which a later reading of bodies may bring.
    lacks_input: bool,
}

impl RuleFindings {
    /// `known` is what was last found for these same calls.
    pub fn of(
        context: &Context,
        row: &SessionRow,
        family: &Family,
        policy: &Policy,
        known: Option<&Self>,
    ) -> Result<Self> {
        if !policy.has_rules() {
            return Ok(Self::default());
        }
        let rules = &policy.rules;
        let sites = Vec::from_iter(family.members().into_iter().map(|state| &state.about.site));
        let basis = format!("{rules:?} {sites:?} {:?}", context.setup.environment.home);
        let mut found = Self { basis: Some(stable_hash(&[&basis])), ..Self::default() };
        if let Some(known) = known
            && known.basis == found.basis
        {
            return Ok(known.clone());
        }
        let is_wanted = |tool: &str| rules.may_be_about(tool, vocabulary());
        each_call(context, row, &is_wanted, |StoredCall { envelope, call, is_whole }| {
            found.lacks_input |= !is_whole;
            if let Some(verdict) = rules.verdict(call) {
                let call = envelope.event.summary();
                found.matches.push(RuleMatch {
                    seq: envelope.seq,
                    call,
                    reason: verdict.to_string(),
                });
            } else if !is_whole && rules.all().any(|rule| call.might_be_covered_by(rule)) {
                found.unchecked += 1;
            }
        })?;
        Ok(found)
    }

    pub fn is_worth_keeping(&self, known: Option<&Self>) -> bool {
        self.basis.is_some() && !self.lacks_input && known.is_none_or(|it| it.basis != self.basis)
    }
}

/// Visits each call of a session and its subagents, if its tool `is_wanted`.
pub fn each_call(
    context: &Context,
    row: &SessionRow,
    is_wanted: &dyn Fn(&str) -> bool,
    mut visit: impl FnMut(&StoredCall<'_>),
) -> Result<()> {
    let store = &context.store;
    let root = store.state(row)?.about.site;
    for member in store.family_rows(row.clone())? {
        let own = if member.key == row.key { None } else { store.state(&member)?.about.site };
        let site = own.or(root.clone());
        for envelope in store.calls_of(member.key, is_wanted)? {
            let mut whole = [envelope];
            context.restore(&mut whole)?;
            let [envelope] = &whole;
            let Some(mut input) = envelope.event.kind.call().map(|call| call.input()) else {
                continue;
            };
            let is_whole = envelope.event.has_whole_input();
            if !is_whole {
                input.arguments.take();
            }
            let call = ReadCall::new(
                &input,
                place(site.as_ref(), None, &context.setup.environment),
                vocabulary(),
            );
            visit(&StoredCall { envelope, call, is_whole });
        }
    }
    Ok(())
}
