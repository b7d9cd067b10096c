//! A path within a working tree. It is kept as bytes, since a file's name need not be UTF-8.

use std::ffi::OsStr;
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// From the top of the tree, with `/` between its parts. The top itself is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TreePath(pub Vec<u8>);

/// Folders that a package manager or a compiler fills, by the names that only those use.
const REBUILT_FOLDERS: &[&str] = &[
    "node_modules",
    "bower_components",
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".tox",
    ".nox",
    ".gradle",
    ".next",
    ".nuxt",
    ".svelte-kit",
    ".turbo",
    ".parcel-cache",
    ".dart_tool",
    ".zig-cache",
    ".stack-work",
    "DerivedData",
];
const REBUILT_ENDINGS: &[&str] =
    &[".o", ".pyc", ".class", ".tsbuildinfo", ".DS_Store", ".coverage", ".eslintcache"];

impl TreePath {
    pub fn as_path(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.0))
    }

    pub fn name(&self) -> &[u8] {
        self.0.rsplit(|byte| *byte == b'/').next().unwrap_or_default()
    }

    pub fn child(&self, name: &[u8]) -> Self {
        if self.0.is_empty() { Self(name.to_vec()) } else { Self([&self.0, name].join(&b'/')) }
    }

    /// The folders that hold it, the nearest first, without the top.
    pub fn parents(&self) -> impl Iterator<Item = Self> {
        memchr::memrchr_iter(b'/', &self.0).map(|at| Self(self.0[..at].to_vec()))
    }

    /// Whether it is `folder`, or lies below it.
    pub fn is_within(&self, folder: &Self) -> bool {
        self.as_path().starts_with(folder.as_path())
    }

    /// Whether its name shows that a tool makes it again. That counts only where git ignores it too.
    pub fn is_named_as_rebuilt(&self, is_folder: bool) -> bool {
        if is_folder {
            REBUILT_FOLDERS.iter().any(|name| self.name() == name.as_bytes())
        } else {
            REBUILT_ENDINGS.iter().any(|ending| self.0.ends_with(ending.as_bytes()))
        }
    }

    pub fn is_named_as_secret(&self) -> bool {
        crate::model::text::paths::holds_secrets(&String::from_utf8_lossy(self.name()))
    }
}

impl From<&str> for TreePath {
    fn from(path: &str) -> Self {
        Self(path.as_bytes().to_vec())
    }
}

impl From<&Path> for TreePath {
    fn from(path: &Path) -> Self {
        Self(path.as_os_str().as_bytes().to_vec())
    }
}

/// A byte that is no UTF-8 is shown in octal, as git shows it.
impl fmt::Display for TreePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for chunk in self.0.utf8_chunks() {
            f.write_str(chunk.valid())?;
            for byte in chunk.invalid() {
                write!(f, "\\{byte:03o}")?;
            }
        }
        Ok(())
    }
}

/// In JSON it is a string where it can be, and else a list of bytes.
impl Serialize for TreePath {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match str::from_utf8(&self.0) {
            Ok(text) => serializer.serialize_str(text),
            Err(_) => serializer.serialize_bytes(&self.0),
        }
    }
}

impl<'de> Deserialize<'de> for TreePath {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // A C string reads from a string or from bytes alike, and no path has a zero byte.
        std::ffi::CString::deserialize(deserializer).map(|path| Self(path.into_bytes()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_survives_both_encodings() {
        for bytes in [&b"a/caf\xc3\xa9 \"x\"\n"[..], b"caf\xe9", b""] {
            let path = TreePath(bytes.to_vec());
            let json = serde_json::to_string(&path).unwrap();
            assert_eq!(serde_json::from_str::<TreePath>(&json).unwrap(), path);
            let packed = postcard::to_stdvec(&path).unwrap();
            assert_eq!(postcard::from_bytes::<TreePath>(&packed).unwrap(), path);
        }
        assert_eq!(TreePath(b"caf\xe9".to_vec()).to_string(), "caf\\351");
    }
}
