//! It has spent `warn_cost_usd`, or 80% of its limit.

use super::Severity::Warning;
use super::{Detector, Finding, Flag, FlagCode, burning, found};
use crate::model::health::rule::Rule;
use crate::model::health::subject::Subject;
use crate::model::policy::Setting;

pub const FLAG: Flag = Flag {
    code: FlagCode("cost_burn"),
    label: "Cost burn",
    check: Detector::Now(check),
    limits: &[Rule::Cost, Rule::DailyCost, Rule::WeeklyCost, Rule::Quota, Rule::CostNear],
};

fn check(subject: &Subject) -> Option<Finding> {
    let usd = subject.counted_cost_usd()?;
    let end = burning(subject, usd, Setting::MaxCostUsd, Some(Setting::WarnCostUsd))?;
    found(Warning, format!("Spent {}{end}", subject.describe_cost(usd)), [subject.spend_seq])
}
