//! The library's one error type.

use std::path::{Path, PathBuf};

/// Why something could not be done. The message names the thing, the cause and the fix.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No session, request or trace has that id.
    #[error("{0}")]
    NotFound(String),
    /// The input was wrong, or the operation does not apply.
    #[error("{0}")]
    Invalid(String),
    /// A file or folder could not be used.
    #[error("cannot {action} {}: {cause}", path.display())]
    #[non_exhaustive]
    File {
        /// What was being done.
        action: &'static str,
        /// To which file.
        path: PathBuf,
        /// What the system said.
        cause: std::io::Error,
    },
    /// The database could not be used.
    #[error("{0}")]
    Store(String),
    /// Another process has the database locked. It may work if it is tried again.
    #[error("{0}")]
    Busy(String),
    /// Another machine could not be reached.
    #[error("{0}")]
    Remote(String),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// Whether waiting may mend it.
    pub(crate) fn may_pass(&self) -> bool {
        matches!(self, Self::Busy(_))
    }

    /// For `map_err`.
    pub(crate) fn file(action: &'static str, path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |cause| Self::File { action, path: path.to_owned(), cause }
    }

    /// A fault at byte `offset` of a file that a person wrote.
    pub(crate) fn in_text(path: &Path, text: &str, offset: usize, cause: &str) -> Self {
        let line = 1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
        Self::Invalid(format!("{}:{line}: {cause}", path.display()))
    }
}
