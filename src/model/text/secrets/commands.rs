//! Secrets that show what they are by the command that takes them, as a value or on its input.

use std::ops::Range;

use super::Scan;
use super::named::{is_placeholder, value_at};

/// Options with which a command reads a credential from its input.
const READS_INPUT: &[&str] = &[
    "--password-stdin",
    "--passphrase-fd",
    "--with-token",
    "--token-stdin",
    "--with-api-key",
    "chpasswd",
];
/// Words in a row that make a command store a secret.
const STORES_SECRET: &[&str] = &[
    "secret set",
    "secrets set",
    "secret put",
    "secret create",
    "secrets create",
    "secrets versions add",
    "create secret",
    "create-secret",
    "put-secret-value",
    "update-secret",
    "put-parameter",
    "vault kv put",
    "vercel env add",
];
/// The options of those commands that take the secret itself.
const VALUE_OPTIONS: &[&str] = &["--body", "-b", "--value", "--secret-string", "--from-literal"];
const LONGEST_COMMAND: usize = 4096;

/// Each of those commands has one of these words, or one of the options.
pub const TELLING_WORDS: &[&str] = &[
    "secret",
    "secrets",
    "create-secret",
    "put-secret-value",
    "update-secret",
    "put-parameter",
    "vault",
    "vercel",
    "sudo",
    "chpasswd",
];

pub fn may_start_at(word: &str) -> bool {
    match word.as_bytes() {
        [b'-', b'-', ..] => READS_INPUT.contains(&word),
        [first, ..] => TELLING_WORDS.iter().any(|it| it.as_bytes()[0] == *first && *it == word),
        [] => false,
    }
}

/// Adds the secrets of the command that `word` stands in, if that takes any.
pub fn find(scan: &Scan<'_>, word: &Range<usize>, found: &mut Vec<Range<usize>>) {
    let rest = &scan.text[word.start..];
    let line = scan.line_before(word.start);
    let stores = STORES_SECRET.iter().any(|words| {
        let from_here =
            |words: &str| rest.strip_prefix(words).is_some_and(|after| after.starts_with(' '));
        from_here(words)
            || *words == "create secret" && line.ends_with("create ") && from_here("secret")
    });
    if !stores && !READS_INPUT.contains(&&scan.text[word.clone()]) && !rest.starts_with("sudo -S") {
        return;
    }
    let mut secrets = Vec::from_iter(piped_in(scan, word.start - line.len()..word.start));
    let mut at = word.end;
    let mut is_value_next = false;
    while at < word.end + LONGEST_COMMAND {
        at = scan.run_end(at, |byte| matches!(byte, b' ' | b'\t'));
        if let Some(skipped) = ["\\\n", "<<<"].iter().find(|it| scan.text[at..].starts_with(**it)) {
            is_value_next |= *skipped == "<<<";
            at += skipped.len();
            continue;
        }
        let Some(given) = value_at(scan, at).filter(|given| !given.range.is_empty()) else { break };
        let text = &scan.text[given.range.clone()];
        at = scan.run_end(given.range.end, |byte| {
            given.is_quoted && matches!(byte, b'\\' | b'"' | b'\'')
        });
        let name = text.split('=').next().unwrap_or_default();
        let is_value_option = stores && VALUE_OPTIONS.contains(&name);
        // `--body=X`, `--from-literal=KEY=X`, and the `KEY=X` of a store of pairs.
        let is_assigned = name != text
            && (is_value_option || stores && !name.starts_with('-') && !name.contains(' '));
        if is_value_next {
            secrets.push(given.range);
        } else if is_assigned
            && text.ends_with('=')
            && matches!(scan.bytes.get(at), Some(b'"' | b'\''))
        {
            is_value_next = true;
            continue;
        } else if is_assigned {
            let names = if name == "--from-literal" { 2 } else { 1 };
            let value = text.splitn(names + 1, '=').last().unwrap_or_default();
            secrets.push(given.range.end - value.len()..given.range.end);
        }
        is_value_next = is_value_option && name == text;
    }
    found.extend(secrets.into_iter().filter(|secret| {
        let value = &scan.text[secret.clone()];
        !value.is_empty()
            && !value.starts_with(['$', '@'])
            && value != "-"
            && !is_placeholder(value)
    }));
}

/// What `echo` or `printf` pipes to the command whose line so far is `line`.
fn piped_in(scan: &Scan<'_>, line: Range<usize>) -> Option<Range<usize>> {
    let (feeder, command) = scan.text[line.clone()].rsplit_once('|')?;
    if command.contains([';', '&']) {
        return None;
    }
    let program = ["echo ", "printf "]
        .iter()
        .filter_map(|name| Some(feeder.rfind(name)? + name.len()))
        .max()?;
    let mut at = line.start + program;
    loop {
        let given = value_at(scan, at)?;
        let text = &scan.text[given.range.clone()];
        if text.is_empty() || given.range.end > line.start + feeder.len() {
            return None;
        }
        at = scan.run_end(given.range.end, |byte| matches!(byte, b'\\' | b'"' | b'\''));
        if !matches!(text, "-n" | "-e" | "-ne" | "-en" | "--") && !text.starts_with("%s") {
            // Only if this is the command right before the pipe.
            let is_last = !scan.text.get(at..line.start + feeder.len())?.contains([';', '&', '|']);
            return is_last.then_some(given.range);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::redact;

    #[test]
    fn what_a_command_takes_as_a_secret_is_blanked() {
        for line in [
            "gh secret set API_KEY --body X",
            "gh secret set API_KEY -R me/shop -b 'X'",
            "gh secret set API_KEY --body=\"X\"",
            "gh secret set API_KEY \\\n  --body X",
            "gh secret set API_KEY <<< X",
            "echo X | docker login -u me --password-stdin",
            "cd a && echo -n \"X\" | docker login --password-stdin ghcr.io",
            "printf '%s' 'X' | gh auth login --with-token",
            "echo X | sudo -S reboot",
            "echo X | npx wrangler secret put NAME",
            "kubectl create secret generic db --from-literal=url=X",
            "fly secrets set DATABASE=X",
            "aws ssm put-parameter --name n --value X --type SecureString",
            "aws secretsmanager create-secret --name n --secret-string X",
            "az keyvault secret set --name n --value X",
        ] {
            assert_eq!(redact(&line.replace('X', "plum-pie")), line.replace('X', "[redacted]"));
        }
    }

    #[test]
    fn neighbours_stay() {
        for line in [
            "gh pr create --body 'Mend the secret set by hand'",
            "gh secret set API_KEY --body \"$KEY\"",
            "echo $TOKEN | docker login --password-stdin",
            "echo start; cat token | docker login --password-stdin",
            "gh secret list && echo done",
            "echo y | sudo apt install jq",
        ] {
            assert_eq!(redact(line), line);
        }
    }
}
