//! Secrets that show what they are by their own shape: services' tokens, and addresses that hold one.
//! The prefixes are those that the services publish, as gitleaks and GitHub's scanner list them.

use std::ops::Range;

use super::{Scan, is_value_byte, is_word_byte};

/// How tokens start, by the shortest whole token.
const PREFIXES: &[(usize, &[&str])] = &[
    (
        20,
        &[
            "AKIA", "ASIA", "ABIA", "ACCA", "LTAI", "xoxb-", "xoxp-", "xoxa-", "xoxs-", "xoxo-",
            "xoxr-", "xoxe", "xapp-",
        ],
    ),
    (
        23,
        &[
            "sk-", "sk_live_", "sk_test_", "sk_prod_", "rk_live_", "rk_test_", "rk_prod_", "ya29.",
            "tskey-",
        ],
    ),
    (
        23,
        &[
            "glpat-", "glptt-", "glrt-", "gldt-", "glcbt-", "glft-", "glffct-", "glimt-",
            "glagent-", "gloas-", "glsoat-",
        ],
    ),
    (
        24,
        &[
            "ghp_",
            "gho_",
            "ghu_",
            "ghs_",
            "ghr_",
            "github_pat_",
            "GR1348941",
            "sq0atp-",
            "sq0csp-",
            "hvs.",
            "hvb.",
        ],
    ),
    (28, &["GOCSPX-", "dckr_pat_", "whsec_", "NRAK-", "NRII-", "ATBB", "sb_secret_", "FLWSECK"]),
    (
        34,
        &[
            "AIza", "hf_", "npm_", "pypi-", "eyJ", "ops_eyJ", "dapi", "p8e-", "api_org_",
            "sha256~", "tvly-", "pplx-",
        ],
    ),
    (
        34,
        &[
            "shpat_", "shpca_", "shppa_", "shpss_", "glc_", "glsa_", "r8_", "gsk_", "xai-",
            "lsv2_", "figd_", "A3-",
        ],
    ),
    (
        40,
        &[
            "lin_api_", "ntn_", "secret_", "sbp_", "pul-", "dp.pt.", "dp.st.", "dp.ct.", "pscale_",
            "fo1_", "fm2_", "sgp_",
        ],
    ),
    (
        40,
        &[
            "nvapi-",
            "pcsk_",
            "phx_",
            "tfp_",
            "pnu_",
            "shippo_",
            "duffel_",
            "fio-u-",
            "ico-",
            "rubygems_",
            "HRKU-",
        ],
    ),
    (40, &["sntrys_", "sntryu_", "nfp_", "vcp_", "bkua_", "CCIPAT_", "sk.eyJ", "1//0"]),
    (
        56,
        &[
            "SG.",
            "dop_v1_",
            "doo_v1_",
            "dor_v1_",
            "PMAK-",
            "xkeysib-",
            "AGE-SECRET-KEY-1",
            "AKCp",
            "cmVmd",
            "ATATT3",
        ],
    ),
    (
        56,
        &[
            "EZAK",
            "EZTK",
            "dt0c01.",
            "CLOJARS_",
            "rdme_",
            "s-s4t2",
            "ABSK",
            "bedrock-api-key-",
            "EAAA",
            "EAAC",
            "EAAM",
        ],
    ),
    // The header of a private key, in base64 once more.
    (
        100,
        &[
            "LS0tLS1CRUdJTiBSU0EgUFJJ",
            "LS0tLS1CRUdJTiBQUklWQVRF",
            "LS0tLS1CRUdJTiBFQyBQUklW",
            "LS0tLS1CRUdJTiBPUEVOU1NI",
        ],
    ),
];
pub const SHORTEST: usize = 20;

/// Addresses whose remaining path lets anyone post.
const WEBHOOKS: &[&str] = &[
    "hooks.slack.com/services/",
    "hooks.slack.com/workflows/",
    "hooks.slack.com/triggers/",
    "discord.com/api/webhooks/",
    "discordapp.com/api/webhooks/",
    "webhook.office.com/webhookb2/",
    "hooks.zapier.com/hooks/",
    "api.telegram.org/bot",
];

