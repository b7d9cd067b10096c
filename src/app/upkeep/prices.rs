//! Takes a newer price table, from a file or an address.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use serde::Serialize;

use crate::app::context::Context;
use crate::app::ingest;
use crate::error::{Error, Result};
use crate::model::pricing::{Table, genai};
use crate::os::http;
use crate::os::system::{decode, replace_file};

/// Where genai-prices publishes its figures.
const PUBLISHED: &str = "https://genai-prices.pydantic.dev/v1/prices";
/// Many times the size of the published list.
const LARGEST_TABLE: u64 = 32 << 20;
const TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Debug, Serialize, serde::Deserialize, schemars::JsonSchema)]
pub struct PriceUpdate {
    pub source: String,
    /// Where the table is kept.
    pub file: String,
    pub listed_on: String,
    pub models: usize,
    /// Those that had no price before.
    pub new_models: Vec<String>,
    /// False if the built-in table is newer, and so still prices the models that it has.
    pub is_newest: bool,
}

/// Saves the table at `source`, or else the published one, and prices every stored session again.
pub fn update_prices(context: &Context, source: Option<&str>) -> Result<PriceUpdate> {
    let source = source.unwrap_or(PUBLISHED);
    let bytes = fetch(source)?;
    let text = decode(&bytes);
    let table = if text.trim_start().starts_with(['{', '[']) {
        let published = serde_json::from_str(&text)
            .map_err(|error| Error::Invalid(format!("{source}: not valid JSON: {error}")))?;
        genai::table(&published, context.now()).text().to_owned()
    } else {
        text.into_owned()
    };
    let table = Table::read(&table, context.now()).map_err(|(line, cause)| {
        Error::Invalid(format!("{source}:{line}: {cause}; the prices are unchanged"))
    })?;
    let models: BTreeSet<_> = table.models().collect();
    if models.is_empty() {
        return Err(Error::Invalid(format!(
            "{source} has no prices; give genai-prices' JSON or a table in sb's CSV"
        )));
    }
    let is_new = |model: &&&str| {
        context.store.prices.cost(model, context.now(), &Default::default()).is_none()
    };
    let new_models = models.iter().filter(is_new).map(|model| (*model).to_owned()).collect();
    let file = context.setup.paths.prices_file();
    replace_file(&file, table.text())?;
    ingest::refresh_folds(&context.setup.open()?)?;
    Ok(PriceUpdate {
        source: source.to_owned(),
        file: file.display().to_string(),
        listed_on: table.listed_on().utc().date_naive().to_string(),
        models: models.len(),
        new_models,
        is_newest: table.listed_on() >= Table::BUILT_IN.listed_on(),
    })
}

fn fetch(source: &str) -> Result<Vec<u8>> {
    let failed = |cause: String| {
        Error::Invalid(format!("cannot get {source}: {cause}; the prices are unchanged"))
    };
    let scheme = source.split_once("://").map(|(scheme, _)| scheme.to_lowercase());
    let input: Box<dyn Read> = if matches!(scheme.as_deref(), Some("http" | "https")) {
        let request = http::client(source, TIMEOUT).get(source).config().max_redirects(5).build();
        let response = request.call().map_err(|error| failed(error.to_string()))?;
        if !response.status().is_success() {
            return Err(failed(format!("HTTP {}", response.status())));
        }
        Box::new(response.into_body().into_reader())
    } else {
        Box::new(std::fs::File::open(source).map_err(Error::file("read", Path::new(source)))?)
    };
    let mut bytes = Vec::new();
    input
        .take(LARGEST_TABLE + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| failed(error.to_string()))?;
    if bytes.len() as u64 > LARGEST_TABLE {
        return Err(failed("it is over the limit of 32 MiB".into()));
    }
    Ok(bytes)
}
