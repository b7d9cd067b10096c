//! What two machines say to each other: a greeting, and then one JSON object a line.

use std::io::{BufRead, Read};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::error::Error;

/// The first line, before the version. It is the same in every version, so that a difference can be named.
pub const GREETING: &str = "sb remote, version ";
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The largest answer is a file of 64 MiB.
const LONGEST_LINE: u64 = 128 << 20;

/// To the machine that owns the store.
#[derive(Serialize, Deserialize)]
pub enum Asked {
    /// A query or a command, by its name in the table of `app`.
    Call { id: u64, name: String, body: Box<RawValue> },
    /// Nobody waits for that answer any more.
    Forget { id: u64 },
    /// Tail the logs, and tell of each change. With `decides`, somebody there can answer a request.
    Watch { decides: bool, collects: bool },
}

/// From it. None of these asks for anything, so a remote can command nothing.
#[derive(Serialize, Deserialize)]
pub enum Told {
    Alive,
    Changed,
    Notice { id: u64, body: Box<RawValue> },
    Answer { id: u64, body: Box<RawValue> },
    Failure { id: u64, kind: FailureKind, message: String },
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum FailureKind {
    NotFound,
    Invalid,
    Store,
    Busy,
}

impl FailureKind {
    pub fn of(error: &Error) -> Self {
        match error {
            Error::NotFound(_) => Self::NotFound,
            Error::Store(_) => Self::Store,
            Error::Busy(_) => Self::Busy,
            _ => Self::Invalid,
        }
    }

    pub fn error(self, message: String) -> Error {
        match self {
            Self::NotFound => Error::NotFound(message),
            Self::Invalid => Error::Invalid(message),
            Self::Store => Error::Store(message),
            Self::Busy => Error::Busy(message),
        }
    }
}

/// The next whole line. None at the end, and for one that was cut short there.
pub fn read_line(input: &mut impl BufRead) -> Result<Option<String>, String> {
    let mut line = Vec::new();
    input.take(LONGEST_LINE).read_until(b'\n', &mut line).map_err(|error| error.to_string())?;
    match line.last() {
        Some(b'\n') => Ok(Some(crate::os::system::decode(&line).into_owned())),
        _ if line.len() as u64 == LONGEST_LINE => Err("it sent a line of over 128 MiB".into()),
        _ => Ok(None),
    }
}
