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
            if is_given && self.is_tightened_by(setting, wanted.value(setting)) {
                self.values[setting as usize] = (wanted.value(setting), Source::Repository);
            }
        }
        self.rules.merge(&ToolRules { remembered: Vec::new(), ..layer.rules.clone() });
        self
    }

    fn is_tightened_by(&self, setting: Setting, value: Value) -> bool {
        // A built-in limit only warns a person who is watching, so the same number is stricter too.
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
