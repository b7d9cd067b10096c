//! The policy page: each setting with its value and where that comes from.

use crate::app::door::Scope;
use crate::app::inspect::PolicyView;
use crate::app::quality::simulate::Totals;
use crate::model::policy::{Setting, SettingUnit, Source, Value};
use crate::model::text::figures::counted;
use crate::ui::present::{self, short_id};
use crate::ui::tui::panel::{Panel, Row, Target};
use crate::ui::tui::theme::Ink;

const USUAL: [Setting; 5] = [
    Setting::MaxRuntimeMinutes,
    Setting::MaxTotalTokens,
    Setting::MaxCostUsd,
    Setting::MaxContextUsagePct,
    Setting::OnBreach,
];

pub fn owner(scope: &Scope, host: Option<&str>) -> String {
    let whose = match scope {
        Scope::Session(id) => format!("session {}", short_id(id)),
        Scope::Project(folder) => format!("project {folder}"),
        Scope::Default | Scope::Period(..) => "all sessions".into(),
    };
    whose + &present::on(host)
}

pub fn panel(view: &PolicyView, whose: &str, shows_more: bool) -> Panel {
    let policy = &view.policy;
    let rest =
        Setting::ALL.iter().copied().filter(|setting| shows_more && !USUAL.contains(setting));
    let width = if shows_more { 29 } else { 23 };
    let row = |setting: Setting| {
        let value = policy.value(setting);
        let source = view.source(setting);
        let shown = setting.unit().show(value);
        // What is shown may be rounded, and saving it untouched must change nothing.
        let typed = match value {
            Value::Number(number) if setting.unit() != SettingUnit::Duration => number.to_string(),
            _ => shown.clone(),
        };
        let ink = if source == Source::BuiltIn { Ink::Text } else { Ink::Key };
        let lead = [
            Ink::Heading.cell(setting.name(), width),
            ink.cell(shown, 11),
            Ink::Dim.cell(source.as_str(), 10),
        ];
        Row::prose(lead, Ink::Dim.of(setting.help()))
            .named(setting.name())
            .opens(Target::Setting(setting, typed))
    };
    let rules = view.rules.iter().map(|it| {
        let owner = match (it.source, it.name.clone()) {
            (Source::Session, Some(id)) => Some(Scope::Session(id)),
            (Source::Project, Some(folder)) => Some(Scope::Project(folder)),
            (Source::Default, _) => Some(Scope::Default),
            _ => None,
        };
        let lead = [
            Ink::Heading.cell("tool rule", width),
            Ink::Key.cell(&it.action, 11),
            Ink::Dim.cell(it.source.as_str(), 10),
        ];
        Row::prose(lead, Ink::Text.of(&it.rule))
            .opens(owner.map_or(Target::Nothing, |owner| Target::Rule(owner, it.rule.clone())))
    });
    let hidden = if shows_more {
        String::new()
    } else {
        format!(", {} of {} settings", USUAL.len(), Setting::ALL.len())
    };
    Panel::new("Policy", USUAL.into_iter().chain(rest).map(row).chain(rules), "")
        .noted(format!("for {whose}{hidden}"))
}

/// `held 3 of the latest 40 sessions and warned 2`.
pub fn outcome(totals: &Totals) -> String {
    let warned = if totals.only_warned > 0 {
        format!(" and warned {}", totals.only_warned)
    } else {
        String::new()
    };
    format!(
        "held {} of the latest {}{warned}",
        totals.held - totals.only_warned,
        counted(totals.replayed as u64, "session")
    )
}

pub fn history(totals: Option<&Totals>) -> Panel {
    let rows = totals.into_iter().flat_map(|totals| {
        let after = &totals.after_hold;
        let spent = format!(
            "After the first breach they took {} and {} tokens, for {}.",
            counted(after.steps, "more step"),
            present::tokens(after.total_tokens),
            present::cost(after.cost_usd, after.cost_is_estimate)
        );
        let sentences = [format!("The policies in force would have {}.", outcome(totals))]
            .into_iter()
            .chain((totals.held > 0).then_some(spent));
        let breaches = totals.by_breach.iter().map(|(rule, count)| {
            Row::new([Ink::Warn.of(format!("{count:>4} "))], Ink::Text.of(rule.label()))
        });
        sentences.map(|words| Row::prose([], Ink::Text.of(words))).chain(breaches)
    });
    Panel { is_text: true, ..Panel::new("On past sessions", rows, "Replaying…") }
}
