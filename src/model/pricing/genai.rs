//! Turns the JSON that pydantic/genai-prices publishes into a table of ours.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::Value;

use super::name::Name;
use super::table::{COLUMNS, STANDARD, Table, tier_name};
use crate::model::event::Timestamp;

/// Makers whose price holds wherever their models are bought, with its tiers, dates and regions.
const CLOSED_MAKERS: &[&str] = &["anthropic", "openai", "google", "x-ai"];
/// The other makers that sell their own models. Where two list one name, the first prices it.
const OTHER_MAKERS: &[&str] = &[
    "moonshotai",
    "zai",
    "minimax",
    "deepseek",
    "mistral",
    "cohere",
    "meta",
    "perplexity",
    "zhipuai",
];
/// It has the most models, so it prices those whose makers the list lacks, such as Qwen.
const FIRST_RESELLER: &str = "openrouter";
/// The closed makers' models. A reseller's own variants of those would pass for the maker's.
const CLOSED_BRANDS: &[&str] = &["claude", "chatgpt", "gpt", "o1", "o3", "o4", "gemini", "grok"];
const RATES: [&str; 6] = [
    "input_mtok",
    "output_mtok",
    "cache_read_mtok",
    "cache_write_mtok",
    "cache_write_1h_mtok",
    "web_searches_kcount",
];

/// Prices with the day from which they apply, which is empty for the first.
type Period<'a> = (&'a str, &'a Value);

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn table(published: &Value, today: Timestamp) -> Table {
    let providers = items(published.get("providers").unwrap_or(published));
    let models_of = |id: &'static str| {
        providers.iter().filter(move |it| it["id"] == id).flat_map(|it| items(&it["models"]))
    };
    let mut text = format!(
        "# List prices in US dollars, as of {}. Figures: pydantic/genai-prices (MIT).\n\
         # A row applies to its tier, from its date or within its hours (UTC), to prompts above its size.\n\
         # A name such as groq/model is for that provider only. Tokens per million, searches per thousand.\n\
         # {COLUMNS}\n",
        today.utc().date_naive()
    );
    let on_bedrock: Vec<_> = models_of("aws").map(|model| (Name::read(id(model)), model)).collect();
    let mut taken = HashSet::new();
    let mut open_prices = HashMap::new();
    for maker in CLOSED_MAKERS.iter().chain(OTHER_MAKERS) {
        let models: Vec<_> = models_of(maker)
            .filter(|it| *maker != "google" || id(it).starts_with("gemini"))
            .collect();
        let exact: HashSet<_> = models.iter().flat_map(|model| names(model)).collect();
        for model in models {
            let mut own = names(model);
            let bare: Vec<_> = own
                .iter()
                .filter_map(|name| name.strip_suffix("-latest"))
                .map(str::to_owned)
                .collect();
            own.extend(bare.into_iter().filter(|name| !exact.contains(name)));
            own.retain(|name| taken.insert(name.clone()));
            let regional = on_bedrock.iter().find(|(name, _)| {
                name.is_regional
                    && name
                        .spellings()
                        .iter()
                        .any(|spelling| own.iter().any(|name| name == spelling))
            });
            let premium = regional.and_then(|(_, regional)| regional_premium(model, regional));
            if !own.is_empty() {
                write_model(&mut text, &own.join(" "), model, premium);
            }
            if OTHER_MAKERS.contains(maker) {
                open_prices.extend(own.into_iter().map(|name| (name, &model["prices"])));
            }
        }
    }
    let mut others: Vec<_> = providers
        .iter()
        .filter(|it| !CLOSED_MAKERS.iter().chain(OTHER_MAKERS).any(|maker| id(it) == *maker))
        .collect();
    // One that resells nothing is a maker that the list has gained.
    others.sort_by_key(|provider| (resells(provider, &taken), id(provider) != FIRST_RESELLER));
    for provider in others {
        write_offers(&mut text, provider, &mut taken, &mut open_prices);
    }
    text.into()
}

/// Whether it lists another maker's models.
fn resells(provider: &Value, makers_names: &HashSet<String>) -> bool {
    let mut ids = items(&provider["models"]).iter().map(id);
    ids.any(|id| id.contains('/') || makers_names.contains(&Name::read(id).plain))
}

/// A model that has no price yet gets this provider's. One that has another gets a row for this provider.
fn write_offers<'a>(
    text: &mut String,
    provider: &'a Value,
    taken: &mut HashSet<String>,
    open_prices: &mut HashMap<String, &'a Value>,
) {
    let mut seen = HashSet::new();
    for model in items(&provider["models"]) {
        let name = Name::read(id(model));
        let is_closed = CLOSED_BRANDS.iter().any(|brand| name.plain.contains(brand))
            && !name.plain.starts_with("gpt-oss");
        // A word such as `auto` is no model's name, and a gift holds only under its own name.
        let is_usable = is_plain(&name.plain)
            && name.plain.contains('-')
            && !name.is_free
            && latest_rate(model).is_some_and(|rate| rate > 0.0);
        if is_closed || !is_usable || !seen.insert(name.plain.clone()) {
            continue;
        }
        if taken.insert(name.plain.clone()) {
            write_model(text, &name.plain, model, None);
            open_prices.insert(name.plain, &model["prices"]);
        } else if open_prices.get(&name.plain).is_some_and(|prices| **prices != model["prices"])
            && is_plain(id(provider))
            && !id(provider).contains('_')
        {
            write_model(text, &format!("{}/{}", id(provider), name.plain), model, None);
        }
    }
}

