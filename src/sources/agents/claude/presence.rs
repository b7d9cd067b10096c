//! Reads the files in which Claude Code says what each of its processes is doing.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::model::event::payload::Process;
use crate::model::event::{Presence, Timestamp};
use crate::os::process::ProcessId;
use crate::sources::SeenProcess;

/// Far above the size of a real one.
const LARGEST_FILE: u64 = 1 << 20;

pub fn processes(folder: &Path) -> Vec<SeenProcess> {
    let files = fs::read_dir(folder).into_iter().flatten().flatten();
    let files = files
        .filter(|file| file.metadata().is_ok_and(|it| it.is_file() && it.len() < LARGEST_FILE));
    files
        .map(|file| file.path())
        .filter(|path| path.extension().is_some_and(|it| it == "json"))
        .filter_map(|path| read(&path))
        .collect()
}

fn read(path: &Path) -> Option<SeenProcess> {
    let file: Value = serde_json::from_slice(&fs::read(path).ok()?).ok()?;
    let pid = u32::try_from(file["pid"].as_u64()?).ok()?;
    let namespace =
        file["pidDomain"].as_str().and_then(|domain| Some(&domain[domain.find("pid:[")?..]));
    let start = file["procStart"]
        .as_str()
        .map(str::to_owned)
        .or(file["procStart"].as_u64().map(|ticks| ticks.to_string()));
    let id = ProcessId::new(pid, start.as_deref(), namespace);
    // The file stays behind when its process is killed.
    let presence = match file["status"].as_str() {
        _ if !id.is_alive() => Presence::Gone,
        Some("idle") => Presence::Idle,
        Some("waiting") => Presence::Waiting,
        _ => Presence::Busy,
    };
    Some(SeenProcess {
        session_id: file["sessionId"].as_str()?.to_owned(),
        since: if presence == Presence::Gone {
            None
        } else {
            file["statusUpdatedAt"].as_i64().map(Timestamp::from_millis)
        },
        process: Process {
            presence: Some(presence),
            waiting_for: if presence == Presence::Waiting {
                file["waitingFor"].as_str().map(|what| crate::model::text::one_line(what, 80))
            } else {
                None
            },
            pid: Some(pid.into()),
            process: Some(id.to_string()),
            pid_file: path.to_str().map(str::to_owned),
            ..Process::default()
        },
    })
}
