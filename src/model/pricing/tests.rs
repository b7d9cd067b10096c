use super::*;

fn cost(prices: &Prices, model: &str, day: &str, usage: &Usage) -> Option<f64> {
    prices.cost(model, format!("{day}T00:00:00Z").parse().unwrap(), usage).map(Money::usd)
}

fn input(tokens: u64) -> Usage {
    Usage { input_tokens: Some(tokens), ..Usage::default() }
}

#[test]
fn hour_long_cache_writes_cost_more() {
    let prices = Prices::default();
    let mut usage = Usage { cache_creation_tokens: Some(1_000_000), ..Usage::default() };
    assert_eq!(cost(&prices, "claude-sonnet-4-6", "2026-06-01", &usage), Some(3.75));
    usage.cache_creation_1h_tokens = Some(1_000_000);
    assert_eq!(cost(&prices, "claude-sonnet-4-6", "2026-06-01", &usage), Some(6.0));
}

#[test]
fn the_rate_follows_the_prompt_size_and_the_date() {
    let prices = Prices::default();
    assert_eq!(cost(&prices, "claude-sonnet-4-6", "2026-03-01", &input(200_000)), Some(0.6));
    assert_eq!(cost(&prices, "claude-sonnet-4-6", "2026-03-01", &input(300_000)), Some(1.8));
    assert_eq!(cost(&prices, "claude-sonnet-4-6", "2026-04-01", &input(300_000)), Some(0.9));
}

#[test]
fn gateway_spellings_match_and_lookalikes_do_not() {
    let price = |model| cost(&Prices::default(), model, "2026-06-01", &input(100_000));
    for model in [
        "claude-haiku-4-5-20251001",
        "global.anthropic.claude-haiku-4-5-20251001-v1:0",
        "anthropic/Claude-Haiku-4.5",
        "claude-haiku-4-5@20251001",
        "claude-haiku-4-5[1m]",
        "anthropic/claude-haiku-4.5:nitro",
        "anthropic:claude-haiku-4-5",
        "databricks-claude-haiku-4-5",
    ] {
        assert_eq!(price(model), Some(0.1), "{model}");
    }
    assert_eq!(price("gemini-3.1-pro-preview-customtools"), Some(0.2));
    assert_eq!(price("claude-haiku-4-5-turbo"), None);
    assert_eq!(price("claude-opus-4-99"), None);
    assert_eq!(price(""), None);
}

#[test]
fn an_override_wins_and_changes_the_revision() {
    let own = Rates { input: 2.0, ..Rates::default() };
    let prices = Prices::new(&[("claude-haiku-4.5".to_owned(), own)].into());
    assert_eq!(
        cost(&prices, "claude-haiku-4-5-20251001", "2026-06-01", &input(100_000)),
        Some(0.2)
    );
    assert_eq!(prices.context_window("claude-haiku-4-5"), Some(200_000));
    assert_ne!(prices.revision(), Prices::default().revision());
}

fn today(model: &str, usage: &Usage) -> Option<f64> {
    cost(&Prices::default(), model, "2026-12-29", usage)
}

#[test]
fn clouds_and_aliases_have_their_own_prices() {
    let price = |model| today(model, &input(100_000));
    assert_eq!(price("us.anthropic.claude-haiku-4-5-20251001-v1:0"), Some(0.11));
    assert_eq!(
        price("arn:aws:bedrock:eu-west-1:1:inference-profile/eu.anthropic.claude-opus-4-6-v1"),
        Some(0.55)
    );
    assert_eq!(price("us.anthropic.claude-3-5-haiku-20241022-v1:0"), Some(0.08));
    assert_eq!(price("openai.gpt-5.4"), Some(0.275));
    assert_eq!(price("openai/gpt-5.4:nitro"), Some(0.25));
    assert_eq!(price("gemini-2.0-flash-001"), Some(0.01));
    assert_eq!(price("gemini-pro-latest"), price("gemini-3.1-pro-preview"));
    assert_eq!(price("gemini-pro"), Some(0.0125));
    assert_eq!(price("openai/gpt-oss-20b:free"), Some(0.0));
    assert_eq!([price("gpt-5.4-001"), price("gpt-oss:20b"), price("notopenai.gpt-5.4")], [None; 3]);
}