fn is_plain(name: &str) -> bool {
    !name.is_empty()
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}

fn latest_rate(model: &Value) -> Option<f64> {
    rate(&periods(model).last()?.1["output_mtok"], 0)
}

fn id(model: &Value) -> &str {
    model["id"].as_str().unwrap_or_default()
}

/// Its id and the literal names in its match rule, as they are looked up.
fn names(model: &Value) -> Vec<String> {
    let mut given = vec![id(model)];
    let mut clauses = vec![&model["match"]];
    while let Some(clause) = clauses.pop() {
        clauses.extend(items(&clause["or"]).iter().rev());
        given.extend(clause["equals"].as_str().or(clause["starts_with"].as_str()));
    }
    let mut names = Vec::new();
    for name in given {
        let name = name
            .to_lowercase()
            .split('@')
            .next()
            .unwrap_or_default()
            .replace('.', "-")
            .trim_matches('-')
            .to_owned();
        if is_plain(&name) && !names.contains(&name) {
            names.push(name);
        }
    }
    names
}

/// None for prices that apply at some hours of the day.
fn period(conditional: &Value) -> Option<Period<'_>> {
    let constraint = &conditional["constraint"];
    let from = if constraint.is_null() { "" } else { constraint["start_date"].as_str()? };
    Some((from, &conditional["prices"]))
}

fn periods(model: &Value) -> Vec<Period<'_>> {
    match &model["prices"] {
        Value::Array(conditionals) => conditionals.iter().filter_map(period).collect(),
        prices => vec![("", prices)],
    }
}

fn rate(price: &Value, above: u64) -> Option<f64> {
    let step = items(&price["tiers"])
        .iter()
        .rfind(|step| step["start"].as_u64().is_some_and(|start| start <= above));
    step.map_or(price.get("base").unwrap_or(price), |step| &step["price"]).as_f64()
}

fn regional_premium(model: &Value, regional: &Value) -> Option<f64> {
    let premium = (latest_rate(regional)? / latest_rate(model)? * 100.0).round() / 100.0;
    // Anything else is another price list, not a premium.
    (premium > 1.0 && premium < 1.5).then_some(premium)
}

/// The hours of a price that applies only within them, as in `00:30-16:30`. The list gives them in UTC.
fn hours(conditional: &Value) -> Option<String> {
    let time = |key: &str| conditional["constraint"][key].as_str()?.get(.."00:00".len());
    Some(format!("{}-{}", time("start_time")?, time("end_time")?))
}

/// One row for each tier, period and prompt size.
fn write_model(text: &mut String, names: &str, model: &Value, premium: Option<f64>) {
    let cell = |number: Option<f64>| number.map(|number| number.to_string()).unwrap_or_default();
    let mut write_rows = |prices: [&Value; 6], from: &str, tier: &str| {
        let steps = prices
            .iter()
            .flat_map(|price| items(&price["tiers"]))
            .filter_map(|step| step["start"].as_u64());
        for above in steps.chain([0]).collect::<BTreeSet<_>>() {
            let rates = prices.map(|price| rate(price, above));
            if rates[0].is_some() && rates[1].is_some() {
                let window = cell(model["context_window"].as_f64());
                let rates = rates.map(cell).join(",");
                let above = cell((above > 0).then_some(above as f64));
                *text +=
                    &format!("{names},{window},{from},{above},{rates},{tier},{}\n", cell(premium));
            }
        }
    };
    let tier_of = |variant: &Value| {
        let (_, tier) = ["speed", "service_tier", "processing"]
            .iter()
            .find_map(|key| variant["when"].as_object()?.get_key_value(*key))?;
        Some(tier_name(tier.as_str()?))
    };
    let standard = periods(model);
    let variants = items(&model["price_variants"]);
    let tiers: BTreeSet<_> = variants.iter().filter_map(tier_of).chain([STANDARD.into()]).collect();
    for tier in tiers {
        let own = variants
            .iter()
            .filter(|variant| tier != STANDARD && tier_of(variant).as_ref() == Some(&tier));
        let mut changes: Vec<_> = own.filter_map(period).collect();
        changes.sort_by_key(|(from, _)| *from);
        // A tier's first date is when its price was looked up, so that price stands for earlier days too.
        let opening = changes.first().map_or("", |(from, _)| from);
        let days: BTreeSet<_> =
            standard.iter().chain(&changes).map(|(from, _)| (*from).max(opening)).collect();
        for day in days {
            let in_force = |periods: &[Period<'_>]| {
                periods.iter().rfind(|(from, _)| *from <= day).map(|(_, prices)| (*prices).clone())
            };
            let changed = in_force(&changes).unwrap_or_default();
            let base = in_force(&standard).unwrap_or_default();
            let prices = RATES.map(|name| changed.get(name).unwrap_or(&base[name]));
            write_rows(prices, if day == opening { "" } else { day }, &tier);
        }
    }
    for conditional in items(&model["prices"]) {
        if let Some(hours) = hours(conditional) {
            write_rows(RATES.map(|name| &conditional["prices"][name]), &hours, STANDARD);
        }
    }
}
