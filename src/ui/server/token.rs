//! The bearer token: made once, and kept where only the user can read it.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::config::Paths;
use crate::error::{Error, Result};
use crate::os::system::{create_private_dir, read_text};

pub fn load(paths: &Paths) -> Result<String> {
    let file = paths.token_file();
    if !file.exists() {
        create_private_dir(&paths.state_dir)?;
        make(&paths.state_dir, &file).map_err(Error::file("create", &file))?;
    }
    let fault = |cause: &str| Error::Invalid(format!("{}: {cause}; delete it, and a new one is made", file.display()));
    if file.metadata().map_err(Error::file("read", &file))?.permissions().mode() & 0o077 != 0 {
        return Err(fault("other users may have read this token"));
    }
    checked(read_text(&file)?.unwrap_or_default()).map_err(|error| fault(&error.to_string()))
}

pub fn checked(token: String) -> Result<String> {
    let token = token.trim();
    match !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()) {
        true => Ok(token.to_owned()),
        false => Err(Error::Invalid("a token is one word of printable ASCII".into())),
    }
}

/// Of two servers that start at once, both get the token of the first.
fn make(folder: &Path, file: &Path) -> std::io::Result<()> {
    let mut random = [0u8; 32];
    getrandom::fill(&mut random).map_err(|error| std::io::Error::other(error.to_string()))?;
    let mut staged = tempfile::NamedTempFile::new_in(folder)?;
    staged.write_all(random.map(|byte| format!("{byte:02x}")).concat().as_bytes())?;
    staged.as_file().sync_all()?;
    match staged.persist_noclobber(file) {
        Err(failure) if !file.exists() => Err(failure.error),
        _ => Ok(()),
    }
}
