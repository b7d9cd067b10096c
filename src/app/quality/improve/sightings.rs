//! Finds each time that something went wrong in one session.

use std::collections::HashMap;
use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};

use crate::app::context::Context;
use crate::app::quality::candidate::{PolicyFollower, Trial};
use crate::app::quality::replay::{ReplayPoint, play};
use crate::error::Result;
use crate::model::call::CallKind;
use crate::model::clues::{CheckKind, kinds_of};
use crate::model::event::payload::CallEnd;
use crate::model::event::{Kind, Timestamp, stable_hash, words};
use crate::model::health::{Rule, Share, figures};
use crate::model::shell::{self, Command};
use crate::model::text::one_line;
use crate::sources::vocabulary;
use crate::store::{RequestStatus, SessionRow};

words! {
    Trouble {
        FailingCall = "failing_call",
        Loop = "loop",
        DeniedCall = "denied_call",
        UnparsableReply = "unparsable_reply",
        ProviderError = "provider_error",
        OverruledAlarm = "overruled_alarm",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Sighting {
    pub session_id: String,
    pub seq: i64,
    pub at: Timestamp,
    #[serde(rename = "kind")]
    pub trouble: Trouble,
    #[serde(skip)]
    pub subject: String,
    /// Its subject before the plumbing around a command was taken off.
    #[serde(skip)]
    pub whole_subject: String,
    /// The response that it wasted, unless another sighting has already paid for that.
    #[serde(skip)]
    pub cost: Share,
    #[serde(skip)]
    pub wait_ms: u64,
}

/// A sighting as a memo keeps it, with the fields that a report leaves out.
#[derive(Serialize, Deserialize)]
pub struct WholeSighting(#[serde(with = "EveryField")] pub Sighting);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Sighting")]
struct EveryField {
    session_id: String,
    seq: i64,
    at: Timestamp,
    trouble: Trouble,
    subject: String,
    whole_subject: String,
    cost: Share,
    wait_ms: u64,
}

impl Sighting {
    /// The same on every machine, so that a suite can name it.
    pub fn fault_id(&self) -> String {
        self.id_for(&self.subject)
    }

    /// A decision may have been made on one spelling of a command alone, and then stays with that.
    pub fn narrow_fault_id(&self) -> String {
        self.id_for(&self.whole_subject)
    }

    fn id_for(&self, subject: &str) -> String {
        // A provider's words hold request ids and delays.
        let is_telling = |word: &&str| {
            self.trouble != Trouble::ProviderError
                || word.len() <= 3
                || !word.contains(char::is_numeric)
        };
        let words: Vec<_> = [self.trouble.as_str()]
            .into_iter()
            .chain(subject.split(' ').filter(is_telling))
            .collect();
        format!("flt_{:010x}", stable_hash(&words) >> 24)
    }
}

pub fn sightings(context: &Context, row: &SessionRow, trial: &Trial) -> Result<Vec<Sighting>> {
    let mut found = Vec::<Sighting>::new();
    let mut follower = PolicyFollower::default();
    let mut unpaid = HashMap::<String, Share>::new();
    let mut last_call = 0;
    let mut last_passed = HashMap::new();
    play(&context.store, row, |moment| {
        let state = moment.state;
        let envelope = moment.envelope;
        let policy = &follower.at(moment, trial).policy;
        if let Kind::Usage(usage) = &envelope.event.kind {
            let share =
                Share::of(usage, state.about.model.as_deref(), envelope.ts, &context.store.prices);
            match unpaid.get_mut(&state.id) {
                Some(response) if share.responses == 0 => response.add(&share),
                Some(response) => *response = share,
                None => drop(unpaid.insert(state.id.clone(), share)),
            }
        }
        let is_looping = || {
            let mut warnings = [0.0];
            figures(moment.family, policy, moment.now, &[Rule::Loop], &mut warnings);
            warnings[0] > 0.0
        };
        if let Some(call) = state.calls.recent.iter().rfind(|call| call.answer_seq == envelope.seq)
            && call.end == Some(CallEnd::Succeeded)
        {
            // A subagent's log may have been read long after its parent's, so time comes before `seq`.
            let passed = (envelope.ts, call.seq);
            for kind in checks_in(call.target.as_deref().unwrap_or_default()) {
                let latest = last_passed.entry(kind).or_insert(passed);
                *latest = passed.max(*latest);
            }
        }
        // A call's result and its outcome are one sighting.
        if let Some((trouble, subject, seq)) =
            trouble(moment, is_looping).filter(|(.., seq)| *seq != last_call)
        {
            last_call = seq;
            let cost = unpaid.remove(&state.id).unwrap_or_default();
            found.push(Sighting {
                session_id: state.id.clone(),
                seq,
                at: envelope.ts,
                trouble,
                subject: gist(&subject, trouble),
                whole_subject: subject,
                cost,
                wait_ms: 0,
            });
        }
        ControlFlow::Continue(())
    })?;
    // A check that fails and later passes has done its job.
    found.retain(|it| {
        let kinds = checks_in(it.whole_subject.split_once(' ').map_or("", |(_, line)| line));
        it.trouble != Trouble::FailingCall
            || !kinds.iter().any(|kind| last_passed.get(kind) > Some(&(it.at, it.seq)))
    });
    for request in context.store.ended_requests(Some(row.key), None)? {
        let approved_at = if request.status == RequestStatus::Approved {
            request.resolution.resolved_at
        } else {
            None
        };
        let alarms = request.question.breaches.iter().filter(|breach| breach.code != Rule::Score);
        found.extend(alarms.zip(approved_at.into_iter().cycle()).map(|(breach, approved_at)| {
            Sighting {
                session_id: row.id.clone(),
                seq: breach.evidence.last().copied().unwrap_or_default(),
                at: request.created_at,
                trouble: Trouble::OverruledAlarm,
                whole_subject: String::new(),
                subject: breach.code.setting().name().to_owned(),
                cost: Share::default(),
                wait_ms: approved_at.millis_since(request.created_at),
            }
        }));
    }
    Ok(found)
}

fn checks_in(line: &str) -> Vec<CheckKind> {
    shell::commands(line).unwrap_or_default().iter().flat_map(kinds_of).collect()
}

/// A call without what only moves to a folder or trims the output, so that its spellings are one fault.
fn gist(subject: &str, trouble: Trouble) -> String {
    let is_call = matches!(trouble, Trouble::FailingCall | Trouble::Loop | Trouble::DeniedCall);
    let shell_call = subject
        .split_once(' ')
        .filter(|(tool, _)| is_call && vocabulary().kind_of(tool) == CallKind::Shell);
    let Some((tool, line)) = shell_call else { return subject.to_owned() };
    let commands = shell::commands(line).unwrap_or_default();
    let matters = |it: &&Command| {
        !it.is_wrapper && it.stage == 0 && !shell::is_among(it.program(), " cd echo true export")
    };
    let words: Vec<_> =
        commands.iter().filter(matters).map(|command| command.words.join(" ")).collect();
    if words.is_empty() { subject.to_owned() } else { format!("{tool} {}", words.join(" && ")) }
}

/// What the latest event shows, about what, and the event to point at.
fn trouble(moment: &ReplayPoint, is_looping: impl Fn() -> bool) -> Option<(Trouble, String, i64)> {
    let seq = moment.envelope.seq;
    let kind = &moment.envelope.event.kind;
    match kind {
        Kind::ToolResult(_) | Kind::ToolOutcome(_) => {
            let call = moment.state.calls.recent.iter().rfind(|call| call.answer_seq == seq)?;
            let trouble = match call.end {
                Some(CallEnd::Denied | CallEnd::Blocked) => Trouble::DeniedCall,
                _ if call.is_repeat && is_looping() => Trouble::Loop,
                Some(CallEnd::Failed | CallEnd::TimedOut) => Trouble::FailingCall,
                _ => return None,
            };
            let label = format!("{} {}", call.name, call.target.as_deref().unwrap_or_default());
            Some((trouble, label.trim_end().to_owned(), call.seq))
        }
        Kind::LoopWarning(report) => Some((
            Trouble::Loop,
            one_line(report.reason.as_deref().unwrap_or("reported"), 120),
            seq,
        )),
        Kind::ToolValidationError(_) => Some((
            Trouble::UnparsableReply,
            crate::model::policy::Group { project: None, ..moment.state.about.group() }.describe(),
            seq,
        )),
        Kind::TransportDiagnostic(_) => {
            let (_, words) = moment.state.signs.history.provider.last()?;
            Some((Trouble::ProviderError, words.clone()?, seq))
        }
        Kind::Error(_) => Some((Trouble::ProviderError, one_line(&kind.summary(), 120), seq)),
        _ => None,
    }
}
