//! Suite files: cases, each with something to look at and what is expected of it.

use std::collections::HashSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::Spanned;

use crate::app::quality::improve::Decision;
use crate::config::read_toml;
use crate::error::{Error, Result};
use crate::model::event::{Status, Timestamp};
use crate::model::health::flag_codes;
use crate::model::text::suggestion;
use crate::model::verify::outcome::VerificationStatus;
use crate::store::quality::Filed;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    name: Option<String>,
    policy: Option<PathBuf>,
    #[serde(default)]
    case: Vec<Spanned<Case>>,
}

pub struct Suite {
    pub name: String,
    /// Paths in the file start here.
    pub folder: PathBuf,
    pub policy: Option<PathBuf>,
    pub cases: Vec<Case>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Case {
    pub name: String,

    pub session: Option<String>,
    pub file: Option<PathBuf>,
    pub script: Option<PathBuf>,
    pub command: Option<Vec<String>>,
    /// This fault is not seen again `after` that time.
    pub fault: Option<String>,
    pub after: Option<Timestamp>,

    pub flags: Vec<String>,
    pub no_flags: Vec<String>,
    pub calls: Vec<String>,
    pub never_calls: Vec<String>,
    pub status: Option<String>,
    pub verification: Option<VerificationStatus>,
    pub held: Option<bool>,
    pub max_steps: Option<u64>,
    pub max_total_tokens: Option<u64>,
    pub max_cost_usd: Option<f64>,
    pub max_failed_tool_calls: Option<u64>,
}

impl Suite {
    pub fn read(path: &Path) -> Result<Self> {
        let (file, text): (File, _) = read_toml(path, "suite")?;
        let mut names = HashSet::new();
        for case in &file.case {
            let is_named_twice = !names.insert(&case.get_ref().name);
            let fault =
                case.get_ref().fault().or(is_named_twice
                    .then(|| "another case has this `name`; give each its own".into()));
            fault.map_or(Ok(()), |cause| {
                Err(Error::in_text(path, &text, case.span().start, &cause))
            })?;
        }
        if file.case.is_empty() {
            return Err(Error::in_text(path, &text, 0, "a suite needs at least one [[case]]"));
        }
        Ok(Self {
            name: file
                .name
                .unwrap_or_else(|| path.file_stem().unwrap_or_default().display().to_string()),
            folder: path.parent().unwrap_or(path).to_owned(),
            policy: file.policy,
            cases: file.case.into_iter().map(Spanned::into_inner).collect(),
        })
    }
}

impl Case {
    pub fn of_fault(accepted: &Filed<Decision>) -> Self {
        let Decision { fault_id, title, .. } = &accepted.body;
        Self {
            name: format!("{title} ({fault_id})"),
            fault: Some(fault_id.clone()),
            after: Some(accepted.created_at),
            ..Self::default()
        }
    }

    /// What is wrong with it as written.
    fn fault(&self) -> Option<String> {
        let subjects = [
            self.session.is_some(),
            self.file.is_some(),
            self.script.is_some(),
            self.command.is_some(),
            self.fault.is_some(),
        ];
        let expects = [&self.flags, &self.no_flags, &self.calls, &self.never_calls]
            .iter()
            .any(|list| !list.is_empty())
            || self.max_steps.or(self.max_total_tokens).or(self.max_failed_tool_calls).is_some()
            || self.status.is_some()
            || self.verification.is_some()
            || self.held.is_some()
            || self.max_cost_usd.is_some();
        let unknown_flag = self
            .flags
            .iter()
            .chain(&self.no_flags)
            .find(|typed| !flag_codes().any(|code| code.eq_ignore_ascii_case(typed)));
        Some(if self.name.trim().is_empty() {
            "a case needs a `name`".into()
        } else if subjects.iter().filter(|is_given| **is_given).count() != 1
            || self.command.as_ref().is_some_and(Vec::is_empty)
        {
            "a case needs exactly one of `session`, `file`, `script`, `command` and `fault`".into()
        } else if self.fault.is_some() && expects {
            "a `fault` case takes only `after`; put other expectations in a case of their own"
                .into()
        } else if self.fault.is_none() && !expects {
            "this case expects nothing, so it cannot fail; add a line such as `status = \"completed\"`".into()
        } else if self.status.as_deref().is_some_and(|status| Status::from_word(status).is_none()) {
            format!("`status` is one of {}", Status::choices())
        } else {
            let typed = unknown_flag?;
            format!(
                "`{}` is not a flag{}",
                crate::model::text::head(typed, 60),
                suggestion(typed, flag_codes())
            )
        })
    }
}

/// Adds an accepted fault to a suite file, which is created if need be. One that is there already is left as it is.
pub fn add_fault(path: &Path, accepted: &Filed<Decision>) -> Result<()> {
    let file: File = if path.exists() { read_toml(path, "suite")?.0 } else { File::default() };
    let case = Case::of_fault(accepted);
    let id = &accepted.body.fault_id;
    if file.case.iter().any(|known| known.get_ref().fault == case.fault) {
        return Ok(());
    }
    let text = format!(
        "\n[[case]]\nname = {}\nfault = \"{id}\"\nafter = \"{}\"\n",
        toml::Value::String(case.name),
        accepted.created_at
    );
    let opened = std::fs::File::options().create(true).append(true).open(path);
    opened.and_then(|mut file| file.write_all(text.as_bytes())).map_err(Error::file("write", path))
}
