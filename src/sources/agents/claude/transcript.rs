//! Turns the lines of a transcript into events.

use std::path::{Path, PathBuf};

use memchr::memmem::Finder;

use super::messages::Memory;
use super::notices::{ATTACHMENTS, READ, attachment, check_type, system};
use super::output::{ClaudeThread, Output, introduce};
use super::team;
use super::wire::{TranscriptLine, TypeOnly};
use crate::model::event::payload::{Process, SessionInfo};
use crate::model::event::{Event, Kind, Presence, Timestamp, stable_hash};
use crate::sources::kit::signs::{Sign, has_early, text_after};
use crate::sources::kit::thinning::thin;
use crate::sources::kit::thread::{on_branch, recall};
use crate::sources::{Fault, LineReader, LogFile, Record};

/// A file is made within this long of its first record.
const CREATION_SLACK_MS: u64 = 60_000;
const MOST_THREADS: usize = 16;
const MOST_SUBAGENTS: usize = 1000;

static RESULT: Sign = Sign::new(|| Finder::new(r#""type":"tool_result""#));
static USER: Sign = Sign::new(|| Finder::new(r#""role":"user""#));
static USAGE: Sign = Sign::new(|| Finder::new(r#""usage""#));
static AGENT_ID: Sign = Sign::new(|| Finder::new(r#""agentId""#));
static TIME: Sign = Sign::new(|| Finder::new(r#""timestamp":""#));

pub struct Transcript {
    path: PathBuf,
    /// For a subagent's file, the folder that is named after its session.
    parent_folder: Option<PathBuf>,
    size: u64,
    created: Option<Timestamp>,
    modified: Timestamp,
    memory: Memory,
    has_looked_for_lead: bool,
}

impl LineReader for Transcript {
    fn read(&mut self, text: &str, records: &mut Vec<Record>) -> Result<(), Fault> {
        let text = &*thin(text);
        let line: TranscriptLine<'_> = match serde_json::from_str(text) {
            Ok(line) => line,
            // A type that we do not read may use our field names for other things.
            Err(error) => match serde_json::from_str::<TypeOnly<'_>>(text) {
                Ok(only) if !READ.contains(&&*only.kind) => return check_type(&only.kind),
                _ => return Err(error.into()),
            },
        };
        check_type(&line.kind)?;
        self.take(line, text, records)
    }

    fn skim(&mut self, line: &[u8]) -> bool {
        // A response may have been written straight after half a result.
        let is_result =
            has_early(line, &RESULT) && has_early(line, &USER) && USAGE.find(line).is_none();
        if !is_result || self.memory.threads.is_empty() {
            return false;
        }
        if self.parent_folder.is_none() && AGENT_ID.find(line).is_some() {
            return false;
        }
        let ts = text_after(line, &TIME).and_then(|stamp| stamp.parse().ok());
        self.memory.last_ts = self.memory.last_ts.max(ts);
        self.memory.latest.is_answered = true;
        true
    }

    fn save(&self) -> Vec<u8> {
        postcard::to_stdvec(&self.memory).unwrap_or_default()
    }
}

impl Transcript {
    pub fn open(log: &LogFile<'_>, saved: Option<&[u8]>) -> Self {
        let mut memory: Memory = recall(saved);
        memory.own_total.is_from_start |= saved.is_none();
        let subagents = log.path.ancestors().filter(|folder| folder.ends_with("subagents")).last();
        Self {
            path: log.path.to_owned(),
            parent_folder: subagents.and_then(Path::parent).map(Path::to_owned),
            size: log.size,
            created: log.created,
            modified: log.modified,
            memory,
            has_looked_for_lead: false,
        }
    }

    fn take(
        &mut self,
        mut line: TranscriptLine<'_>,
        text: &str,
        records: &mut Vec<Record>,
    ) -> Result<(), Fault> {
        let stamp = line
            .timestamp
            .as_ref()
            .or(line.snapshot.as_ref().and_then(|snapshot| snapshot.timestamp.as_ref()));
        let ts: Option<Timestamp> = stamp.and_then(|stamp| stamp.parse().ok());
        let is_attachment_of_use =
            line.attachment.as_ref().is_some_and(|it| ATTACHMENTS.contains(&&*it.kind));
        let has_title = line.custom_title.is_some() || line.ai_title.is_some();
        match &*line.kind {
            "queue-operation" | "file-history-snapshot" => {
                self.memory.opened_at = self.memory.opened_at.or(ts);
                return Ok(());
            }
            "user" | "assistant" | "system" => {}
            "cost-state" if !self.memory.threads.is_empty() => {}
            _ if is_attachment_of_use || has_title => {}
            _ => return Ok(()),
        }
        let (session_id, parent) = self.owner(&line);
        Event::check_session_id(&session_id).map_err(Fault::Invalid)?;
        parent.as_deref().map_or(Ok(()), Event::check_session_id).map_err(Fault::Invalid)?;

        let ts = ts.or(self.memory.last_ts).unwrap_or(self.modified);
        self.memory.last_ts = self.memory.last_ts.max(Some(ts));
        let known = self.memory.threads.iter().position(|thread| thread.session_id == session_id);
        let line_key = match &line.uuid {
            Some(uuid) => [&**uuid, " ", itoa::Buffer::new().format(ts.micros())].concat(),
            None => format!("{session_id} {}", stable_hash(&[text])),
        };
        let thread = known.map(|at| self.memory.threads.remove(at));
        let mut out = Output {
            records,
            thread: thread.unwrap_or(ClaudeThread {
                session_id,
                parent,
                ..ClaudeThread::default()
            }),
            ts,
            claim: self.claim(ts),
            line_key,
        };
        // A title can come first, and says nothing of the folder.
        if known.is_none() && !has_title {
            introduce(&line, &mut out);
        }
        if out.thread.parent.is_none() {
            self.place(&line, text, &mut out);
        }
        match (&*line.kind.0.clone(), line.message.take()) {
            ("assistant", Some(message)) => {
                self.memory.assistant(&line, message, &self.path, &mut out)
            }
            ("user", Some(message)) => self.memory.user(&line, message.content, &mut out),
            ("system", _) => system(&line, &mut out),
            ("attachment", _) => attachment(&line, &mut out),
            // It is written as the process exits.
            ("cost-state", _) => self.exit(&line, &mut out),
            _ if has_title => self.title(line, &mut out),
            _ => {}
        }
        if known.is_some() || !has_title {
            if self.memory.threads.len() >= MOST_THREADS {
                self.memory.threads.remove(0);
            }
            self.memory.threads.push(out.thread);
        }
        Ok(())
    }

    /// Notes the branch that the session is on, the team that it is in and the subagents that it starts.
    fn place(&mut self, line: &TranscriptLine<'_>, text: &str, out: &mut Output<'_>) {
        let memory = &mut self.memory;
        if line.git_branch.as_deref() != memory.git_branch.as_deref()
            && let Some(info) = on_branch(line.git_branch.as_deref())
        {
            memory.git_branch.clone_from(&info.git_branch);
            out.describe(info, &out.line_key.clone());
        }
        if !memory.has_lead
            && let Some(team) = team::team_of(line)
            && !std::mem::replace(&mut self.has_looked_for_lead, true)
            && let Some(lead) = team::lead(&self.path, team, out.ts)
            && lead != out.thread.session_id
            && Event::check_session_id(&lead).is_ok()
        {
            memory.has_lead = true;
            out.join_team(lead, line.agent_name.as_deref());
        }
        if &*line.kind == "user"
            && let Some(at) = AGENT_ID.find(text.as_bytes())
            && let Some(id) = text[at..].split('"').nth(3)
            && line.agent_id.is_none()
            && text[at..].split('"').nth(2).is_some_and(|between| between.trim() == ":")
        {
            let named = &mut memory.own_total.subagents;
            let id = stable_hash(&[id]);
            if !named.contains(&id) && named.len() < MOST_SUBAGENTS {
                named.push(id);
            }
        }
    }

    fn exit(&mut self, line: &TranscriptLine<'_>, out: &mut Output<'_>) {
        if let Some(total) = &line.model_usage {
            let span = [self.memory.opened_at, self.memory.last_ts];
            for (at, usage) in
                self.memory.own_total.remainder(total, &self.path, span).into_iter().enumerate()
            {
                out.add(Kind::Usage(usage), &at.to_string());
            }
        }
        // A fork's total starts at its origin's.
        let cost = line.total_cost_usd.as_ref().and_then(|cost| cost.as_f64());
        if !self.memory.is_fork && cost.is_some_and(|usd| usd > 0.0) {
            out.describe(SessionInfo { own_cost_usd: cost, ..SessionInfo::default() }, "");
        }
        if !out.thread.is_in_turn {
            out.add(
                Kind::Process(Process { presence: Some(Presence::Gone), ..Process::default() }),
                "",
            );
        }
    }

    /// A name that the person gave outranks any title that the model makes up later.
    fn title(&mut self, line: TranscriptLine<'_>, out: &mut Output<'_>) {
        let agent = Some(super::NAME.into());
        if let Some(name) = line.custom_title {
            self.memory.has_name = true;
            let info = SessionInfo {
                title: Some(name.clone()),
                name: Some(name),
                agent,
                ..SessionInfo::default()
            };
            out.describe(info, "");
        } else if !self.memory.has_name {
            out.describe(SessionInfo { title: line.ai_title, agent, ..SessionInfo::default() }, "");
        }
    }

    /// The session that a line belongs to and, for a subagent, its parent.
    fn owner(&self, line: &TranscriptLine<'_>) -> (String, Option<String>) {
        let name =
            |path: &Path| path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let parent_folder = self.parent_folder.as_deref();
        let session_id = line
            .session_id
            .as_deref()
            .map_or_else(|| name(parent_folder.unwrap_or(&self.path)), str::to_owned);
        let from_file_name =
            || parent_folder.map(|_| name(&self.path).trim_start_matches("agent-").to_owned());
        let unnamed =
            || (line.is_sidechain == Some(true)).then(|| format!("sidechain-{session_id}"));
        match line.agent_id.as_deref().map(str::to_owned).or_else(from_file_name).or_else(unnamed) {
            Some(agent_id) if agent_id != session_id => (agent_id, Some(session_id)),
            _ => (session_id, None),
        }
    }

    /// How sure it is that this file is where a record of time `ts` was first written. A fork's
    /// file is younger than what it copies; with no sign of age, the copy is the longer file.
    fn claim(&self, ts: Timestamp) -> i64 {
        let existed =
            self.created.is_some_and(|created| created <= ts.plus_millis(CREATION_SLACK_MS));
        let was_open = self.memory.opened_at.is_some_and(|opened| opened <= ts);
        let shortness = (1 << 40) - 1 - self.size.min((1 << 40) - 1) as i64;
        i64::from(existed) << 41 | i64::from(was_open) << 40 | shortness
    }
}
