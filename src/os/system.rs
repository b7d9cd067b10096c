//! The user's environment and small files, for every layer that does I/O.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ffi::OsString;
use std::io::{Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::error::{Error, Result};

/// Far above any settings, policy or theme file.
const LARGEST_FILE: u64 = 4 << 20;

/// What agents' folders are found from. The default has no home and so finds nothing.
#[derive(Clone, Debug, Default)]
pub struct Environment {
    pub home: Option<PathBuf>,
    variables: HashMap<OsString, OsString>,
}

impl Environment {
    /// A shell line, to which a file's name is added.
    pub fn editor(&self) -> &str {
        self.get("VISUAL").or(self.get("EDITOR")).unwrap_or("vi")
    }

    pub fn of_process() -> Self {
        Self { home: etcetera::home_dir().ok(), variables: std::env::vars_os().collect() }
    }

    pub fn with(
        home: Option<PathBuf>,
        variables: impl IntoIterator<Item = (String, String)>,
    ) -> Self {
        Self {
            home,
            variables: variables
                .into_iter()
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
        }
    }

    #[cfg(feature = "bench")]
    pub fn with_home(home: PathBuf) -> Self {
        Self { home: Some(home), ..Self::default() }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(std::ffi::OsStr::new(name))?.to_str().filter(|value| !value.is_empty())
    }

    /// In this copy alone. An empty value counts as none.
    pub fn set(&mut self, name: &str, value: &str) {
        self.variables.insert(name.into(), value.into());
    }

    /// The folder that `variable` names, else `default` under the home folder.
    pub fn folder(&self, variable: &str, default: &str) -> Option<PathBuf> {
        self.get(variable).map(PathBuf::from).or_else(|| Some(self.home.as_ref()?.join(default)))
    }

    /// Nearly every CI service sets `CI`.
    pub fn is_ci(&self) -> bool {
        self.get("CI")
            .is_some_and(|value| !matches!(value.to_lowercase().as_str(), "0" | "false" | "no"))
    }

    /// Who is at the keyboard, for the audit trail.
    pub fn user(&self) -> String {
        let named = self.get("USER").or(self.get("LOGNAME")).map(str::to_owned);
        named.unwrap_or_else(|| format!("uid {}", rustix::process::getuid().as_raw()))
    }
}

/// Bytes from outside as text: without a byte order mark, and with U+FFFD for what is no character.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// For JSON that is parsed from its bytes, and for an edit that keeps the mark.
pub fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

/// The text of a small file that a person wrote. None if there is no such file.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    let file = match std::fs::File::open(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
        opened => opened.map_err(Error::file("open", path))?,
    };
    let mut bytes = Vec::new();
    file.take(LARGEST_FILE + 1).read_to_end(&mut bytes).map_err(Error::file("read", path))?;
    let fault = |cause| Error::Invalid(format!("{}: {cause}", path.display()));
    if bytes.len() as u64 > LARGEST_FILE {
        return Err(fault("it is over the limit of 4 MiB; is it the right file?"));
    }
    String::from_utf8(bytes).map(Some).map_err(|_| fault("it is not UTF-8 text; save it as UTF-8"))
}

/// The whole path of this program.
pub fn own_program() -> Result<PathBuf> {
    std::env::current_exe().map_err(Error::file("find", Path::new("the sb program")))
}

/// Whether a program of this name is `sb`: it is a name that we ship, or the one that this copy has.
pub fn is_own_name(name: &str) -> bool {
    static OWN: LazyLock<[Option<PathBuf>; 2]> = LazyLock::new(|| {
        [std::env::args_os().next().map(PathBuf::from), std::env::current_exe().ok()]
    });
    matches!(name, "sb" | "sb-cockpit")
        || OWN.iter().flatten().any(|program| program.file_name().is_some_and(|own| own == name))
}

