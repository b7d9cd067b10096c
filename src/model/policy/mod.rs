//! Limits, thresholds and tool rules, layered default < project < session. Pure.

mod cap;
mod check;
mod layer;
mod matching;
mod schema;
mod section;
mod setting;
mod site;
mod tighten;
mod tool_rule;
mod value;

use std::collections::BTreeMap;

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

pub use cap::{Cap, SharedSpend};
pub use check::ProjectCheck;
pub use layer::{CheckSetting, Layer};
pub use matching::{Place, ReadCall, RuleVerdict};
pub use section::{Group, Section, is_same_agent};
pub use setting::Setting;
pub use site::Site;
pub use tool_rule::{ToolRule, ToolRules};
pub use value::{SettingUnit, Value, whole_if_possible};

use crate::model::event::words;

words! {
    /// What a breach does, from the mildest to the strongest.
    Action {
        /// Raise a flag and notify.
        Warn = "warn",
        /// Hold the agent until a person decides.
        Approval = "approval",
        /// Stop the agent until it is resumed.
        Pause = "pause",
        /// End the run.
        Stop = "stop",
    }
}

words! {
    /// A whole set of values, chosen by name.
    Preset { Default = "default", SecondBrain = "secondbrain" }
}

impl Preset {
    pub fn read(typed: &str) -> Result<Self, String> {
        Self::from_word(typed).ok_or_else(|| format!("the presets are {}", Self::choices()))
    }
}

words! {
    /// Where a setting's value came from.
    Source { BuiltIn = "built-in", Default = "default", Project = "project", Session = "session", Repository = "repository", Today = "today", ThisWeek = "this-week" }
}

/// Every setting's value for one session.
#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    values: [(Value, Source); Setting::ALL.len()],
    raised_from: BTreeMap<Setting, f64>,
    pub rules: ToolRules,
    pub check: ProjectCheck,
    /// For each cap, and known only where that is in force.
    shared_spend: [Option<SharedSpend>; Cap::ALL.len()],
    /// Known only where a limit on them is in force.
    pub quotas: Vec<crate::model::event::Quota>,
    /// Why a part of it could not be read, which leaves it unknown what the session may do.
    pub fault: Option<String>,
    /// The session runs in CI, where nobody answers a request.
    pub is_in_ci: bool,
    /// Nobody is at its terminal, so the built-in limits act.
    pub is_unattended: bool,
    is_action_chosen: bool,
}

impl Default for Policy {
    fn default() -> Self {
        let built_in = |at: usize| (Setting::ALL[at].value_in(Preset::Default), Source::BuiltIn);
        Self {
            values: std::array::from_fn(built_in),
            raised_from: BTreeMap::new(),
            rules: ToolRules::default(),
            check: ProjectCheck::default(),
            shared_spend: Default::default(),
            quotas: Vec::new(),
            fault: None,
            is_in_ci: false,
            is_unattended: false,
            is_action_chosen: false,
        }
    }
}

impl Policy {
    /// Lays `layer` over what is there.
    #[must_use]
    pub fn under(mut self, layer: &Layer, source: Source) -> Self {
        if let Some(preset) = layer.preset {
            // Our own preset leaves its limits as gentle as they are when nothing is set.
            let source = if preset == Preset::Default { Source::BuiltIn } else { source };
            for setting in Setting::ALL {
                self.values[*setting as usize] = (setting.value_in(preset), source);
            }
        }
        for (setting, value) in &layer.values {
            self.set(*setting, *value, source);
        }
        if let Some(setting) = &layer.verify {
            let command = setting.command().map(str::to_owned);
            self.check = ProjectCheck { command, source: Some(source), ..ProjectCheck::default() };
        }
        self.rules.merge(&layer.rules);
        self.raised_from.extend(&layer.raised_from);
        self
    }

    fn set(&mut self, setting: Setting, value: Value, source: Source) {
        self.values[setting as usize] = (value, source);
        self.is_action_chosen |= setting == Setting::OnBreach;
    }

    /// The same, and then those of its sections that fit the session by any of its names, the narrowest last.
    #[must_use]
    pub fn under_for(self, layer: &Layer, source: Source, session: &[Group]) -> Self {
        let mut policy = self.under(layer, source);
        let mut fitting: Vec<_> = layer
            .sections
            .iter()
            .filter(|it| session.iter().any(|name| it.group.includes(name)))
            .collect();
        fitting.sort_by_key(|section| section.group.narrowness());
        for (setting, value) in fitting.into_iter().flat_map(|section| &section.values) {
            policy.set(*setting, *value, source);
        }
        policy
    }

    pub fn shared_spend(&self, cap: Cap) -> Option<SharedSpend> {
        self.shared_spend[cap as usize]
    }

    pub fn set_shared_spend(&mut self, cap: Cap, spend: SharedSpend) {
        self.shared_spend[cap as usize] = Some(spend);
    }

    pub fn value(&self, setting: Setting) -> Value {
        self.values[setting as usize].0
    }

    pub fn source(&self, setting: Setting) -> Source {
        self.values[setting as usize].1
    }

    /// None when the setting is off.
    pub fn number(&self, setting: Setting) -> Option<f64> {
        match self.value(setting) {
            Value::Number(number) => Some(number),
            _ => None,
        }
    }

    /// A limit that is in force: none is while the policy is disabled.
    pub fn limit(&self, setting: Setting) -> Option<f64> {
        let limit = self.number(setting)?;
        if self.is_on(Setting::Enabled) { Some(limit) } else { None }
    }

