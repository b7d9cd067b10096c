//! Lists SecondBrain's records beside ours.

use color_eyre::Result;
use serde::Serialize;

use crate::app::door::{Door, ListSecondBrainRecords, Listener, Notice};
use crate::app::quality::{Topic, WorkRecord};
use crate::ui::cli::{Exit, Output, warn};
use crate::ui::present::{self, UNKNOWN};

#[derive(Serialize)]
struct Both<'a, T> {
    #[serde(flatten)]
    ours: T,
    secondbrain: &'a [WorkRecord],
}

/// Prints `ours`, which is an object in JSON, and then theirs on that topic.
pub fn print(
    door: &Door,
    topic: Topic,
    ours: impl Serialize,
    output: &mut Output,
    for_people: impl FnOnce(&mut Output) -> Result<()>,
) -> Result<Exit> {
    let hear = |notice| {
        if let Notice::Warning(cause) = notice {
            warn(&cause);
        }
    };
    let theirs = door
        .ask_with(ListSecondBrainRecords(topic), Listener { hear: &hear, ..Listener::default() })?;
    output.either(&Both { ours, secondbrain: &theirs }, |output| {
        for_people(output)?;
        if theirs.is_empty() {
            return Ok(());
        }
        let rows = theirs.iter().map(|record| {
            let when = record.at.map_or(UNKNOWN.into(), |at| present::moment(at, door.now()));
            vec![record.id.clone(), when, record.status.clone(), record.summary.clone()]
        });
        output.line("")?;
        output.table(&["SECONDBRAIN (READ-ONLY)", "WHEN", "STATUS", "SUMMARY"], rows)
    })
}

/// The same for a list, which JSON holds under `name`.
pub fn list<T: Serialize>(
    door: &Door,
    topic: Topic,
    (name, items): (&str, &[T]),
    output: &mut Output,
    for_people: impl FnOnce(&mut Output) -> Result<()>,
) -> Result<Exit> {
    print(door, topic, std::collections::BTreeMap::from([(name, items)]), output, for_people)
}
