//! Approval requests and how each ended.

use rusqlite::{Row, params};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::database::{json_column, to_json, unreadable};
use super::sessions::only;
use super::{SessionKey, Store};
use crate::error::Result;
use crate::model::call::questions::Answers;
use crate::model::event::{Timestamp, ToolInput, words};
use crate::model::health::Breach;
use crate::sources::ForeignRequest;

words! {
    RequestStatus { Pending = "pending", Approved = "approved", Denied = "denied", Expired = "expired", Withdrawn = "withdrawn" }
}

words! {
    RequestKind {
        Limit = "limit",
        /// A call of `sb` that could lift the agent's own limits.
        SelfService = "self_service",
        ToolRule = "tool_rule",
        /// The agent's own permission prompt.
        AgentPrompt = "agent_prompt",
        /// The agent's own question.
        Question = "question",
        /// The agent's plan, which it waits to have accepted.
        Plan = "plan",
        /// A request in another supervisor's store.
        Attached = "attached",
    }
}

impl RequestKind {
    /// It is `sb` that holds the agent. Other kinds are only relayed.
    pub fn holds(self) -> bool {
        self < Self::AgentPrompt
    }

    /// It stands for a dialog in the agent's own terminal.
    pub fn is_agents_own(self) -> bool {
        matches!(self, Self::AgentPrompt | Self::Question | Self::Plan)
    }
}

impl Question {
    pub fn new(kind: RequestKind, summary: &str) -> Self {
        Self {
            kind,
            summary: summary.to_owned(),
            breaches: Vec::new(),
            tool_call: None,
            call_key: None,
            is_held_by_hook: false,
            outlives_call: false,
        }
    }

    /// The call that waits, in one line.
    pub fn call_line(&self) -> Option<String> {
        let call = self.tool_call.as_ref()?;
        let meaning = crate::sources::vocabulary().describe(&call.name, &call.arguments);
        let line = meaning
            .line
            .unwrap_or_else(|| format!("{} {}", call.name, meaning.target.unwrap_or_default()));
        Some(crate::model::text::one_line(&line, 400))
    }
}

/// What a request asks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Question {
    pub kind: RequestKind,
    pub summary: String,
    /// Empty when the call itself is what needs approval.
    pub breaches: Vec<Breach>,
    /// The call that waits, if one does.
    pub tool_call: Option<ToolInput>,
    /// Names the call, when that is what needs approval.
    pub call_key: Option<String>,
    /// A hook call is blocked on it, and it is withdrawn if that call ends.
    pub is_held_by_hook: bool,
    /// Its agent cannot wait for long, so it stays open when the call is turned away or the agent exits.
    #[serde(default)]
    pub outlives_call: bool,
}

/// How a request ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Resolution {
    pub resolved_at: Option<Timestamp>,
    pub decided_by: Option<String>,
    pub decided_via: Option<String>,
    pub reason: Option<String>,
    /// The limits that an approval changed.
    pub granted: Value,
    /// For a question: what each part of it was answered with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answers: Option<Answers>,
    /// The operator approved it as a needless interruption, which `sb autotune` learns from.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub false_alarm: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Request {
    pub request_id: String,
    pub session_id: String,
    /// It does not leave this machine.
    #[serde(skip)]
    pub session: SessionKey,
    pub status: RequestStatus,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    #[serde(flatten)]
    pub question: Question,
    #[serde(flatten)]
    pub resolution: Resolution,
}

macro_rules! select_requests {
    ($rest:literal) => {
        concat!(
            "SELECT request_id, session_id, session, status, created_at, expires_at, question, resolved_at, decided_by, ",
            "decided_via, reason, granted, answers, is_false_alarm FROM approvals a CROSS JOIN sessions s ON s.id = a.session ",
            $rest
        )
    };
}

fn read_row(row: &Row) -> rusqlite::Result<Request> {
    Ok(Request {
        request_id: row.get(0)?,
        session_id: row.get(1)?,
        session: SessionKey(row.get(2)?),
        status: RequestStatus::from_word(row.get_ref(3)?.as_str()?)
            .ok_or_else(|| unreadable(3, "unknown status"))?,
        created_at: row.get(4)?,
        expires_at: row.get(5)?,
        question: json_column(row, 6)?,
        resolution: Resolution {
            resolved_at: row.get(7)?,
            decided_by: row.get(8)?,
            decided_via: row.get(9)?,
            reason: row.get(10)?,
            granted: json_column(row, 11)?,
            answers: json_column(row, 12)?,
            false_alarm: row.get(13)?,
        },
    })
}

impl Store {
    pub fn open_request(&self, request: &Request) -> Result<()> {
        let sql = "INSERT INTO approvals (request_id, session, status, created_at, expires_at, question, is_ours) \
                   VALUES (?, ?, 'pending', ?, ?, ?, ?) ON CONFLICT (request_id) DO NOTHING";
        let row = params![
            request.request_id,
            request.session.0,
            request.created_at,
            request.expires_at,
            to_json(&request.question)?,
            request.question.kind.holds()
        ];
        self.db.run(sql, row)?;
        Ok(())
    }