#[test]
fn a_tier_and_a_region_change_the_price() {
    let tier = |tier: &str| Usage { service_tier: Some(tier.into()), ..input(100_000) };
    assert_eq!(today("claude-opus-4-8", &tier("fast")), Some(1.0));
    assert_eq!(today("gpt-5.5", &tier("Priority")), Some(1.25));
    assert_eq!(today("gpt-5.5", &tier("flex")), Some(0.25));
    assert_eq!(today("gpt-5.5", &tier("default")), Some(0.5));
    assert_eq!(today("claude-opus-4-7", &tier("fast")), Some(1.0));
    assert_eq!(
        today("claude-opus-4-8", &Usage { region: Some("us".into()), ..tier("fast") }),
        Some(1.1)
    );
}

#[test]
fn a_model_with_no_price_is_assumed_to_cost_the_most_of_its_family() {
    let prices = Prices::default();
    let now = "2026-12-29T00:00:00Z".parse().unwrap();
    let assumed = |model| prices.assumed_cost(model, now, &input(100_000)).map(Money::usd);
    assert_eq!(assumed("claude-opus-9"), Some(0.5));
    assert_eq!(assumed("team-opus-9-1"), Some(0.5));
    assert_eq!(assumed("claude-haiku-9-20280101"), Some(0.1));
    assert_eq!(assumed("claude-nova-7"), Some(1.0));
    assert_eq!(assumed("gpt-9-astra"), Some(1.0));
    assert_eq!(assumed("gemini-9-pro"), Some(0.2));
    assert_eq!([assumed("home-made"), assumed("o-1"), assumed("")], [None; 3]);
}

#[test]
fn the_newer_table_prices_a_model_and_the_other_fills_in() {
    let table = |day| Some(format!("# as of {day}\ngpt-5-4,,,,7,7\nbrand-new,,,,1,1\n"));
    let price = |day, model| {
        cost(&Prices::default().with_update(table(day)), model, "2026-12-29", &input(100_000))
    };
    assert_eq!(
        [price("2099-01-01", "gpt-5.4"), price("2020-01-01", "gpt-5.4")],
        [Some(0.7), Some(0.25)]
    );
    assert_eq!(
        [price("2020-01-01", "brand-new"), price("2099-01-01", "gpt-5.5")],
        [Some(0.1), Some(0.5)]
    );
}

#[test]
fn every_built_in_row_is_valid() {
    let table = Table::read(Table::BUILT_IN.text(), Timestamp::default()).unwrap();
    assert!(table.models().count() > 100 && table.listed_on().day() > 20_000);
    assert_eq!(
        Table::read("# prices\r\n\r\nm,,,,1,-2\r\n", Timestamp::default()).unwrap_err().0,
        3
    );
}

#[test]
fn published_prices_become_rows() {
    let stepped = serde_json::json!({"base": 1, "tiers": [{"start": 100, "price": 2}]});
    let published = serde_json::json!({"units": {}, "providers": [{"id": "openai", "models": [{
        "id": "gpt-8.1", "match": {"or": [{"equals": "gpt-latest"}, {"contains": "gpt"}]},
        "prices": [
            {"prices": {"input_mtok": stepped, "output_mtok": 4}},
            {"constraint": {"start_date": "2027-02-01"}, "prices": {"input_mtok": 3, "output_mtok": 5}},
        ],
        "price_variants": [{"when": {"service_tier": "priority"}, "prices": {"output_mtok": 9},
                            "constraint": {"start_date": "2027-03-01"}}],
    }]}]});
    let table = genai::table(&published, Timestamp::default());
    let rows: Vec<_> = table
        .text()
        .lines()
        .filter_map(|line| line.strip_prefix("gpt-8-1 gpt-latest gpt,"))
        .collect();
    assert_eq!(
        rows,
        [",,,1,4,,,,,,", ",,100,2,4,,,,,,", ",2027-02-01,,3,5,,,,,,", ",,,3,9,,,,,fast,"]
    );
}

#[test]
fn a_table_is_read_by_its_header_however_it_was_saved() {
    let read = |text| {
        Table::read(text, Timestamp::default())
            .map(|table| table.text().lines().last().unwrap().to_owned())
    };
    let saved = [
        "m,,,,1.5,8",
        "names,input,output\nm,1.5,8,\n,,\n",
        "Output; Names; note; Input\r\n8; M; cheap, fast; 1.5\r\n",
        "\"names\"\t\"output\"\t\"input\"\n\"m\"\t\"8\"\t\"1.5\"",
    ];
    for text in saved {
        assert_eq!(read(text).unwrap(), "m,,,,1.5,8,,,,,,", "{text}");
    }
    assert_eq!(read("names;input;output\nm;1,500;8").unwrap_err().0, 2);
    assert_eq!(read("names,input,output\nm,1,500,8").unwrap_err().0, 2);
}
