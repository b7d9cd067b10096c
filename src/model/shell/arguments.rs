//! Tells a command's options from its operands.

/// Programs that take options before their subcommand, with those options that take the next word.
const GLOBAL_OPTIONS: &[(&str, &str)] = &[
    ("git", "-C -c --git-dir --work-tree --namespace --config-env"),
    ("gh glab", "-R --repo"),
    ("docker podman", "-c --context -H --host --config -l --log-level"),
    (
        "kubectl oc helm",
        "-n --namespace --context --kube-context --kubeconfig --cluster --user -s --server --as",
    ),
    ("aws", "--profile --region --output --endpoint-url --query"),
    ("gcloud az", "--project --account --configuration --subscription"),
    (
        "npm pnpm yarn bun",
        "--prefix -w --workspace -C --dir --cwd -F --filter --registry --loglevel",
    ),
    ("cargo", "-C -Z --config --color"),
    ("uv poetry pdm", "--directory --project -C -P --cache-dir --config-file"),
    ("pip pip3", "--python --proxy --cache-dir"),
    ("go make just", "-C -f --file --directory"),
    ("terraform tofu pulumi", "-C --cwd"),
    ("systemctl", "-H --host -M --machine"),
    ("apt apt-get dnf brew", "-o -c"),
];

/// Options that take no value in any program that has them. So does any `--no-…`.
const FLAGS: &str = "--verbose --quiet --force --yes --all --global --recursive --dry-run --help \
                     --paginate --bare";

/// The part that a word plays among a command's arguments.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Option,
    /// Of the option before it.
    Value,
    /// It follows an option that may or may not take a value.
    ValueOrOperand,
    Operand,
}

/// Whether `word` is one of the words in `list`.
pub fn is_among(word: &str, list: &str) -> bool {
    list.as_bytes().split(|byte| *byte == b' ').any(|listed| listed == word.as_bytes())
}

pub fn is_option(word: &str) -> bool {
    word.len() > 1 && word.starts_with('-')
}

/// Whether `option` takes the next word. In `-xu`, the last letter decides.
pub fn takes_value(option: &str, valued: &str) -> bool {
    let letters = option.strip_prefix('-').unwrap_or_default();
    if letters.len() < 2
        || !letters.bytes().all(|byte| byte.is_ascii_alphabetic())
        || is_among(option, valued)
    {
        return is_among(option, valued);
    }
    let is_valued = |letter: char| is_among(&format!("-{letter}"), valued);
    letters.find(is_valued) == Some(letters.len() - 1)
}

/// How many of `words` are options and their values, before the first operand.
pub fn leading_options(words: &[String], valued: &str) -> usize {
    let mut at = 0;
    while let Some(word) = words.get(at) {
        if word == "--" {
            return at + 1;
        }
        // `cargo +nightly`, `bash +x`.
        if !is_option(word) && !word.starts_with('+') {
            break;
        }
        at += 1 + usize::from(takes_value(word, valued));
    }
    at.min(words.len())
}

/// The options with a value that `program` takes before its subcommand, if it has subcommands.
pub fn valued_global_options(program: &str) -> Option<&'static str> {
    let known = GLOBAL_OPTIONS.iter().find(|(programs, _)| is_among(program, programs));
    known.map(|(_, valued)| *valued)
}

pub fn global_options(program: &str, words: &[String]) -> usize {
    valued_global_options(program).map_or(0, |valued| leading_options(words, valued))
}

pub fn roles<'a>(program: &str, words: &'a [String]) -> Vec<(&'a str, Role)> {
    let valued = valued_global_options(program).unwrap_or_default();
    let globals = global_options(program, words);
    let mut roles = Vec::with_capacity(words.len());
    let mut next = Role::Operand;
    let mut has_options_ended = false;
    for (at, word) in words.iter().enumerate() {
        let is_global = at < globals;
        let looks_like_option = is_option(word) || is_global && word.starts_with('+');
        if !looks_like_option || has_options_ended || next == Role::Value {
            roles.push((word.as_str(), next));
            next = Role::Operand;
            continue;
        }
        roles.push((word.as_str(), Role::Option));
        has_options_ended = word == "--";
        let is_flag = word.starts_with("--no-") || word.starts_with('+') || is_among(word, FLAGS);
        next = if is_global && takes_value(word, valued) {
            Role::Value
        } else if has_options_ended || is_flag || word.contains('=') {
            Role::Operand
        } else {
            Role::ValueOrOperand
        };
    }
    roles
}

pub fn after_verbs<'a>(program: &str, words: &'a [String], verbs: &str) -> Option<&'a [String]> {
    let mut rest = words;
    let mut given = None;
    for verb in verbs.split_whitespace() {
        let fits = |word: &str| {
            verb.split('|').any(|name| match name.strip_suffix('*') {
                Some(start) => word.starts_with(start),
                None => word == name,
            })
        };
        // Most commands are told apart here, before anything is allocated.
        if !rest.iter().any(|word| fits(word)) {
            return None;
        }
        let given = given.get_or_insert_with(|| roles(program, words).into_iter().enumerate());
        let (at, (word, _)) = given.find(|(_, (word, role))| match role {
            Role::Operand => true,
            Role::ValueOrOperand => fits(word),
            Role::Option | Role::Value => false,
        })?;
        if !fits(word) {
            return None;
        }
        rest = &words[at + 1..];
    }
    Some(rest)
}

#[derive(Debug, Default)]
pub struct Arguments<'a> {
    /// Each with its value, if it has one.
    pub options: Vec<(&'a str, Option<&'a str>)>,
    pub operands: Vec<&'a str>,
}

impl<'a> Arguments<'a> {
    pub fn read(words: &'a [String], valued: &str) -> Self {
        let mut arguments = Self::default();
        let mut words = words.iter().map(String::as_str);
        while let Some(word) = words.next() {
            if word == "--" {
                arguments.operands.extend(&mut words);
            } else if !is_option(word) {
                arguments.operands.push(word);
            } else if let Some((name, value)) = word.split_once('=') {
                arguments.options.push((name, Some(value)));
            } else if takes_value(word, valued) {
                arguments.options.push((word, words.next()));
            } else {
                arguments.options.push((word, None));
            }
        }
        arguments
    }

    /// Whether any of `names` is given. `-r` is found in `-fr` too.
    pub fn has(&self, names: &str) -> bool {
        self.options.iter().any(|(option, _)| names.split(' ').any(|name| spells(option, name)))
    }

    /// The values given to any of `names`.
    pub fn values(&self, names: &str) -> Vec<&'a str> {
        let is_named = |option: &str| {
            names
                .split(' ')
                .any(|name| option == name || spells(option, name) && option.ends_with(&name[1..]))
        };
        self.options
            .iter()
            .filter(|(option, _)| is_named(option))
            .filter_map(|(_, value)| *value)
            .collect()
    }
}

fn spells(option: &str, name: &str) -> bool {
    match name.as_bytes() {
        [b'-', letter] if !option.starts_with("--") => {
            option[1..].bytes().take_while(u8::is_ascii_alphanumeric).any(|byte| byte == *letter)
        }
        _ => option == name,
    }
}