/// A path to this program that outlives an upgrade. Package managers keep each version in a folder of
/// its own, and move a link.
pub fn lasting_program(environment: &Environment) -> Result<PathBuf> {
    let own = own_program()?;
    let real = own.canonicalize().unwrap_or(own);
    let called = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    let name = called.file_name().unwrap_or_default();
    let on_path = std::env::split_paths(environment.get("PATH").unwrap_or_default())
        .map(|folder| folder.join(name));
    let mut ways =
        [called.clone()].into_iter().chain(on_path).filter_map(|way| std::path::absolute(way).ok());
    let is_link = |way: &PathBuf| {
        let is_plain = !way.components().any(|part| part == std::path::Component::ParentDir);
        is_plain && *way != real && way.canonicalize().is_ok_and(|target| target == real)
    };
    Ok(ways.find(is_link).unwrap_or(real))
}

pub fn create_private_dir(folder: &Path) -> Result<()> {
    std::fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)
        .map_err(Error::file("create", folder))
}

/// Creates it, if need be, so that only the user can read it.
pub fn open_private(path: &Path) -> Result<std::fs::File> {
    use std::os::unix::fs::OpenOptionsExt;
    std::fs::File::options()
        .create(true)
        .append(true)
        .mode(0o600)
        .open(path)
        .map_err(Error::file("open", path))
}

/// Like [`replace_file`], but quicker, since it does not wait for the disk.
pub fn write_private(path: &Path, text: impl AsRef<[u8]>) -> Result<()> {
    let write = || {
        let mut staged = tempfile::Builder::new()
            .suffix(".lock")
            .tempfile_in(path.parent().unwrap_or(Path::new(".")))?;
        staged.write_all(text.as_ref())?;
        staged.persist(path).map_err(|error| error.error)?;
        Ok(())
    };
    write().map_err(Error::file("write", path))
}

/// Whoever reads the file sees all of the old text or all of the new.
pub fn replace_file(path: &Path, text: &str) -> Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    create_private_dir(folder)?;
    let write = || {
        let mut staged = tempfile::NamedTempFile::new_in(folder)?;
        staged.write_all(text.as_bytes())?;
        if let Ok(metadata) = path.metadata() {
            staged.as_file().set_permissions(metadata.permissions())?;
        }
        staged.as_file().sync_all()?;
        staged.persist(path).map_err(|error| error.error)?;
        Ok(())
    };
    write().map_err(Error::file("write", path))
}

/// The size of all the files below a folder.
pub fn bytes_in(folder: &Path) -> u64 {
    let entries = walkdir::WalkDir::new(folder).into_iter().flatten();
    let files = entries.flat_map(|entry| entry.metadata()).filter(std::fs::Metadata::is_file);
    files.map(|file| file.len()).sum()
}

/// 256 random bits, as hexadecimal digits.
pub fn random_word() -> Result<String> {
    let mut random = [0u8; 32];
    getrandom::fill(&mut random)
        .map_err(|error| Error::Invalid(format!("the system gave no random bytes: {error}")))?;
    Ok(random.map(|byte| format!("{byte:02x}")).concat())
}

/// The text of a private file, which gets a random word if there is none. Of two that make it at once, the first wins.
pub fn lasting_secret(file: &Path) -> Result<String> {
    if !file.exists() {
        let folder = file.parent().unwrap_or(Path::new("."));
        let word = random_word()?;
        create_private_dir(folder)?;
        let make = || {
            let mut staged = tempfile::NamedTempFile::new_in(folder)?;
            staged.write_all(word.as_bytes())?;
            staged.as_file().sync_all()?;
            match staged.persist_noclobber(file) {
                Err(failure) if !file.exists() => Err(failure.error),
                _ => Ok(()),
            }
        };
        make().map_err(Error::file("create", file))?;
    }
    let text = read_text(file)?.filter(|text| !text.trim().is_empty());
    text.ok_or_else(|| {
        Error::Invalid(format!("{}: it is empty; delete it, and a new one is made", file.display()))
    })
}

pub fn is_on_path(environment: &Environment, program: &str) -> bool {
    std::env::split_paths(environment.get("PATH").unwrap_or_default())
        .any(|folder| folder.join(program).is_file())
}