/// The secret that starts at `word`, or inside it.
pub fn at(scan: &Scan<'_>, word: &Range<usize>) -> Option<Range<usize>> {
    let own = match scan.bytes.get(word.end) {
        Some(b':') if scan.bytes[word.end..].starts_with(b"://") => {
            address_password(scan, word.end + 3)
        }
        Some(b':') => telegram(scan, word).or_else(|| prefixed(scan, word)),
        Some(b'/') => webhook(scan, word).or_else(|| prefixed(scan, word)),
        Some(b'~') if scan.bytes[word.end - 1] == b'Q' && (4..8).contains(&word.len()) => {
            // Microsoft Entra's client secrets.
            let end = scan.run_end(word.end, |byte| is_word_byte(byte) || byte == b'~');
            Some(word.start..end).filter(|secret| (37..=44).contains(&secret.len()))
        }
        _ => prefixed(scan, word).or_else(|| by_form(scan, word)),
    };
    own.or_else(|| joined(scan, word))
}

/// A token that is joined to a name, as in `old_ghp_…`. After a name, a short prefix is too often just its next part.
fn joined(scan: &Scan<'_>, word: &Range<usize>) -> Option<Range<usize>> {
    const LONGEST_NAME: usize = 64;
    const PLAIN_STARTS: &[&str] =
        &["gh", "github_pat_", "glpat-", "xox", "sk-ant-", "sk-proj-", "sk_live_", "AKIA", "AIza"];
    let last_start = word.end.saturating_sub(SHORTEST).min(word.start + LONGEST_NAME);
    (word.start + 1..=last_start)
        .filter(|start| matches!(scan.bytes[start - 1], b'_' | b'-' | b'.'))
        .filter(|start| PLAIN_STARTS.iter().any(|plain| scan.text[*start..].starts_with(plain)))
        .find_map(|start| prefixed(scan, &(start..word.end)))
}

fn prefixed(scan: &Scan<'_>, word: &Range<usize>) -> Option<Range<usize>> {
    let goes_on = matches!(scan.bytes.get(word.end), Some(b'+' | b'/' | b'~'));
    if word.len() < SHORTEST && !goes_on && !scan.is_cut_at(word.end) {
        return None;
    }
    // A line of a diff may start with a dash.
    let start = scan.run_end(word.start, |byte| byte == b'-');
    let rest = &scan.bytes[start..];
    let first = *scan.bytes.get(start)?;
    let starts_it =
        |prefix: &&&str| prefix.as_bytes()[0] == first && rest.starts_with(prefix.as_bytes());
    let (shortest, prefix) = PREFIXES
        .iter()
        .find_map(|(shortest, all)| Some((*shortest, all.iter().find(starts_it)?)))?;
    let is_base64 =
        shortest >= 56 || prefix.contains("eyJ") || ["glc_", "sntrys_", "fm2_"].contains(prefix);
    let end = scan.run_end(start + prefix.len(), |byte| {
        is_word_byte(byte) || is_base64 && b"+/=".contains(&byte)
    });
    let token = scan.text[start..end].trim_end_matches('.');
    let body = token.get(prefix.len()..).unwrap_or_default();
    let is_secret = if scan.is_cut_at(end) && token.len() < shortest {
        !body.is_empty() && (prefix.len() > 3 || is_random(body))
    } else if prefix.bytes().all(|byte| byte.is_ascii_uppercase()) && shortest == SHORTEST {
        (20..=30).contains(&token.len()) && !body.contains(['_', '-', '.'])
    } else {
        token.len() >= shortest && is_random(body)
    };
    is_secret.then_some(start..if scan.is_cut_at(end) { end } else { start + token.len() })
}

