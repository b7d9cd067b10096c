//! The README and `docs/` against the program.

use std::path::PathBuf;

use super::files;
use crate::support::{Background, Claude, Sandbox, Terminal};

/// The tests of installing run these.
const INSTALLS: [&str; 3] = ["cargo install ", "scripts/package.sh", "uv tool install "];

fn pages() -> Vec<(PathBuf, String)> {
    [files("README.md", "md"), files("docs", "md")].concat()
}

/// The lines of a page's shell blocks, without their comments.
fn commands(page: &str) -> Vec<String> {
    let blocks = page.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next());
    let lines = |block: &str| -> Vec<String> {
        block
            .replace("\\\n", " ")
            .lines()
            .filter_map(|line| Some(line.split("  #").next()?.trim().into()))
            .collect()
    };
    blocks.flat_map(lines).filter(|line| !line.is_empty()).collect()
}

#[test]
fn the_commands_of_the_readme_work() {
    let sandbox = Sandbox::new();
    Claude::new(&sandbox, "s1").prompt("Mend the zeppelin");
    let commands = commands(&files("README.md", "md")[0].1);
    assert!(commands.len() > 5);
    for line in commands {
        if let Some(arguments) = line.strip_prefix("cargo run -- ") {
            assert_eq!(
                Terminal::open(&sandbox, arguments).expect("is held").press("q").finish(),
                0
            );
        } else if line == "sb" {
            assert_eq!(Terminal::open(&sandbox, "").expect("zeppelin").press("q").finish(), 0);
        } else if line != "cargo test" && !INSTALLS.iter().any(|start| line.starts_with(start)) {
            Background::start(sandbox.program("sh").args(["-c", &line]), "y\n").finish().ok();
        }
    }
}

/// With a `claude` that changes one file, and an `ssh` that leads to another home folder.
#[test]
fn the_recipes_work() {
    let sandbox = Sandbox::new();
    sandbox.write("bin/claude", "#!/bin/sh\necho mended >notes.txt\n");
    sandbox.write("bin/make", "#!/bin/sh\ntest -e notes.txt\n");
    sandbox
        .write("bin/ssh", "#!/bin/sh\nfor last; do :; done\nHOME=$HOME/box exec sh -c \"$last\"\n");
    let run = |line: &str| {
        let line = format!("PATH=~/bin:$PATH; mkdir -p shop box; cd shop; {line}");
        Background::start(sandbox.program("sh").args(["-c", &line]), "y\n").finish().ok().stdout
    };
    run(
        "chmod +x ~/bin/*; git init -q; git config user.name t; git config user.email t@localhost; git commit -q --allow-empty -m Start",
    );
    let mut printed = String::new();
    for line in commands(&files("docs/recipes.md", "md")[0].1) {
        printed += &run(&line);
    }
    for words in [
        "+mended",
        "✓ verified",
        "Merged sb/night",
        "The starter stops this.",
        "ntfy.sh/sb-",
        "Added box.",
    ] {
        assert!(printed.contains(words), "no {words:?} in:\n{printed}");
    }
    assert!(sandbox.read("shop/run.md").contains("Fix the lint errors"));
    assert!(run("HOME=~/box sb policy show --default").contains("10"));
}

#[test]
fn every_command_in_the_manual_has_the_flags_that_it_is_shown_with() {
    let sandbox = Sandbox::new();
    for (path, page) in pages() {
        for line in commands(&page).iter().filter_map(|line| line.strip_prefix("sb ")) {
            let words = shlex::split(line).unwrap_or_default();
            let ours = words
                .iter()
                .take_while(|word| *word != "--" && !word.starts_with(['|', '<', '>', '&']));
            let run = sandbox.command("").args(ours).arg("--help").output().unwrap();
            assert!(run.status.success(), "{}: sb {line}: {run:?}", path.display());
        }
    }
}

#[test]
fn every_command_is_in_the_manual() {
    let help = Sandbox::new().ok("--help");
    let manual = String::from_iter(pages().into_iter().map(|(_, page)| page));
    let listed = help.split("Everywhere:").next().unwrap().lines();
    assert!(!help.contains("Other:"), "a command is in no group:\n{help}");
    let names: Vec<_> =
        listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next()).collect();
    let missing: Vec<_> = names
        .iter()
        .filter(|name| **name != "help" && !manual.contains(&format!("sb {name}")))
        .collect();
    assert!(names.len() > 20 && missing.is_empty(), "{missing:?}");
}

#[test]
fn every_link_leads_somewhere() {
    let anchor = |heading: &str| -> String {
        let kept = heading
            .trim_start_matches('#')
            .trim()
            .chars()
            .filter(|c| c.is_alphanumeric() || " -_".contains(*c));
        kept.map(|c| if c == ' ' { '-' } else { c.to_ascii_lowercase() }).collect()
    };
    for (path, page) in pages() {
        let links = page.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, section) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_section = || {
                let text = std::fs::read_to_string(&target).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor(line) == section)
            };
            assert!(
                target.exists() && (section.is_empty() || has_section()),
                "{}: {link}",
                path.display()
            );
        }
    }
}
