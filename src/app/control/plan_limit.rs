//! When a vendor's plan lets an agent go on that its limit has stopped.

use chrono::{Datelike, NaiveDate, NaiveTime};

use crate::app::context::Context;
use crate::config::Calendar;
use crate::error::Result;
use crate::model::event::Timestamp;
use crate::model::event::payload::TurnEnd;
use crate::model::health::Family;

/// A message names the minute or the hour, so the moment that it names may just have passed.
const JUST_PASSED_MS: u64 = 10 * 60_000;
/// An allowance that is this full is taken to be the one that was used up.
const FULL_PERCENT: f64 = 99.0;

pub struct PlanStop {
    /// None if neither the agent's words nor its figures say.
    pub resets_at: Option<Timestamp>,
    /// The agent's own command that goes on, where a run can use one.
    pub resume: Option<Vec<String>>,
}

/// Some if the plan's limit ended the agent's latest turn, and that was after `since`.
pub fn plan_stop(context: &Context, family: &Family, since: Timestamp) -> Result<Option<PlanStop>> {
    let agent = family.conversation();
    let trail = &agent.trail;
    let is_it = |end: &&_| {
        let crate::model::health::Mark { text, seq, ts, .. } = end;
        text == TurnEnd::PLAN_LIMIT && *seq > trail.turn_start_seq && ts.plus_millis(1000) >= since
    };
    let Some(end) = trail.turn_end.as_ref().filter(is_it) else { return Ok(None) };
    let mut said = Vec::from_iter(context.store.event(end.seq)?);
    context.restore(&mut said)?;
    let stated =
        said.pop().and_then(|mut it| stated_reset(&it.event.prose(), Calendar::Local, end.ts));
    let name = agent.about.agent.as_deref().unwrap_or_default();
    let quotas = context.store.quotas()?.into_iter();
    let full = quotas.filter(|it| {
        it.is_of(name, agent.about.account.as_deref()) && it.used_percent >= FULL_PERCENT
    });
    let counted = full.filter_map(|it| it.resets_at).filter(|at| *at > end.ts).max();
    // Its figures have the seconds that its words leave out.
    let resets_at = match (stated, counted) {
        (Some(stated), Some(counted)) if counted.millis_since(stated) < 3_600_000 => {
            Some(stated.max(counted))
        }
        _ => stated.or(counted),
    };
    Ok(Some(PlanStop { resets_at, resume: None }))
}

/// Reads `resets 3pm (Europe/Paris)`, `resets Feb 20, 5:30pm`, `try again at Feb 3rd, 2027 4:05 PM`,
/// `try again in 2 hours 5 minutes`, `reset after 1h30m0s` and `reached|1761210000`.
fn stated_reset(message: &str, local: Calendar, said_at: Timestamp) -> Option<Timestamp> {
    if let Some((_, digits)) = message.trim().rsplit_once('|')
        && let Ok(seconds) = digits.parse::<u32>()
    {
        return Some(Timestamp::from_micros(i64::from(seconds) * 1_000_000));
    }
    let lower = message.to_ascii_lowercase();
    let start = ["reset", "try again"].iter().filter_map(|cue| lower.rfind(cue)).max()?;
    let zone =
        message[start..].split(['(', ')']).nth(1).and_then(|name| Calendar::new(Some(name)).ok());
    let calendar = zone.unwrap_or(local);
    let words = lower[start..].split([' ', ',', '\n']).map(|word| word.trim_end_matches('.'));
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    if let Some(at) = words.iter().position(|word| matches!(*word, "in" | "after")) {
        let mut spans = (at + 2..=words.len()).rev().map(|end| words[at + 1..end].join(" "));
        if let Some(span) = spans.find_map(|text| humantime::parse_duration(&text).ok()) {
            return Some(said_at.plus_millis(span.as_millis().try_into().ok()?));
        }
    }
    let time = (0..words.len()).find_map(|at| clock_time(words[at], words.get(at + 1).copied()));
    let today = calendar.day_of(said_at);
    let days = match words.windows(2).position(|pair| date_in(today.year(), pair).is_some()) {
        Some(at) => {
            let year =
                words.get(at + 2).and_then(|word| word.parse().ok()).filter(|year| *year > 2000);
            let years = year.map_or(vec![today.year(), today.year() + 1], |year| vec![year]);
            years.into_iter().filter_map(|year| date_in(year, &words[at..at + 2])).collect()
        }
        None if time.is_none() => return None,
        None => {
            let weekday = words.iter().find_map(|word| word.parse::<chrono::Weekday>().ok());
            let week = today.pred_opt()?.iter_days().take(9);
            Vec::from_iter(
                week.filter(|day| weekday.is_none_or(|weekday| day.weekday() == weekday)),
            )
        }
    };
    let mut moments = days
        .into_iter()
        .filter_map(|day| calendar.moment_of(day.and_time(time.unwrap_or_default())));
    moments.find(|at| at.plus_millis(JUST_PASSED_MS) >= said_at)
}

