//! One plan was announced `warn_repeated_plans` times.

use super::Severity::Warning;
use super::{Detector, Finding, Flag, FlagCode, found};
use crate::model::health::rule::Rule;
use crate::model::health::subject::Subject;
use crate::model::health::symptoms::Symptoms;
use crate::model::policy::Setting;

pub const FLAG: Flag = Flag {
    code: FlagCode("repeated_plan"),
    label: "Repeated plan",
    check: Detector::Over(check),
    limits: &[Rule::RepeatedPlan],
};

fn check(subject: &Subject, symptoms: &Symptoms) -> Option<Finding> {
    let plan = symptoms.plans.largest()?;
    subject.policy.reached(Setting::WarnRepeatedPlans, plan.count as f64)?;
    found(
        Warning,
        format!("The plan \"{}\" was announced {} times.", plan.about, plan.count),
        plan.evidence.clone(),
    )
}
