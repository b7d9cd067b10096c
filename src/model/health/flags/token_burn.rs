//! It has used `warn_total_tokens`, or 80% of a token limit.

use super::Severity::Warning;
use super::{Detector, Finding, Flag, FlagCode, burning, found};
use crate::model::health::rule::Rule;
use crate::model::health::subject::Subject;
use crate::model::policy::Setting;
use crate::model::text::figures::grouped;

pub const FLAG: Flag = Flag {
    code: FlagCode("token_burn"),
    label: "Token burn",
    check: Detector::Now(check),
    limits: &[Rule::Tokens, Rule::ProcessedTokens, Rule::TokensNear],
};

fn check(subject: &Subject) -> Option<Finding> {
    let tokens = subject.total.tokens?;
    let against = |verb, count: u64, limit, warning| {
        burning(subject, count as f64, limit, warning)
            .map(|end| format!("{verb} {} tokens{end}", grouped(count)))
    };
    let detail =
        against("Used", tokens.total(), Setting::MaxTotalTokens, Some(Setting::WarnTotalTokens))
            .or_else(|| {
                against("Processed", tokens.processed(), Setting::MaxProcessedTokens, None)
            })?;
    found(Warning, detail, [subject.spend_seq])
}
