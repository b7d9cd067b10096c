//! The policy page: the limits, caps, rules and check in force, over the sessions that they would have held.

use crate::app::door::Scope;
use crate::app::inspect::{PlacedRule, PolicyView};
use crate::app::quality::simulate::{Replayed, Simulation, Totals};
use crate::app::remote::Address;
use crate::model::policy::{Action, Setting, SettingUnit, Source, Value};
use crate::model::text::figures::counted;
use crate::ui::present::{self, short_id};
use crate::ui::tui::page::Page;
use crate::ui::tui::panel::{Column, Panel, Row, Target};
use crate::ui::tui::theme::Ink;

/// These are listed even when they are off.
const USUAL: [Setting; 7] = [
    Setting::MaxRuntimeMinutes,
    Setting::MaxTotalTokens,
    Setting::MaxCostUsd,
    Setting::MaxDailyCostUsd,
    Setting::MaxWeeklyCostUsd,
    Setting::MaxContextUsagePct,
    Setting::OnBreach,
];

const COLUMNS: &[Column] = &[
    Column::text("SETTING", 28, 28, 0),
    Column::text("VALUE", 20, 50, 0),
    Column::text("SET BY", 10, 10, 1),
    Column::text("MEANS", 16, 200, 2),
];

const HELD_COLUMNS: &[Column] = &[
    Column::text("PROJECT", 10, 20, 2),
    Column::text("TASK", 16, 60, 0),
    Column::text("WHY", 24, 200, 0),
    Column::figure("AT STEP", 3),
    Column::figure("THEN SPENT", 1),
];

pub fn owner(scope: &Scope, host: Option<&str>) -> String {
    let whose = match scope {
        Scope::Session(id) => format!("session {}", short_id(id)),
        Scope::Project(folder) => format!("project {folder}"),
        Scope::Default | Scope::Period(..) => "all sessions".into(),
    };
    whose + &present::on(host)
}

fn row(name: &str, value: &str, source: Source, meaning: &str) -> Row {
    let ink = if source == Source::BuiltIn { Ink::Text } else { Ink::Key };
    Row::of_cells([
        Ink::Heading.of(name),
        ink.of(value),
        Ink::Dim.of(source.as_str()),
        Ink::Dim.of(meaning),
    ])
}

fn setting(view: &PolicyView, setting: Setting) -> Row {
    let value = view.policy.value(setting);
    let shown = setting.unit().show(value);
    // What is shown may be rounded, and saving it untouched must change nothing.
    let typed = match value {
        Value::Number(number) if setting.unit() != SettingUnit::Duration => number.to_string(),
        _ => shown.clone(),
    };
    row(setting.name(), &shown, view.source(setting), setting.help())
        .named(setting.name())
        .opens(Target::Setting(setting, typed))
}

fn rule(it: &PlacedRule) -> Row {
    let owner = match (it.source, it.name.clone()) {
        (Source::Session, Some(id)) => Some(Scope::Session(id)),
        (Source::Project, Some(folder)) => Some(Scope::Project(folder)),
        (Source::Default, _) => Some(Scope::Default),
        _ => None,
    };
    let meaning =
        if it.action == "deny" { "Such a call is refused" } else { "Such a call waits for you" };
    row(&format!("tool rule: {}", it.action), &it.rule, it.source, meaning)
        .opens(owner.map_or(Target::Nothing, |owner| Target::Rule(owner, it.rule.clone())))
}

fn check(view: &PolicyView) -> Row {
    let source = view.sources.get("verify").copied().unwrap_or(Source::BuiltIn);
    match (&view.policy.check.command, &view.untrusted_check) {
        (Some(command), _) => row(
            "verify",
            command,
            source,
            "The project's check, run after each turn that changes files",
        ),
        (None, Some(command)) => {
            row("verify", command, Source::Repository, "Not run until: sb policy trust")
        }
        (None, None) => row(
            "verify",
            "off",
            source,
            "To set a check: sb policy set --project . --verify COMMAND",
        ),
    }
}

/// The usual settings, the check and the rules, then whatever else a person has set, and then the other limits.
pub fn panel(view: &PolicyView, whose: &str, shows_more: bool) -> Panel {
    let is_chosen = |it: &Setting| view.source(*it) != Source::BuiltIn;
    let is_in_force = |it: &Setting| it.is_limit() && view.policy.limit(*it).is_some();
    let mut others: Vec<_> =
        Setting::ALL.iter().copied().filter(|it| !USUAL.contains(it)).collect();
    others.retain(|it| shows_more || is_chosen(it) || is_in_force(it));
    others.sort_by_key(|it| !is_chosen(it));
    let mut rows = Vec::from_iter(USUAL.map(|it| setting(view, it)));
    rows.push(check(view));
    rows.extend(view.rules.iter().map(rule));
    rows.extend(others.into_iter().map(|it| setting(view, it)));
    let panel = Panel::new("Policy", rows, "").noted(format!("for {whose}"));
    Panel { columns: COLUMNS, footnote: view.fault.clone().unwrap_or_default(), ..panel }
}

/// `held 3 of the latest 40 sessions and warned 2`.
pub fn outcome(totals: &Totals) -> String {
    let held = totals.held - totals.only_warned;
    let words = format!("held {held} of the latest {}", counted(totals.replayed as u64, "session"));
    match totals.only_warned {
        0 => words,
        warned => format!("{words} and warned {warned}"),
    }
}

fn held(it: &Replayed, host: Option<&str>) -> Option<Row> {
    let breach = it.breaches.iter().max_by_key(|breach| breach.action)?;
    let after = it.after_hold?;
    let address = Address::new(host, &it.session_id);
    let why = match breach.action {
        Action::Warn => Ink::Dim.of(format!("warned: {}", breach.detail)),
        _ => Ink::Warn.of(&breach.detail),
    };
    let cells = [
        Ink::Text.of(present::project(&it.group.project)),
        Ink::Text.of(present::task(&it.session_id, it.title.as_deref())),
        why,
        Ink::Dim.of(format!("{} of {}", it.held_after_step.unwrap_or(0), it.steps)),
        Ink::Text.of(present::cost(after.cost_usd, after.cost_is_estimate)),
    ];
    Some(Row::of_cells(cells).at(&address).opens(Target::Page(address, Page::Run)))
}

/// The sessions that would have been held, those that went on to spend the most first.
pub fn history(simulation: Option<&Simulation>, host: Option<&str>) -> Panel {
    const TITLE: &str = "On past sessions";
    let Some(simulation) = simulation else { return Panel::new(TITLE, [], "Replaying…") };
    let mut sessions: Vec<_> = simulation.sessions.iter().collect();
    let spent = |it: &Replayed| it.after_hold.and_then(|after| after.cost_usd).unwrap_or(0.0);
    sessions.sort_by(|a, b| b.action.cmp(&a.action).then(spent(b).total_cmp(&spent(a))));
    let rows = sessions.into_iter().filter_map(|it| held(it, host));
    let totals = &simulation.totals;
    let after = present::cost(totals.after_hold.cost_usd, totals.after_hold.cost_is_estimate);
    let footnote =
        if totals.held > 0 { format!("{after} was spent after that") } else { String::new() };
    let hint = "None came to a limit. Type another value above to see what that would have done.";
    let panel = Panel::new(TITLE, rows, hint).noted(format!("it would have {}", outcome(totals)));
    Panel { columns: HELD_COLUMNS, footnote, ..panel }
}
