//! Charges each response to what was in its context.
//!
//! No agent says what its prompt is made of. The growth from one response to the next is known, and is
//! shared among what was added between them by its length. So each share is an estimate, and their sum is exact.

use std::collections::{BTreeMap, HashMap};

use super::cache::{emptied, is_step};
use crate::model::event::payload::Usage;
use crate::model::event::{Envelope, Kind, Timestamp};
use crate::model::health::Share;
use crate::model::pricing::{Money, Prices};
use crate::model::text::one_line;

const BYTES_A_TOKEN: f64 = 3.5;
/// What was added accounts for at most this many times its estimate. The rest is something that no log shows.
const MOST_UNDERESTIMATE: f64 = 2.0;
/// A result of this many tokens has a line of its own.
const LARGE_TOKENS: f64 = 5000.0;

/// Something that takes room in the context, or that costs in another way.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Instructions,
    Prompts,
    /// Its answers and thoughts, as they are sent back.
    OwnWords,
    Summary,
    Unlogged,
    /// Its calls and their results.
    Tool(String),
    LargeResult {
        tool: String,
        target: String,
        seq: i64,
    },
    Output,
    SideRequests,
    NotItemised,
}

impl Part {
    pub fn label(&self) -> String {
        match self {
            Self::Instructions => "instructions and tool definitions".into(),
            Self::Prompts => "your prompts".into(),
            Self::OwnWords => "its earlier answers".into(),
            Self::Summary => "summaries from compaction".into(),
            Self::Unlogged => "what the agent added unlogged".into(),
            Self::Tool(tool) => tool.clone(),
            Self::LargeResult { tool, target, .. } => {
                format!("{tool} {target}").trim_end().to_owned()
            }
            Self::Output => "writing its output".into(),
            Self::SideRequests => "requests beside the conversation".into(),
            Self::NotItemised => "not itemised".into(),
        }
    }

    /// Its row in a report by tool.
    pub fn tool(&self) -> String {
        match self {
            Self::Tool(tool) | Self::LargeResult { tool, .. } => tool.clone(),
            other => format!("({})", other.label()),
        }
    }
}

/// The tools of one MCP server count together.
fn tool_name(name: &str) -> String {
    let server = name.strip_prefix("mcp__").and_then(|rest| rest.split("__").next());
    server.map_or(name.to_owned(), |server| format!("MCP server {server}"))
}

/// A response's cost, by what it was for. It adds up to its share's, unless its model has no list price.
#[derive(Clone, Copy, Default)]
pub struct Bill {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
    pub web_search: f64,
}

impl Bill {
    /// A reported cost is shared as list prices would share it.
    pub fn of(
        usage: &Usage,
        model: Option<&str>,
        at: Timestamp,
        share: &Share,
        prices: &Prices,
    ) -> Self {
        let price =
            |part| model.and_then(|model| prices.cost(model, at, &part)).map_or(0.0, Money::usd);
        let written = Some(usage.cache_creation());
        let long_lived = usage.cache_creation_1h_tokens;
        let listed = [
            price(Usage { input_tokens: usage.input_tokens, ..emptied(usage) }),
            price(Usage { output_tokens: usage.output_tokens, ..emptied(usage) }),
            price(Usage { cache_read_tokens: Some(usage.cache_read()), ..emptied(usage) }),
            price(Usage {
                cache_creation_tokens: written,
                cache_creation_1h_tokens: long_lived,
                ..emptied(usage)
            }),
            price(Usage { web_searches: usage.web_searches, ..emptied(usage) }),
        ];
        let sum = listed.iter().sum::<f64>();
        let cost = share.known_cost.unwrap_or_default().usd();
        if sum == 0.0 {
            return Self::default();
        }
        let [input, output, cache_read, cache_write, web_search] =
            listed.map(|usd| usd * cost / sum);
        Self { input, output, cache_read, cache_write, web_search }
    }
}

/// A part's shares, from 0 to 1, of one response's fresh input, its cache reads and its output.
#[derive(Clone, Copy, Default)]
pub struct Portion {
    pub fresh: f64,
    pub read: f64,
    pub output: f64,
}

impl Portion {
    pub fn usd(self, bill: &Bill) -> f64 {
        self.fresh * (bill.input + bill.cache_write)
            + self.read * bill.cache_read
            + self.output * (bill.output + bill.web_search)
    }
}

pub const WHOLE: Portion = Portion { fresh: 1.0, read: 1.0, output: 1.0 };

#[derive(Default)]
pub struct Filling {
    /// The tokens of each part in the last prompt.
    carried: BTreeMap<Part, f64>,
    /// What has come since, with its estimated tokens.
    added: Vec<(Part, f64)>,
    /// The tool and the target of each call, by its id.
    calls: HashMap<String, (String, String)>,
    last_call: (String, String),
    is_compacted: bool,
    /// Only the preview of some long field was there.
    pub lacks_a_body: bool,
    /// All the tokens that each part has ever put into the context.
    pub brought: BTreeMap<Part, f64>,
}

