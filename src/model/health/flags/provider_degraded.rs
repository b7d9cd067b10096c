//! The provider has returned errors.

use super::Severity::Warning;
use super::{Detector, Finding, Flag, FlagCode, found};
use crate::model::health::subject::Subject;
use crate::model::health::symptoms::Symptoms;
use crate::model::text::figures::counted;

pub const FLAG: Flag = Flag {
    code: FlagCode("provider_degraded"),
    label: "Provider degraded",
    check: Detector::Over(check),
    limits: &[],
};

fn check(_: &Subject, symptoms: &Symptoms) -> Option<Finding> {
    let troubles =
        symptoms.provider.iter().filter_map(|(seq, trouble)| Some((*seq, trouble.as_deref()?)));
    let (evidence, words): (Vec<_>, Vec<_>) = troubles.unzip();
    let latest = words.last()?.trim_end_matches('.');
    found(
        Warning,
        format!("{} from the provider, last: {latest}.", counted(words.len() as u64, "error")),
        evidence,
    )
}
