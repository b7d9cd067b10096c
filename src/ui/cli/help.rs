//! `sb --help`, with the commands grouped by job. clap has no groups of commands.

use clap::{Arg, Args, Command};

use super::args::TuiArgs;
use crate::model::text::wrap;

/// A command that is not named here comes last.
const GROUPS: &[(&str, &str)] = &[
    ("Start here", "tui demo hooks digest usage search doctor"),
    ("Look closer", "sessions health status trace traces"),
    ("Decide and limit", "approvals policy run off on alerts"),
    ("Judge history", "simulate autotune quality eval improve"),
    ("Set up", "daemon import remote prices paths completions man uninstall"),
    ("For agents and programs", "emit gate hook statusline serve schema export"),
    ("Look after the store", "prune backup"),
];
const NAME_WIDTH: usize = 13;
const ABOUT_WIDTH: usize = 85;

pub fn grouped(sb: Command) -> Command {
    let place = |command: &Command| {
        let within = |names: &str| names.split(' ').position(|name| name == command.get_name());
        GROUPS
            .iter()
            .enumerate()
            .find_map(|(group, (_, names))| Some((group, within(names)?)))
            .unwrap_or((GROUPS.len(), 0))
    };
    let mut commands: Vec<_> =
        sb.get_subcommands().filter(|it| !it.is_hide_set()).map(|it| (place(it), it)).collect();
    commands.sort_by_key(|(place, _)| *place);
    let heading = *sb.get_styles().get_header();
    let literal = *sb.get_styles().get_literal();
    let mut text = String::new();
    for group in commands.chunk_by(|(a, _), (b, _)| a.0 == b.0) {
        let job = GROUPS.get(group[0].0.0).map_or("Other", |(job, _)| job);
        text += &format!("{heading}{job}:{heading:#}\n");
        for (_, command) in group {
            let about = command.get_about().map(ToString::to_string).unwrap_or_default();
            let about = wrap(&about, ABOUT_WIDTH).join(&format!("\n  {:NAME_WIDTH$}", ""));
            text += &format!("  {literal}{:NAME_WIDTH$}{literal:#}{about}\n", command.get_name());
        }
        text.push('\n');
    }
    let cockpit = TuiArgs::augment_args(Command::new("tui"));
    let flags: Vec<_> = cockpit.get_arguments().filter_map(Arg::get_long).collect();
    let flags = flags.join(", --");
    let is_of_cockpit = |arg: &Arg| cockpit.get_arguments().any(|it| it.get_id() == arg.get_id());
    let sb = sb.mut_args(|arg| if is_of_cockpit(&arg) { arg.hide(true) } else { arg });
    sb.help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{text}{heading}Everywhere:{heading:#}\n{{options}}\n\n\
         `sb` alone takes the flags of `sb tui`: --{flags}.{{after-help}}"
    ))
}
