//! The fields of a transcript record that `sb` reads. Everything else is skipped unparsed.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, Deserializer, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::sources::kit::json::lenient_count;

/// A string that is borrowed from the line when it has no escapes.
#[derive(Debug, Default, Deserialize)]
pub struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

impl std::ops::Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

#[derive(Deserialize)]
pub struct TypeOnly<'a> {
    #[serde(rename = "type", borrow)]
    pub kind: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct TranscriptLine<'a> {
    #[serde(rename = "type")]
    pub kind: Text<'a>,
    pub subtype: Option<Text<'a>>,
    pub uuid: Option<Text<'a>>,
    /// Null at the start of a conversation.
    pub parent_uuid: Option<Text<'a>>,
    pub timestamp: Option<Text<'a>>,
    pub session_id: Option<Text<'a>>,
    pub request_session_id: Option<Text<'a>>,
    pub request_id: Option<Text<'a>>,
    pub agent_id: Option<Text<'a>>,
    pub is_sidechain: Option<bool>,
    pub cwd: Option<Text<'a>>,
    pub entrypoint: Option<Text<'a>>,
    pub permission_mode: Option<Text<'a>>,
    pub message: Option<Message<'a>>,
    pub turn_origin: Option<Text<'a>>,
    pub is_meta: Option<bool>,
    pub is_compact_summary: Option<bool>,
    pub is_api_error_message: Option<bool>,
    pub permission_decision: Option<Value>,
    pub compact_metadata: Option<CompactMetadata>,
    pub error: Option<Value>,
    #[serde(default, deserialize_with = "lenient_count")]
    pub retry_attempt: Option<u64>,
    pub attachment: Option<Attachment<'a>>,
    pub snapshot: Option<Snapshot<'a>>,
    pub custom_title: Option<String>,
    pub ai_title: Option<String>,
    pub git_branch: Option<Text<'a>>,
    pub team_name: Option<Text<'a>>,
    pub agent_name: Option<Text<'a>>,
    pub model_usage: Option<Value>,
    #[serde(rename = "totalCostUSD")]
    pub total_cost_usd: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Message<'a> {
    pub id: Option<Text<'a>>,
    pub model: Option<Text<'a>>,
    pub stop_reason: Option<Text<'a>>,
    pub usage: Option<Usage<'a>>,
    pub content: Content<'a>,
}

#[derive(Default, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub struct Usage<'a> {
    #[serde(default, deserialize_with = "lenient_count")]
    pub input_tokens: Option<u64>,
    #[serde(default, deserialize_with = "lenient_count")]
    pub output_tokens: Option<u64>,
    #[serde(default, deserialize_with = "lenient_count")]
    pub cache_read_input_tokens: Option<u64>,
    #[serde(default, deserialize_with = "lenient_count")]
    pub cache_creation_input_tokens: Option<u64>,
    pub cache_creation: Option<CacheCreation>,
    pub server_tool_use: Option<ServerTools>,
    pub speed: Option<Text<'a>>,
    pub service_tier: Option<Text<'a>>,
    pub inference_geo: Option<Text<'a>>,
    /// The requests that the provider made for this response, each with a type and maybe a model of its own.
    pub iterations: Option<Vec<Usage<'a>>>,
    #[serde(rename = "type")]
    pub kind: Option<Text<'a>>,
    pub model: Option<Text<'a>>,
}

impl Usage<'_> {
    pub fn prompt_tokens(&self) -> u64 {
        [self.input_tokens, self.cache_read_input_tokens, self.cache_creation_input_tokens]
            .into_iter()
            .flatten()
            .sum()
    }

    pub fn counts(&self) -> [Option<u64>; 6] {
        [
            self.input_tokens,
            self.output_tokens,
            self.cache_read_input_tokens,
            self.cache_creation_input_tokens,
            self.cache_creation.and_then(|cache| cache.ephemeral_1h_input_tokens),
            self.server_tool_use.and_then(|tools| tools.web_search_requests),
        ]
    }
}

#[derive(Clone, Copy, Deserialize)]
pub struct CacheCreation {
    #[serde(default, deserialize_with = "lenient_count")]
    pub ephemeral_1h_input_tokens: Option<u64>,
}

#[derive(Clone, Copy, Deserialize)]
pub struct ServerTools {
    #[serde(default, deserialize_with = "lenient_count")]
    pub web_search_requests: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Block<'a> {
    #[serde(rename = "type")]
    pub kind: Text<'a>,
    pub text: Option<Text<'a>>,
    pub thinking: Option<Text<'a>>,
    pub id: Option<Text<'a>>,
    pub name: Option<Text<'a>>,
    pub input: Option<Value>,
    pub tool_use_id: Option<Text<'a>>,
    pub is_error: Option<bool>,
    pub content: Content<'a>,
    pub source: Option<&'a serde_json::value::RawValue>,
}

/// A list of blocks. A bare string is one text block.
#[derive(Default)]
pub struct Content<'a>(pub Vec<Block<'a>>);

impl Content<'_> {
    /// Its text, with a short stand-in for each image or document that differs when they do.
    pub fn into_text(self) -> String {
        let each = |block: Block<'_>| match (block.text, block.source) {
            (Some(text), _) => text.0.into_owned(),
            (None, Some(source)) => {
                format!(
                    "[{} {:016x}]",
                    &*block.kind,
                    crate::model::event::stable_hash(&[source.get()])
                )
            }
            (None, None) => format!("[{}]", &*block.kind),
        };
        self.0.into_iter().map(each).reduce(|text, more| text + "\n" + &more).unwrap_or_default()
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Content<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ContentVisitor)
    }
}

struct ContentVisitor;

impl<'de> Visitor<'de> for ContentVisitor {
    type Value = Content<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text or a list of blocks")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        let block = Block {
            kind: Text("text".into()),
            text: Some(Text(text.to_owned().into())),
            ..Block::default()
        };
        Ok(Content(vec![block]))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, blocks: A) -> Result<Self::Value, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(blocks)).map(Content)
    }

    /// The results of the provider's own tools hold an object here.
    fn visit_map<A: de::MapAccess<'de>>(self, object: A) -> Result<Self::Value, A::Error> {
        de::IgnoredAny.visit_map(object).map(|_| Content::default())
    }

    fn visit_unit<E: de::Error>(self) -> Result<Self::Value, E> {
        Ok(Content::default())
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CompactMetadata {
    #[serde(default, deserialize_with = "lenient_count")]
    pub pre_tokens: Option<u64>,
    #[serde(default, deserialize_with = "lenient_count")]
    pub post_tokens: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Attachment<'a> {
    #[serde(rename = "type")]
    pub kind: Text<'a>,
    pub path: Option<Value>,
    pub filename: Option<Value>,
    pub files: Option<&'a serde_json::value::RawValue>,
    /// Of a `queued_command`: its words, whether they are a prompt, and who sent them if no person did.
    pub prompt: Option<&'a serde_json::value::RawValue>,
    #[serde(rename = "commandMode")]
    pub command_mode: Option<Value>,
    #[serde(rename = "isMeta")]
    pub is_meta: Option<Value>,
    pub origin: Option<Value>,
}

#[derive(Deserialize, Serialize)]
pub struct NamedFile {
    pub path: String,
}

#[derive(Deserialize)]
pub struct Snapshot<'a> {
    #[serde(borrow)]
    pub timestamp: Option<Text<'a>>,
}
