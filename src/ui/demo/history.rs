//! The days before the demo starts.

use serde_json::json;

use super::scripts::{AgentAndModel, CLAUDE, CODEX, GEMINI};
use crate::model::event::payload::{SessionInfo, Usage};
use crate::model::event::{Event, Kind, Timestamp};

const HOUR_MS: u64 = 3_600_000;

/// How many hours ago, in which project, by whom, how many calls it took, the request and the answer.
#[rustfmt::skip]
const PAST: &[(u64, &str, AgentAndModel, u64, &str, &str)] = &[
    (3, "billing", CLAUDE, 14, "Why is VAT off by a cent on some invoices?", "Totals are floats, and are rounded twice."),
    (6, "infra", CODEX, 9, "Rotate the staging certificates", "All four are renewed, and good for 90 days."),
    (27, "shop", CLAUDE, 31, "Speed up the product search", "An index on `sku` takes it from 900 ms to 40 ms."),
    (30, "mobile", CODEX, 12, "Fix the crash on rotating the cart screen", "The adapter outlived its view. It no longer does."),
    (53, "billing", CLAUDE, 38, "Retry failed webhooks with backoff", "They are retried five times within an hour."),
    (76, "handbook", GEMINI, 16, "Write the guide to webhooks", "It is in `guide/webhooks.md`."),
    (124, "shop", CLAUDE, 24, "Add coupons to the checkout", "Coupons apply before tax, one to an order."),
    (149, "infra", CODEX, 20, "Move the nightly backup to the new bucket", "Last night's backup restores from there."),
    (196, "billing", CLAUDE, 28, "Export invoices as CSV", "`GET /invoices.csv` streams them."),
    (245, "shop", GEMINI, 18, "Translate the error pages", "They are in German, French and Japanese."),
];

pub fn events(now: Timestamp) -> Vec<Event> {
    let mut events = Vec::new();
    for &(hours, project, (agent, model), calls, request, answer) in PAST {
        let id = &format!("{:016x}", hours.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let describe = |info| Event::of(id, Kind::Session(Box::new(info)));
        let mut session = vec![
            describe(super::introduction(agent, project, "main")),
            Event::turn_start(id, request),
        ];
        for call in 0..calls {
            let usage = Usage {
                model: Some(model.into()),
                input_tokens: Some(2_400),
                output_tokens: Some(450),
                cache_read_tokens: Some(14_000 + 2_400 * call),
                ..Usage::default()
            };
            let call_id = format!("call-{call}");
            let arguments = json!({"file_path": format!("src/part_{call}")});
            session.push(Event::of(id, Kind::Usage(usage)));
            session.push(Event::tool_call(
                id,
                &call_id,
                if call % 3 == 2 { "edit" } else { "read" },
                arguments,
            ));
            session.push(Event::tool_result(id, &call_id, Ok(&format!("{} lines", 40 + 7 * call))));
        }
        session.push(Event::turn_end(id, answer));
        session.push(describe(SessionInfo {
            status: Some("completed".into()),
            ..SessionInfo::default()
        }));
        for (at, mut event) in (0..).zip(session) {
            event.ts = Some(now.minus_millis(hours * HOUR_MS).plus_millis(at * 6_000));
            events.push(event);
        }
    }
    events
}
