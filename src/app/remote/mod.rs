//! Other machines: the list of them, the link to each, and how their sessions are named here.

mod address;
pub mod link;
pub mod protocol;

use serde::{Deserialize, Serialize};

pub use self::address::{Address, Host};
use crate::config::Paths;
use crate::error::{Error, Result};
use crate::model::text::{head, shell_line};
use crate::os::system::{decode, read_text, replace_file};

/// This machine, wherever a host is named.
pub const LOCAL: &str = "local";
/// A shell that `ssh` starts for a command reads no profile, so its PATH lacks the usual places of `sb`.
const FIND_SB: &str = r#"PATH="$PATH:$HOME/.local/bin:$HOME/.cargo/bin:/opt/homebrew/bin:/usr/local/bin" exec sb "$@""#;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Remote {
    pub name: String,
    #[serde(flatten)]
    pub way: Way,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Way {
    /// What `ssh` is given.
    Destination(String),
    /// Words that run `sb` there.
    Command(Vec<String>),
}

impl Remote {
    pub fn check(&self) -> Result<()> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        let name = &self.name;
        if !(1..=32).contains(&name.len())
            || !name.chars().all(is_plain)
            || name.eq_ignore_ascii_case(LOCAL)
        {
            let name = head(name, 40);
            return Err(Error::Invalid(format!(
                "`{name}` cannot name a machine; use up to 32 letters, digits and -_. and not `local`"
            )));
        }
        match &self.way {
            Way::Destination(to) if to.is_empty() || to.starts_with('-') || to.contains(char::is_whitespace) => {
                Err(Error::Invalid(
                    "a destination is one word, like me@box; put options in ~/.ssh/config, or give a command after --"
                        .into(),
                ))
            }
            Way::Command(words) if words.is_empty() => {
                Err(Error::Invalid("give the command that runs sb there".into()))
            }
            _ => Ok(()),
        }
    }

    /// The command line that runs `sb` there with these arguments. `ssh_options` are for a destination.
    pub fn words(&self, ssh_options: &[&str], arguments: &[&str]) -> Vec<String> {
        let owned = |words: &[&str]| Vec::from_iter(words.iter().map(|word| (*word).to_owned()));
        match &self.way {
            Way::Command(words) => [words.clone(), owned(arguments)].concat(),
            Way::Destination(to) => {
                let there = shell_line(
                    None,
                    &[owned(&["sh", "-c", FIND_SB, "sb"]), owned(arguments)].concat(),
                );
                // `ssh` refuses a command for a host whose settings name one.
                [
                    owned(&["ssh", "-o", "RemoteCommand=none"]),
                    owned(ssh_options),
                    owned(&["--", to, &there]),
                ]
                .concat()
            }
        }
    }
}

pub fn load(paths: &Paths) -> Result<Vec<Remote>> {
    let file = paths.remotes_file();
    let Some(text) = read_text(&file)? else { return Ok(Vec::new()) };
    let remotes: Vec<Remote> = serde_json::from_str(&decode(text.as_bytes())).map_err(|error| {
        Error::Invalid(format!(
            "{}:{}: {error}; mend it, or delete it and add the machines again",
            file.display(),
            error.line()
        ))
    })?;
    remotes.iter().try_for_each(Remote::check).map(|()| remotes)
}

pub fn save(paths: &Paths, remotes: &[Remote]) -> Result<()> {
    replace_file(&paths.remotes_file(), &format!("{:#}\n", serde_json::json!(remotes)))
}