    /// Keeps our copy of another supervisor's request in step with it.
    pub fn mirror_request(&self, session: SessionKey, foreign: ForeignRequest) -> Result<()> {
        let ForeignRequest { request_id, session_id, summary, call, created_at, end } = foreign;
        let question =
            Question { tool_call: call, ..Question::new(RequestKind::Attached, &summary) };
        let status = RequestStatus::Pending;
        let resolution = Resolution::default();
        let request = Request {
            request_id,
            session_id,
            session,
            status,
            created_at,
            expires_at: None,
            question,
            resolution,
        };
        self.open_request(&request)?;
        let Some((status, at)) = end else { return Ok(()) };
        // A copy never ends a request of ours that has the same id.
        if self.find_request(&request.request_id)?.question.kind.holds() {
            return Ok(());
        }
        let resolution = Resolution {
            resolved_at: Some(at),
            decided_via: Some("its own supervisor".into()),
            ..Resolution::default()
        };
        self.close_request(&Request {
            status: RequestStatus::from_word(&status).unwrap_or(RequestStatus::Withdrawn),
            resolution,
            ..request
        })
    }

    /// The call's input was kept only so that it could be decided.
    pub fn forget_input(&self, request: &Request) -> Result<()> {
        let sql = "UPDATE approvals SET question = json_replace(question, '$.tool_call.arguments', NULL) WHERE request_id = ?";
        self.db.one("PRAGMA secure_delete = ON", [], |_| Ok(()))?;
        self.db.run(sql, [&request.request_id])?;
        Ok(())
    }

    pub fn save_answers(&self, request: &Request, answers: &Answers) -> Result<()> {
        let row = params![to_json(answers)?, request.request_id];
        self.db.run("UPDATE approvals SET answers = ? WHERE request_id = ?", row)?;
        Ok(())
    }

    pub fn close_request(&self, request: &Request) -> Result<()> {
        let end = &request.resolution;
        let sql = "UPDATE approvals SET (status, resolved_at, decided_by, decided_via, reason, granted, is_false_alarm) \
                   = (?, ?, ?, ?, ?, ?, ?) WHERE request_id = ? AND status = 'pending'";
        let row = params![
            request.status.as_str(),
            end.resolved_at,
            end.decided_by,
            end.decided_via,
            end.reason,
            to_json(&end.granted)?,
            end.false_alarm,
            request.request_id
        ];
        self.db.run(sql, row)?;
        Ok(())
    }

    /// A request by its id, a unique prefix of it, the session that it is pending for, or `last`.
    pub fn find_request(&self, typed: &str) -> Result<Request> {
        let sql = select_requests!(
            "WHERE request_id >= ?1 AND request_id < ?1 || char(1114111) AND ?1 != '' LIMIT 4"
        );
        let mut found = self.db.all(sql, [typed], read_row)?;
        if found.first().is_some_and(|request| request.request_id == typed) {
            found.truncate(1);
        }
        if found.is_empty()
            && let Ok(session) = self.find_session(typed)
        {
            let root = self.root_of(session)?.key;
            let mut pending = self.pending_requests()?;
            found.extend(pending.extract_if(.., |request| request.session == root));
            // A held session is silent, so another may well have been active later.
            if found.is_empty() && typed == "last" {
                found.extend(pending.pop());
            }
        }
        only(found, "request", typed, "sb approvals list --all", |request| &request.request_id)
    }

    /// The request on which `sb` holds a session.
    pub fn pending_request(&self, session: SessionKey) -> Result<Option<Request>> {
        self.db.one(
            select_requests!("WHERE session = ? AND status = 'pending' AND is_ours"),
            [session.0],
            read_row,
        )
    }

    /// The longest waiting first.
    pub fn pending_requests(&self) -> Result<Vec<Request>> {
        let mut requests =
            self.db.all(select_requests!("WHERE status = 'pending'"), [], read_row)?;
        requests.sort_by_key(|request| request.created_at);
        Ok(requests)
    }

    /// The newest first: of one session, or of all.
    pub fn ended_requests(
        &self,
        session: Option<SessionKey>,
        limit: Option<usize>,
    ) -> Result<Vec<Request>> {
        let limit = limit.map_or(-1, |limit| limit as i64);
        match session {
            Some(session) => self.db.all(
                select_requests!(
                    "WHERE session = ? AND status != 'pending' ORDER BY a.id DESC LIMIT ?"
                ),
                [session.0, limit],
                read_row,
            ),
            None => self.db.all(
                select_requests!("WHERE status != 'pending' ORDER BY a.id DESC LIMIT ?"),
                [limit],
                read_row,
            ),
        }
    }
}
