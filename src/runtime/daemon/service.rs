//! The files that have the system keep the daemon running.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::app::context::Setup;
use crate::app::install::own_command;
use crate::error::{Error, Result};
use crate::os::service::Manager;
use crate::sources::SOURCES;

#[derive(serde::Serialize)]
pub struct Service {
    pub file: PathBuf,
    pub text: String,
    /// The command that starts it, now and at each login.
    pub enable: String,
}

pub fn describe(setup: &Setup, manager: Manager) -> Result<Service> {
    let words = own_command(setup, &["daemon", "run"])?;
    let environment = &setup.environment;
    // A service inherits neither where the agents keep their logs nor where their programs are.
    let names = SOURCES.iter().flat_map(|source| source.variables()).chain(&["PATH"]);
    let variables: BTreeMap<_, _> =
        names.filter_map(|name| Some((*name, environment.get(name)?))).collect();
    let variables = variables.into_iter();
    let file = manager
        .file(environment)
        .ok_or_else(|| Error::Invalid("there is no home folder; set HOME".into()))?;
    if manager == Manager::Systemd {
        let quoted = |text: &str| serde_json::Value::from(text).to_string().replace('%', "%%");
        // systemd refuses a program whose path has quotes or a backslash, and takes any argument.
        let is_refused =
            words[0].contains(['"', '\'', '\\', '$']) || words[0].contains(char::is_control);
        let launcher = if is_refused {
            ["/bin/sh", "-c", r#"exec "$0" "$@""#].map(String::from).to_vec()
        } else {
            Vec::new()
        };
        let words = [launcher, words].concat();
        let command =
            words.iter().map(|word| quoted(word).replace('$', "$$")).collect::<Vec<_>>().join(" ");
        let variables: String = variables
            .map(|(name, value)| format!("Environment={}\n", quoted(&format!("{name}={value}"))))
            .collect();
        return Ok(Service {
            file,
            text: format!(
                "[Unit]\nDescription=sb, the supervisor of AI agents\n\n[Service]\nExecStart={command}\n{variables}\
                 Restart=on-failure\nRestartSec=2\n\n[Install]\nWantedBy=default.target\n"
            ),
            enable: "systemctl --user daemon-reload && systemctl --user enable --now sb-cockpit"
                .into(),
        });
    }
    let string = |text: &str| format!("<string>{}</string>", quick_xml::escape::escape(text));
    let arguments: String = words.iter().map(|word| string(word)).collect();
    let variables: String =
        variables.map(|(name, value)| format!("<key>{name}</key>{}", string(value))).collect();
    Ok(Service {
        text: format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<plist version=\"1.0\"><dict>\n\
             <key>Label</key><string>sb-cockpit</string>\n<key>ProgramArguments</key><array>{arguments}</array>\n\
             <key>EnvironmentVariables</key><dict>{variables}</dict>\n<key>RunAtLoad</key><true/>\n\
             <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>\n</dict></plist>\n"
        ),
        enable: format!(
            "launchctl bootstrap gui/$(id -u) {}",
            crate::model::text::shell_word(&file.to_string_lossy())
        ),
        file,
    })
}
