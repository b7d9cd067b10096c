//! Every policy setting as a flag, made from the one table of settings.

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};

use crate::model::policy::{CheckSetting, Layer, Setting, SettingUnit, ToolRule, ToolRules, Value};

pub struct LimitFlags(pub Layer);

fn flag(setting: Setting) -> Arg {
    let unit = setting.unit();
    let flag = Arg::new(setting.name())
        .long(setting.flag())
        .help(setting.help())
        .help_heading(if setting.is_threshold() { "Flag thresholds" } else { "Limits" })
        .hide_short_help(setting.is_threshold())
        .allow_negative_numbers(true)
        .value_parser(move |typed: &str| unit.read(typed));
    match unit {
        SettingUnit::OnOff => flag.value_name("BOOL").num_args(0..=1).default_missing_value("true"),
        SettingUnit::Choice => flag.value_name("ACTION"),
        SettingUnit::Duration => flag.value_name("DURATION"),
        SettingUnit::Dollars => flag.value_name("USD"),
        _ => flag.value_name("N"),
    }
}

impl Args for LimitFlags {
    fn augment_args(command: Command) -> Command {
        let rule = |name: &'static str, help: &'static str| {
            Arg::new(name)
                .long(name)
                .help(help)
                .help_heading("Tool rules")
                .value_name("RULE")
                .action(ArgAction::Append)
                .value_parser(ToolRule::read)
        };
        let check = Arg::new("verify")
            .long("verify")
            .help("The project's check: a shell line that sb runs on the agent's work, or off")
            .help_heading("Limits")
            .value_name("CMD")
            .value_parser(CheckSetting::read);
        command
            .arg(check)
            .args(Setting::ALL.iter().copied().map(flag))
            .arg(rule("ask", "Hold calls like 'Bash(git push*)' for approval"))
            .arg(rule("deny", "Refuse such calls without asking"))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for LimitFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = Setting::ALL
            .iter()
            .filter_map(|setting| Some((*setting, *matches.get_one::<Value>(setting.name())?)));
        let listed =
            |name| matches.get_many::<ToolRule>(name).into_iter().flatten().cloned().collect();
        let rules = ToolRules { ask: listed("ask"), deny: listed("deny"), ..ToolRules::default() };
        let verify = matches.get_one::<CheckSetting>("verify").cloned();
        Ok(Self(Layer { values: given.collect(), rules, verify, ..Layer::default() }))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|more| self.0.merge(&more.0))
    }
}
