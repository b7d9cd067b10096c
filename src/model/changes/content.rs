//! A file's contents at two moments, and carrying one change over another.

use crate::model::call::edits::count_lines;

pub const LINK_MODE: u32 = 0o120_000;
pub const FILE_MODE: u32 = 0o100_000;
pub const FOLDER_MODE: u32 = 0o040_000;
pub const PERMISSIONS: u32 = 0o7777;

/// The nearest of the modes that git knows.
pub fn git_mode(mode: u32) -> u32 {
    match mode {
        LINK_MODE => LINK_MODE,
        _ if mode & 0o100 == 0 => FILE_MODE | 0o644,
        _ => FILE_MODE | 0o755,
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Content {
    /// Its type and permissions. A link has none of the latter.
    pub mode: u32,
    pub bytes: Vec<u8>,
}

/// None where there is no such file.
pub type File = Option<Content>;

#[derive(Clone, Debug)]
pub struct Step {
    pub before: File,
    pub after: File,
}

pub fn bytes(file: &File) -> &[u8] {
    file.as_ref().map_or(&[], |content| &content.bytes)
}

/// Lines added, and lines removed.
pub fn count(step: &Step) -> (u64, u64) {
    let before = bytes(&step.before);
    let after = bytes(&step.after);
    if is_binary(before) || is_binary(after) { (0, 0) } else { count_lines(before, after) }
}

pub fn is_binary(bytes: &[u8]) -> bool {
    bytes.iter().take(8000).any(|byte| *byte == 0)
}

/// `base` with the changes of both `one` and `other`. None if they touch the same lines.
pub fn merge(base: &File, one: &File, other: &File) -> Option<File> {
    if one == base || one == other {
        return Some(other.clone());
    }
    if other == base {
        return Some(one.clone());
    }
    let base = base.as_ref()?;
    let one = one.as_ref()?;
    let other = other.as_ref()?;
    if [base, one, other].iter().any(|it| it.mode == LINK_MODE) {
        return None;
    }
    let mode = if one.mode == base.mode { other.mode } else { one.mode };
    if one.bytes == base.bytes || one.bytes == other.bytes {
        return Some(Some(Content { mode, bytes: other.bytes.clone() }));
    }
    if other.bytes == base.bytes {
        return Some(Some(Content { mode, bytes: one.bytes.clone() }));
    }
    if [base, one, other].iter().any(|it| is_binary(&it.bytes)) {
        return None;
    }
    Some(Some(Content {
        mode,
        bytes: diffy::merge_bytes(&base.bytes, &one.bytes, &other.bytes).ok()?,
    }))
}

/// The steps as few as can be, with what others did between them on both sides.
pub fn join(steps: Vec<Step>) -> Vec<Step> {
    let mut joined = Vec::<Step>::new();
    for step in steps {
        let carried = joined.last().and_then(|last| merge(&last.after, &step.before, &last.before));
        match (joined.last_mut(), carried) {
            (Some(last), Some(before)) => *last = Step { before, after: step.after },
            _ => joined.push(step),
        }
    }
    joined.retain(|step| step.before != step.after);
    joined
}

/// `now` without the steps. None on a conflict.
pub fn take_back(steps: &[Step], now: File) -> Option<File> {
    steps.iter().rev().try_fold(now, |now, step| merge(&step.after, &now, &step.before))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(lines: &[String]) -> File {
        Some(Content { mode: 0o100_644, bytes: lines.concat().into_bytes() })
    }

    fn lines(file: &File) -> Vec<String> {
        String::from_utf8_lossy(&file.as_ref().unwrap().bytes)
            .split_inclusive('\n')
            .map(str::to_owned)
            .collect()
    }

    #[test]
    fn taking_back_never_loses_a_line_of_the_users_however_the_edits_interleave() {
        let mut random = fastrand::Rng::with_seed(18);
        let mut undone = 0;
        for _ in 0..2000 {
            // Some lines repeat, as braces and blank lines do.
            let line = |at| if at % 4 == 0 { "}\n".to_owned() } else { format!("first {at}\n") };
            let mut text: Vec<_> = (0..random.usize(0..40)).map(line).collect();
            let mut users = Vec::from_iter(text.iter().filter(|it| *it != "}\n").cloned());
            let mut steps = Vec::new();
            for round in 0..random.usize(1..7) {
                let before = file(&text);
                let is_user = random.bool();
                for edit in 0..random.usize(1..3) {
                    let at = random.usize(0..=text.len());
                    let new =
                        format!("{} {round}.{edit}\n", if is_user { "user" } else { "agent" });
                    let adds = random.u8(0..4) > 0;
                    let gone: Vec<_> = text
                        .splice(
                            at..text.len().min(at + random.usize(0..3)),
                            adds.then(|| new.clone()),
                        )
                        .collect();
                    if is_user {
                        users.extend(adds.then_some(new));
                        users.retain(|line| !gone.contains(line));
                    }
                }
                steps.extend((!is_user).then(|| Step { before, after: file(&text) }));
            }
            let Some(result) = take_back(&steps, file(&text)).as_ref().map(lines) else { continue };
            undone += usize::from(!steps.is_empty());
            assert!(users.iter().all(|line| result.contains(line)), "{users:?} {result:?}");
            assert!(!result.iter().any(|line| line.starts_with("agent")), "{result:?}");
        }
        assert!(undone > 800, "{undone}");
    }
}
