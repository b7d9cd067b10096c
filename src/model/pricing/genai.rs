//! Turns the JSON that pydantic/genai-prices publishes into a table of ours.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::name::Name;
use super::table::{COLUMNS, STANDARD, Table, tier_name};
use crate::model::event::Timestamp;

/// Those who sell their own models at one price all day. A reseller would give one name a second price.
const MAKERS: &[&str] = &["anthropic", "openai", "google", "x-ai", "moonshotai", "zai", "minimax"];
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
         # A row applies to its tier, from its date, to prompts above its size. Tokens per million, searches per thousand.\n\
         # {COLUMNS}\n",
        today.utc().date_naive()
    );
    let on_bedrock: Vec<_> = models_of("aws").map(|model| (Name::read(id(model)), model)).collect();
    let mut taken = HashSet::new();
    for maker in MAKERS {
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
        }
    }
    text.into()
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
        let is_plain = !name.is_empty()
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        if is_plain && !names.contains(&name) {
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
    let latest = |model| rate(&periods(model).last()?.1["output_mtok"], 0);
    let premium = (latest(regional)? / latest(model)? * 100.0).round() / 100.0;
    // Anything else is another price list, not a premium.
    (premium > 1.0 && premium < 1.5).then_some(premium)
}

/// One row for each tier, period and prompt size.
fn write_model(text: &mut String, names: &str, model: &Value, premium: Option<f64>) {
    let cell = |number: Option<f64>| number.map(|number| number.to_string()).unwrap_or_default();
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
            let steps = prices
                .iter()
                .flat_map(|price| items(&price["tiers"]))
                .filter_map(|step| step["start"].as_u64());
            for above in steps.chain([0]).collect::<BTreeSet<_>>() {
                let rates = prices.map(|price| rate(price, above));
                if rates[0].is_some() && rates[1].is_some() {
                    let window = cell(model["context_window"].as_f64());
                    let rates = rates.map(cell).join(",");
                    let from = if day == opening { "" } else { day };
                    let above = cell((above > 0).then_some(above as f64));
                    *text += &format!(
                        "{names},{window},{from},{above},{rates},{tier},{}\n",
                        cell(premium)
                    );
                }
            }
        }
    }
}