/// Words joined by dashes or underscores are a name, whatever they start with.
fn is_random(body: &str) -> bool {
    let has_case = |part: &str, case: fn(&u8) -> bool| part.as_bytes().iter().any(case);
    let is_mixed = |part: &str| {
        let kinds = [u8::is_ascii_digit, u8::is_ascii_uppercase, u8::is_ascii_lowercase];
        kinds.into_iter().filter(|kind| has_case(part, *kind)).count() > 1
    };
    let is_plain_word = |part: &str| {
        part.len() < 16
            && !is_mixed(part)
            && (part.len() < 5 || !has_case(part, u8::is_ascii_digit))
    };
    !body.split(['-', '_', '.']).all(is_plain_word)
}

/// Tokens with no prefix, or too short a one to go by alone.
fn by_form(scan: &Scan<'_>, word: &Range<usize>) -> Option<Range<usize>> {
    if word.len() < 34 {
        return None;
    }
    let text = scan.text[word.clone()].trim_end_matches('.');
    let is_hex = |part: &str, length: usize| {
        part.len() == length && part.bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    let parts: Vec<_> = text.splitn(4, '.').collect();
    let is_twilio_or_mailgun = ["SK", "key-"]
        .iter()
        .any(|prefix| text.strip_prefix(prefix).is_some_and(|rest| is_hex(rest, 32)));
    let is_mailchimp = text
        .rsplit_once("-us")
        .is_some_and(|(key, zone)| is_hex(key, 32) && zone.parse::<u8>().is_ok());
    let is_secret = match parts[..] {
        [_, "atlasv1", key] => key.len() >= 60,
        [id, key] => id.starts_with("pat") && id.len() == 17 && is_hex(key, 64),
        // A Discord bot's.
        [id, time, key] => {
            id.starts_with(['M', 'N', 'O'])
                && (24..=28).contains(&id.len())
                && time.len() == 6
                && key.len() >= 27
        }
        _ => is_twilio_or_mailgun || is_mailchimp,
    };
    is_secret.then_some(word.start..word.start + text.len())
}

fn telegram(scan: &Scan<'_>, word: &Range<usize>) -> Option<Range<usize>> {
    let is_id =
        (8..=12).contains(&word.len()) && scan.bytes[word.clone()].iter().all(u8::is_ascii_digit);
    let key =
        Some(word.end + 1).filter(|start| is_id && scan.bytes[*start..].starts_with(b"AA"))?;
    Some(key..scan.run_end(key, is_word_byte)).filter(|key| key.len() >= 34)
}

fn webhook(scan: &Scan<'_>, host: &Range<usize>) -> Option<Range<usize>> {
    let name = &scan.text[host.clone()];
    if !name.ends_with(".com") && !name.ends_with(".org") {
        return None;
    }
    let path_of = |known: &&'static str| {
        let (known_host, path) = known.split_at(known.find('/')?);
        Some(path)
            .filter(|path| name.ends_with(known_host) && scan.text[host.end..].starts_with(path))
    };
    let start = host.end + WEBHOOKS.iter().find_map(path_of)?.len();
    Some(start..scan.run_end(start, is_value_byte))
        .filter(|path| path.len() >= 16 || scan.is_cut_at(path.end))
}

fn address_password(scan: &Scan<'_>, start: usize) -> Option<Range<usize>> {
    let end = scan.run_end(start, |byte| byte.is_ascii_graphic() && !b"/\"'`".contains(&byte));
    let authority = &scan.bytes[start..end];
    let Some(at) = memchr::memrchr(b'@', authority) else {
        let after_colon = start + memchr::memchr(b':', authority)? + 1..end;
        let is_port = scan.bytes[after_colon.clone()].iter().all(u8::is_ascii_digit);
        return if scan.is_cut_at(end) && !is_port { Some(after_colon) } else { None };
    };
    match memchr::memchr(b':', &authority[..at]) {
        Some(colon) if matches!(authority[colon + 1], b'$' | b'{' | b'<' | b'[') => None,
        // A long user name with no password, or a stock one, is the token.
        Some(colon) if colon < 32 => Some(start + colon + 1..start + at),
        _ => Some(start..start + at)
            .filter(|user| user.len() >= 32 && !matches!(authority[0], b'$' | b'{')),
    }
}