    /// The threshold, if `value` has reached it.
    pub fn reached(&self, setting: Setting, value: f64) -> Option<f64> {
        self.number(setting).filter(|threshold| value >= *threshold)
    }

    pub fn is_on(&self, setting: Setting) -> bool {
        self.value(setting) == Value::Switch(true)
    }

    /// What breaching `limit` does. Limits that the user never chose only warn a person who is
    /// watching, a loop excepted.
    pub fn action(&self, limit: Setting, is_interactive: bool) -> Action {
        match self.value(Setting::OnBreach) {
            _ if self.is_gentle(limit) && is_interactive => Action::Warn,
            Value::Action(Action::Approval) if self.has_nobody_to_ask() => Action::Stop,
            Value::Action(action) => action,
            _ => Action::Warn,
        }
    }

    fn is_gentle(&self, limit: Setting) -> bool {
        self.source(limit) == Source::BuiltIn && limit != Setting::MaxLoopWarnings
    }

    /// The run is ended where it would be held, since a job must never wait on a request.
    pub fn has_nobody_to_ask(&self) -> bool {
        self.is_in_ci && !self.is_action_chosen
    }

    /// Every setting whose value is not the built-in one.
    pub fn chosen_settings(&self) -> impl Iterator<Item = Setting> {
        Setting::ALL.iter().copied().filter(|setting| self.source(*setting) != Source::BuiltIn)
    }

    /// The limits in force that the user chose.
    pub fn own_limits(&self) -> impl Iterator<Item = Setting> {
        self.chosen_settings().filter(|it| it.is_limit() && self.limit(*it).is_some())
    }

    pub fn has_rules(&self) -> bool {
        self.is_on(Setting::Enabled) && self.rules.all().next().is_some()
    }

    /// One of the user's own limits can stop the session.
    pub fn has_own_stopping_limit(&self) -> bool {
        self.own_limits().next().is_some()
            && self.value(Setting::OnBreach) != Value::Action(Action::Warn)
    }

    /// The limit as it was before any approval raised it.
    pub fn original(&self, limit: Setting) -> Option<f64> {
        self.raised_from.get(&limit).copied().or(self.number(limit))
    }

    /// What an approval raises a budget to: what is used plus half the original limit.
    pub fn raised(&self, limit: Setting, used: f64) -> f64 {
        let half = self.original(limit).unwrap_or_default() / 2.0;
        // A cost limit of zero would otherwise be breached again at once.
        limit.unit().round_up(used + if half >= 1e-6 { half } else { 0.01 })
    }
}

impl Serialize for Policy {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        for setting in Setting::ALL {
            map.serialize_entry(setting.name(), &self.value(*setting))?;
        }
        map.serialize_entry("verify", &self.check.command)?;
        map.serialize_entry("ask", &self.rules.ask)?;
        map.serialize_entry("deny", &self.rules.deny)?;
        map.end()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn layer(toml: &str) -> Layer {
        Layer::from_toml(toml).unwrap()
    }

    #[test]
    fn the_nearest_layer_wins_each_setting() {
        let policy = Policy::default()
            .under(
                &layer("max_cost_usd = 1\nmax_total_tokens = 10\nmax_runtime_minutes = 5"),
                Source::Default,
            )
            .under(&layer("max_cost_usd = 2\nmax_total_tokens = 20"), Source::Project)
            .under(&layer("max_cost_usd = 'off'"), Source::Session);
        assert_eq!(policy.number(Setting::MaxCostUsd), None);
        assert_eq!(policy.number(Setting::MaxTotalTokens), Some(20.0));
        assert_eq!(policy.source(Setting::MaxRuntimeMinutes), Source::Default);
    }

    #[test]
    fn the_narrowest_section_that_fits_wins() {
        let file = layer(
            "max_steps = 9\n[[limits]]\nagent = 'a'\nmodel = 'M'\nmax_steps = 1\n[[limits]]\nagent = 'a'\nmax_steps = 2\n\
             [[limits]]\nproject = '/p'\nmax_steps = 3",
        );
        let steps = |agent: &str, model: &str, project: &str| {
            let [agent, model, project] = [agent, model, project].map(|part| Some(part.to_owned()));
            Policy::default()
                .under_for(&file, Source::Default, &[Group { agent, model, project }])
                .number(Setting::MaxSteps)
        };
        let found = [
            steps("a", "m", "/p"),
            steps("a", "n", "/"),
            steps("b", "m", "/p/q"),
            steps("b", "m", "/pq"),
        ];
        assert_eq!(found, [1.0, 2.0, 3.0, 9.0].map(Some));
        assert_eq!(Layer::from_json(&file.to_json()).unwrap(), file);
        assert_eq!(layer(&file.to_toml()), file);
    }

    #[test]
    fn only_loops_and_chosen_limits_interrupt_a_person() {
        let policy = Policy::default().under(&layer("max_total_tokens = 10"), Source::Default);
        assert_eq!(policy.action(Setting::MaxCostUsd, true), Action::Warn);
        assert_eq!(policy.action(Setting::MaxCostUsd, false), Action::Approval);
        assert_eq!(policy.action(Setting::MaxLoopWarnings, true), Action::Approval);
        assert_eq!(policy.action(Setting::MaxTotalTokens, true), Action::Approval);
    }
}
