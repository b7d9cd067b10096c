//! What an approval raises.

use serde::{Deserialize, Serialize};

use crate::model::health::Breach;
use crate::model::policy::{Policy, Setting, Value};

/// A limit that an approval changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Grant {
    #[schemars(with = "String")]
    pub setting: Setting,
    pub from: Value,
    pub to: Value,
}

impl std::fmt::Display for Grant {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let unit = self.setting.unit();
        write!(f, "{} from {} to {}", self.setting.name(), unit.show(self.from), unit.show(self.to))
    }
}

/// What approving the breaches in `asked` would raise, given what is in breach `now`.
pub fn grants(policy: &Policy, asked: &[Breach], now: &[Breach]) -> Vec<Grant> {
    let budgets = now
        .iter()
        .filter(|breach| breach.code.is_budget() && asked.iter().any(|it| it.code == breach.code));
    let grant = |breach: &Breach| {
        let setting = breach.code.setting();
        Grant {
            setting,
            from: policy.value(setting),
            to: Value::Number(policy.raised(setting, breach.value)),
        }
    };
    budgets.map(grant).collect()
}
