//! The bearer token: made once, and kept where only the user can read it.

use std::os::unix::fs::PermissionsExt;

use crate::config::Paths;
use crate::error::{Error, Result};
use crate::os::system::lasting_secret;

pub fn load(paths: &Paths) -> Result<String> {
    let file = paths.token_file();
    let token = lasting_secret(&file)?;
    let fault = |cause: &str| {
        Error::Invalid(format!("{}: {cause}; delete it, and a new one is made", file.display()))
    };
    if file.metadata().map_err(Error::file("read", &file))?.permissions().mode() & 0o077 != 0 {
        return Err(fault("other users may have read this token"));
    }
    checked(token).map_err(|error| fault(&error.to_string()))
}

pub fn checked(token: String) -> Result<String> {
    let token = token.trim();
    match !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()) {
        true => Ok(token.to_owned()),
        false => Err(Error::Invalid("a token is one word of printable ASCII".into())),
    }
}