/// From a month and a day, such as `feb` and `3rd`.
fn date_in(year: i32, pair: &[&str]) -> Option<NaiveDate> {
    let month = pair[0].parse::<chrono::Month>().ok()?;
    let digits = ["st", "nd", "rd", "th"].iter().find_map(|end| pair[1].strip_suffix(end));
    NaiveDate::from_ymd_opt(
        year,
        month.number_from_month(),
        digits.unwrap_or(pair[1]).parse().ok()?,
    )
}

fn clock_time(word: &str, next: Option<&str>) -> Option<NaiveTime> {
    let half = next.filter(|next| matches!(*next, "am" | "pm")).unwrap_or_default();
    let mut text = format!("{word}{half}");
    if !text.contains(':') {
        text = text.replace("am", ":00am").replace("pm", ":00pm");
    }
    ["%I:%M%p", "%H:%M", "%I:%M:%S%p", "%H:%M:%S"]
        .iter()
        .find_map(|form| NaiveTime::parse_from_str(&text, form).ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_reset_as_each_vendor_words_it() {
        let at = |text: &str| text.parse::<Timestamp>().unwrap();
        let paris = Calendar::new(Some("Europe/Paris")).unwrap();
        for (message, expected) in [
            ("You've hit your limit · resets 3pm", "2026-12-30T14:00:00Z"),
            (
                "You've hit your session limit · resets 1:20am (America/Bogota)",
                "2026-12-31T06:20:00Z",
            ),
            ("5-hour limit reached ∙ resets 1pm", "2026-12-30T12:00:00Z"),
            ("Your limit will reset at 12am (UTC).", "2026-12-31T00:00:00Z"),
            ("Weekly limit reached · resets Jan 2, 5pm (UTC)", "2027-01-02T17:00:00Z"),
            ("Weekly limit reached · resets Mon 9am (UTC)", "2027-01-04T09:00:00Z"),
            ("Claude AI usage limit reached|1798650000", "2026-12-30T17:00:00Z"),
            (
                "You've hit your usage limit. Upgrade (https://x.test) or try again at 4:05 PM.",
                "2026-12-30T15:05:00Z",
            ),
            (
                "You've hit your usage limit. Try again at Feb 3rd, 2027 4:05 AM.",
                "2027-02-03T03:05:00Z",
            ),
            (
                "You've hit your usage limit. Try again in 1 day 2 hours 5 minutes.",
                "2026-12-31T14:05:30Z",
            ),
            ("Your quota will reset after 1h30m0s.", "2026-12-30T13:30:30Z"),
        ] {
            assert_eq!(
                stated_reset(message, paris, at("2026-12-30T12:00:30Z")),
                Some(at(expected)),
                "{message}"
            );
        }
        for message in ["You've hit your usage limit. Try again later.", "limit resets in é", "|"]
        {
            assert_eq!(stated_reset(message, paris, at("2026-12-30T12:00:30Z")), None);
        }
    }
}
