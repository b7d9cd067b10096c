//! A repository's own policy. It comes from whoever wrote the repository, so it can only tighten.

use super::{Group, Layer, Policy, Setting, Source, ToolRules, Value};

impl Policy {
    /// Takes from `layer` its rules, and each value that is stricter than the one in force. A limit
    /// that an approval has raised stays raised.
    #[must_use]
    pub fn tightened(mut self, layer: &Layer, session: &[Group]) -> Self {
        let wanted = Self::default().under_for(layer, Source::Repository, session);
        for setting in Setting::ALL.iter().copied() {
            let is_given = wanted.source(setting) == Source::Repository
                && !self.raised_from.contains_key(&setting);
            // These come with the check, once that is trusted.
            let is_of_check = matches!(setting, Setting::VerifyTimeout | Setting::VerifyRetries);
            if is_given
                && !is_of_check
                && let Some(value) = self.tightened_value(setting, wanted.value(setting))
            {
                self.values[setting as usize] = (value, Source::Repository);
            }
        }
        self.rules.merge(&ToolRules { remembered: Vec::new(), ..layer.rules.clone() });
        self
    }

    /// What `setting` becomes when the repository gives it `value`. None if that changes nothing.
    fn tightened_value(&self, setting: Setting, value: Value) -> Option<Value> {
        if self.is_tightened_by(setting, value) {
            return Some(value);
        }
        if !self.is_gentle(setting) || !setting.is_limit() || !matches!(value, Value::Number(_)) {
            return None;
        }
        // A built-in limit only warns a person, so any limit that acts is stricter. With nobody
        // watching it acts itself, and stays.
        Some(if self.is_unattended { self.value(setting) } else { value })
    }

    fn is_tightened_by(&self, setting: Setting, value: Value) -> bool {
        let is_built_in = self.source(setting) == Source::BuiltIn;
        match (self.value(setting), value) {
            (Value::Off, Value::Number(_)) => true,
            (Value::Number(now), Value::Number(new)) if setting == Setting::MinScore => new > now,
            (Value::Number(now), Value::Number(new)) => new < now || is_built_in && new == now,
            (Value::Switch(now), Value::Switch(new)) => new && !now,
            (Value::Action(now), Value::Action(new)) => new > now,
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::policy::Action;

    #[test]
    fn a_limit_above_the_built_in_one_acts_and_loosens_nothing() {
        let layer = Layer::from_toml("max_cost_usd = 60\nmax_loop_warnings = 99").unwrap();
        for (is_unattended, limit) in [(false, 60.0), (true, 50.0)] {
            let policy = Policy { is_unattended, ..Policy::default() }.tightened(&layer, &[]);
            assert_eq!(policy.number(Setting::MaxCostUsd), Some(limit));
            assert_eq!(policy.action(Setting::MaxCostUsd, !is_unattended), Action::Approval);
            assert_eq!(policy.source(Setting::MaxLoopWarnings), Source::BuiltIn);
        }
    }

    #[test]
    fn nothing_in_the_file_loosens() {
        let layer = |toml| Layer::from_toml(toml).unwrap();
        let own = Policy::default()
            .under(&layer("max_cost_usd = 5\nmax_steps = 9\naction = 'pause'"), Source::Session);
        let loose = "enabled = false\nmax_cost_usd = 6\nmax_steps = 'off'\naction = 'warn'\nremembered = ['a']\nloop_repeats = 9";
        assert_eq!(own.clone().tightened(&layer(loose), &[]), own);
        assert_eq!(own.clone().tightened(&layer("preset = 'default'"), &[]), own);
        let tight = own
            .tightened(&layer("max_cost_usd = 4\nmax_runtime_minutes = 3\naction = 'stop'"), &[]);
        assert_eq!(
            [Setting::MaxCostUsd, Setting::MaxRuntimeMinutes].map(|it| tight.number(it)),
            [Some(4.0), Some(3.0)]
        );
        assert_eq!(tight.value(Setting::OnBreach), Value::Action(Action::Stop));
    }
}