impl Filling {
    /// Takes an event that is no usage, with its long fields whole.
    pub fn add(&mut self, envelope: &mut Envelope) {
        let part = match &envelope.event.kind {
            Kind::ContextCompacted(_) => return self.is_compacted = true,
            Kind::TurnStart(_) | Kind::Interjection(_) => Part::Prompts,
            Kind::Response(_) | Kind::Token(_) | Kind::Thinking(_) => Part::OwnWords,
            Kind::Retrieval(_) => Part::Instructions,
            Kind::ToolCall(call) => {
                let target =
                    one_line(envelope.event.digest.target.as_deref().unwrap_or_default(), 120);
                self.last_call = (tool_name(call.tool()), target);
                self.calls
                    .insert(call.tool_call_id.clone().unwrap_or_default(), self.last_call.clone());
                Part::Tool(self.last_call.0.clone())
            }
            Kind::ToolResult(answer) => {
                let known = answer.tool_call_id.as_ref().and_then(|id| self.calls.remove(id));
                let (tool, target) = known.unwrap_or_else(|| self.last_call.clone());
                Part::LargeResult { tool, target, seq: envelope.seq }
            }
            _ => return,
        };
        self.added.push((part, 1.0 + envelope.event.prose().len() as f64 / BYTES_A_TOKEN));
    }

    /// Who pays for a response. Each kind of share adds up to 1.
    pub fn charge(&mut self, usage: &Usage) -> Vec<(Part, Portion)> {
        if usage.aside == Some(true) {
            return vec![(Part::SideRequests, WHOLE)];
        }
        let new =
            if is_step(usage) { self.grow_to(usage.prompt_tokens() as f64) } else { Vec::new() };
        let old_tokens = self.carried.values().sum::<f64>();
        let new_tokens = new.iter().map(|(_, it)| it).sum::<f64>();
        let mut portions = vec![(Part::Output, Portion { output: 1.0, ..Portion::default() })];
        if old_tokens + new_tokens == 0.0 {
            portions.push((Part::NotItemised, Portion { output: 0.0, ..WHOLE }));
        }
        // What is new is paid for in full first, and what is old is read from the cache first.
        let fresh_tokens = (usage.input_tokens.unwrap_or(0) + usage.cache_creation()) as f64;
        let fresh_to_new =
            if old_tokens == 0.0 { 1.0 } else { (new_tokens / fresh_tokens.max(1.0)).min(1.0) };
        let read_to_new = if old_tokens == 0.0 { 1.0 } else { 0.0 };
        for (part, tokens) in &self.carried {
            let share = tokens / old_tokens;
            portions.push((
                part.clone(),
                Portion { fresh: share * (1.0 - fresh_to_new), read: share, output: 0.0 },
            ));
        }
        for (part, tokens) in new {
            let share = tokens / new_tokens;
            portions.push((
                part.clone(),
                Portion { fresh: share * fresh_to_new, read: share * read_to_new, output: 0.0 },
            ));
            *self.brought.entry(part.clone()).or_default() += tokens;
            *self.carried.entry(part).or_default() += tokens;
        }
        portions
    }

    /// What is new in a prompt of this size. What it no longer has room for is dropped from the carried parts.
    fn grow_to(&mut self, prompt: f64) -> Vec<(Part, f64)> {
        let added = std::mem::take(&mut self.added);
        let is_compacted = std::mem::take(&mut self.is_compacted);
        let carried = self.carried.values().sum::<f64>();
        let estimate = added.iter().map(|(_, it)| it).sum::<f64>();
        let instructions =
            self.carried.get(&Part::Instructions).copied().unwrap_or(0.0).min(prompt);
        // A compaction that leaves most of it has only cleared some results.
        let is_summarised = is_compacted && prompt < carried / 2.0;
        if prompt < carried {
            let kept = if is_summarised {
                0.0
            } else {
                (prompt - instructions) / (carried - instructions)
            };
            for (part, tokens) in &mut self.carried {
                *tokens = if *part == Part::Instructions { instructions } else { *tokens * kept };
            }
            self.carried.retain(|_, tokens| *tokens > 0.0);
        }
        let growth = (prompt - self.carried.values().sum::<f64>()).max(0.0);
        let (rest, most_scale) = match carried {
            0.0 => (Part::Instructions, 1.0),
            _ if is_summarised => (Part::Summary, 1.0),
            _ => (Part::Unlogged, MOST_UNDERESTIMATE),
        };
        let scale = (growth / estimate.max(1.0)).min(most_scale);
        let mut new = vec![(rest, growth - estimate * scale)];
        for (part, tokens) in added {
            new.push(match part {
                Part::LargeResult { tool, .. } if tokens * scale < LARGE_TOKENS => {
                    (Part::Tool(tool), tokens * scale)
                }
                part => (part, tokens * scale),
            });
        }
        new.retain(|(_, tokens)| *tokens > 1e-6);
        new
    }
}
