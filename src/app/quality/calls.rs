//! Tries tool rules on the calls that a stored session made.

use crate::app::context::Context;
use crate::app::control::place;
use crate::error::Result;
use crate::model::event::Envelope;
use crate::model::policy::ReadCall;
use crate::sources::vocabulary;
use crate::store::SessionRow;

pub struct StoredCall<'a> {
    pub envelope: &'a Envelope,
    pub call: ReadCall<'a>,
    /// False if its input was not stored, so that only its name is known.
    pub is_whole: bool,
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
        let site = store.state(&member)?.about.site.or(root.clone());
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
