//! A model's name without what gateways and clouds put around it.

use crate::model::text::head;

const MAKERS: &[&str] = &[
    "anthropic",
    "openai",
    "google",
    "deepseek",
    "moonshot",
    "moonshotai",
    "minimax",
    "xai",
    "zai",
    "amazon",
    "mistral",
    "qwen",
];
/// OpenRouter's ways to choose a route, which leave the model as it is.
const ROUTES: &[&str] = &[":nitro", ":floor", ":online", ":exacto", ":thinking", ":beta"];
const REVISIONS: &[&str] = &["-v1:0", "-v2:0", "-1:0", "-v1", "-customtools"];

pub struct Name {
    /// In lower case, with dashes for dots.
    pub plain: String,
    /// Bedrock serves it from one region or geography, not from wherever there is room.
    pub is_regional: bool,
    /// OpenRouter gives it away.
    pub is_free: bool,
}

impl Name {
    pub fn read(model: &str) -> Self {
        let whole = head(model, 300).trim().to_lowercase();
        let mut name = whole.rsplit('/').next().unwrap_or_default();
        let mut is_regional = false;
        if let Some((maker, rest)) = name.split_once(':')
            && MAKERS.contains(&maker)
        {
            name = rest;
        }
        // Bedrock writes `maker.model` or `geography.maker.model`.
        let parts: Vec<_> = name.splitn(3, '.').collect();
        if let Some(at) = parts[..parts.len() - 1].iter().position(|part| MAKERS.contains(part)) {
            is_regional = parts[0] != "global";
            name = name.splitn(at + 2, '.').last().unwrap_or(name);
        }
        name = name.trim_start_matches("databricks-").split(['[', '@']).next().unwrap_or_default();
        let is_free = name.ends_with(":free");
        for ending in [ROUTES, &[":free"], REVISIONS].concat() {
            // In `claude-v1` the ending is the model.
            if let Some(rest) = name.strip_suffix(ending)
                && (ending.starts_with(':') || rest.contains('-'))
            {
                name = rest;
            }
        }
        Self { plain: name.replace('.', "-"), is_regional, is_free }
    }

    /// The names under which it may be listed, the most exact first.
    pub fn spellings(&self) -> Vec<&str> {
        let name = self.plain.as_str();
        let mut shapes = vec!["-latest", "-20######", "-20##-##-##"];
        if name.starts_with("gemini-") {
            shapes.push("-00#");
        }
        let mut spellings = Vec::new();
        // `-1m` is the same model with a larger window. `-32k` and the like were models with their own prices.
        for name in [name].into_iter().chain(without(name, "-#m")) {
            spellings.push(name);
            spellings.extend(shapes.iter().filter_map(|shape| without(name, shape)));
        }
        spellings
    }
}

/// `name` without an ending of that shape, in which `#` is any digit.
fn without<'a>(name: &'a str, shape: &str) -> Option<&'a str> {
    let (stem, ending) = name.split_at_checked(name.len().checked_sub(shape.len())?)?;
    let fits = |(byte, wanted): (u8, u8)| {
        if wanted == b'#' { byte.is_ascii_digit() } else { byte == wanted }
    };
    ending.bytes().zip(shape.bytes()).all(fits).then_some(stem)
}

/// Whether a person who writes `typed` means `model`: with or without its date or its gateway, by a
/// word of its name such as `opus`, or with wildcards.
pub fn is_name_of(typed: &str, model: &str) -> bool {
    if typed.eq_ignore_ascii_case(model) {
        return true;
    }
    let typed = Name::read(typed).plain;
    let model = Name::read(model);
    let pattern = wildmatch::WildMatch::new(&typed);
    let is_word = typed.bytes().all(|byte| byte.is_ascii_alphabetic())
        && model.plain.split('-').any(|word| word == typed);
    is_word
        || model
            .spellings()
            .iter()
            .any(|name| pattern.matches(name) || name.strip_prefix("claude-") == Some(&typed))
}
