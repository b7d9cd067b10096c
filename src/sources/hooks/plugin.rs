//! For an agent with no command hooks: a plugin of ours that passes its calls to `sb hook`.

use serde_json::{Value, json};

use super::{Installed, Registration, Reply, SettingsFault};

const SHARED: &str = include_str!("../../../plugins/ask.ts");
const COMMAND_LINE: &str = "const COMMAND: string = ";

pub struct Plugin {
    /// It imports `./ask.js`, which takes the place of that line.
    pub source: &'static str,
    pub events: &'static [&'static str],
}

fn command_in(plugin: &str) -> Option<String> {
    serde_json::from_str(
        plugin.lines().find_map(|line| line.strip_prefix(COMMAND_LINE)?.strip_suffix(';'))?,
    )
    .ok()
}

impl Plugin {
    pub fn register(
        &self,
        text: &str,
        registration: Option<&Registration<'_>>,
    ) -> Result<String, SettingsFault> {
        if !text.is_empty() && command_in(text).is_none() {
            return Err((
                0,
                "this is not sb's plugin; give it another name, then try again".into(),
            ));
        }
        let Some(Registration { command, fails_closed }) = registration else {
            return Ok(String::new());
        };
        // An agent would take any other export for a second plugin.
        let shared = SHARED.replace("\nexport ", "\n").replacen(
            "boolean = false",
            &format!("boolean = {fails_closed}"),
            1,
        );
        let own =
            self.source.split_once("from \"./ask.js\";\n").map_or(self.source, |(_, own)| own);
        Ok(shared.replacen("\"sb hook\"", &json!(command).to_string(), 1) + own)
    }

    pub fn installed(&self, text: &str) -> Installed {
        let command = command_in(text);
        let (events, missing_events) =
            self.events.iter().map(|event| (*event).to_owned()).partition(|_| command.is_some());
        Installed { command, events, missing_events }
    }

    pub fn reply(reply: Reply<'_>) -> Value {
        match reply {
            Reply::Stop(why) => json!({"decision": "deny", "continue": false, "reason": why}),
            Reply::Refuse(why) => json!({"decision": "deny", "reason": why}),
            Reply::Permit => json!({"decision": "allow"}),
        }
    }
}
