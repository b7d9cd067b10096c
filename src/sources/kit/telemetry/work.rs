//! A response and a tool's run, as telemetry tells them.

use serde_json::Value;

use super::item::Item;
use crate::model::event::payload::{Note, Usage};
use crate::model::event::{Kind, Timestamp};
use crate::sources::kit::json::Loose;
use crate::sources::kit::thread::{Ending, Writer};

/// One response. Telemetry seldom has its words, but that there was one shows where a turn may end.
pub fn respond(id: Option<&str>, usage: Usage, text: Option<String>, out: &mut Writer<'_>) {
    let out = &mut Writer { records: out.records, key: id.unwrap_or(out.key), ..*out };
    out.add(Kind::Usage(usage), "");
    out.add(Kind::Response(Note { text, ..Note::default() }), "");
}

/// A call that has ended.
pub struct ToolRun<'a> {
    pub id: Option<&'a str>,
    pub tool: Option<&'a str>,
    pub arguments: &'a Value,
    pub ending: Ending,
    pub result: Option<String>,
}

impl ToolRun<'_> {
    /// A log record is written at the end, with the duration.
    pub fn write(self, item: &Item, out: &mut Writer<'_>) {
        let id = self.id.unwrap_or(out.key);
        let took = if item.is_span { 0 } else { item.count("duration_ms").saturating_mul(1000) };
        let ts = Timestamp::from_micros(item.start.micros().saturating_sub_unsigned(took));
        let out = &mut Writer { records: out.records, key: id, ts, ..*out };
        out.call(id, self.tool.unwrap_or("tool"), self.arguments.clone().decoded());
        out.ts = item.end;
        let mut answer = self.ending.answer(id, self.result);
        answer.reason = item.has_failed().then(|| item.cause());
        // Equal results of calls whose arguments are not known are no sign of a loop.
        if self.arguments.is_null() {
            answer.reason = answer.result.take().map(Loose::into_words).or(answer.reason);
        }
        out.add(Kind::ToolResult(answer), id);
    }
}
