//! Paths as text. Nothing here looks at the disk.

/// The last part of a path.
pub fn file_name(path: &str) -> &str {
    path.rsplit('/').find(|part| !part.is_empty()).unwrap_or(path)
}

/// `path` as seen from `folder`, with `.` and `..` worked out. One that starts with `/`, `~` or
/// a variable does not depend on the folder. The folder itself is the empty path.
pub fn join(folder: &str, path: &str) -> String {
    let folder = if path.starts_with(['/', '~', '$']) { "" } else { folder };
    let is_absolute = folder.starts_with('/') || path.starts_with('/');
    let mut parts: Vec<&str> = Vec::new();
    for part in folder.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| !matches!(*last, ".." | "~")) => {
                parts.pop();
            }
            ".." if is_absolute => {}
            _ => parts.push(part),
        }
    }
    format!("{}{}", if is_absolute { "/" } else { "" }, parts.join("/"))
}

/// The same with a leading `~` spelt out, if the home folder is known.
pub fn from_home(path: &str, home: Option<&str>) -> String {
    match (path.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/')), home) {
        (Some(rest), Some(home)) => join(home, rest.trim_start_matches('/')),
        _ => path.to_owned(),
    }
}

/// The rest of `path` if it is `folder` or lies below it.
pub fn below<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    let rest = path.strip_prefix(folder.trim_end_matches('/'))?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

/// Whether a file's name says that it holds credentials.
pub fn holds_secrets(path: &str) -> bool {
    const TEMPLATES: &[&str] = &["example", "sample", "template", "dist", ".pub"];
    const NAMES: &[&str] = &[
        ".netrc",
        ".npmrc",
        ".pypirc",
        ".pgpass",
        ".envrc",
        ".dev.vars",
        ".git-credentials",
        "credentials",
        "credentials.json",
        "secrets.json",
        "secrets.toml",
        "secrets.yaml",
        "secrets.yml",
    ];
    const STARTS: &[&str] = &["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", ".env."];
    const ENDINGS: &[&str] = &[".env", ".pem", ".key", ".p12", ".pfx", ".jks", ".keystore"];
    let name = file_name(path).to_ascii_lowercase();
    if TEMPLATES.iter().any(|ending| name.ends_with(ending)) {
        return false;
    }
    NAMES.contains(&name.as_str())
        || STARTS.iter().any(|start| name.starts_with(start))
        || ENDINGS.iter().any(|ending| name.ends_with(ending))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dots_are_worked_out() {
        for (folder, path, joined) in [
            ("/a/b", "../c/./d/", "/a/c/d"),
            ("/a", "../../b", "/b"),
            ("", "../a", "../a"),
            ("a", "..", ""),
            ("a", "~/x", "~/x"),
            ("a", "/x", "/x"),
        ] {
            assert_eq!(join(folder, path), joined);
        }
        assert_eq!(
            [below("/a", "/a/b"), below("/a", "/ab"), below("/", "/a")],
            [Some("b"), None, Some("a")]
        );
    }
}
