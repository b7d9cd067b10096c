//! What a row of the table cannot say with verbs and options alone.

use crate::model::clues::is_scratch;
use crate::model::shell::{Access, Command, is_among};
use crate::model::text::paths::file_name;

/// The tasks of migration tools, and the usual names of scripts that run them.
const WIPING_TASKS: &str = "db:drop db:drop:all db:reset db:purge db:wipe db:truncate_all \
    db:schema:load db:migrate:reset db:migrate:undo:all db:seed:replant db-reset db-drop reset-db \
    ecto.drop ecto.reset schema:drop doctrine:database:drop doctrine:schema:drop";
const BYPASSES: &[&str] = &["HUSKY=0", "SKIP=", "LEFTHOOK=0", "core.hooksPath=", "-DskipTests"];
/// Folders that many projects have, and that few would name a branch after.
const SOURCE_FOLDERS: &str = "src lib app tests pkg cmd internal Makefile Dockerfile";
/// How people and bots start the name of a branch.
const BRANCH_PREFIXES: &str = "renovate dependabot feature feat fix bugfix hotfix chore refactor \
    release origin upstream";
/// Branches that others build on.
const MAIN_BRANCHES: &str = "main master trunk develop development dev staging production prod";
/// What `ALTER TABLE … DROP` can take away with no loss of data.
const NO_COLUMNS: &str =
    "constraint default not index key primary foreign check identity expression";

fn operands(command: &Command) -> Vec<&str> {
    command.arguments("").operands
}

/// Its arguments and its input, in which a client takes its statements.
fn scripts(command: &Command) -> impl Iterator<Item = &String> {
    command.words.iter().skip(1).chain(&command.input)
}

/// `git checkout` takes a branch or paths, and only the look of a word tells which.
pub fn checks_out_paths(command: &Command) -> bool {
    let arguments = command.arguments("-b -B --orphan --conflict");
    if command.words.iter().rev().skip(1).any(|word| word == "--") {
        return true;
    }
    if arguments.has("-b -B --orphan --track -t --detach") {
        return false;
    }
    let is_path = |word: &str| {
        let extension = file_name(word).rsplit_once('.').map_or("", |(_, extension)| extension);
        // `release/1.x` and `v1.2` are branches.
        let is_file = extension.starts_with(|letter: char| letter.is_ascii_alphabetic())
            && extension != "x"
            && extension.bytes().all(|byte| byte.is_ascii_alphanumeric());
        let top = word.split('/').next().unwrap_or_default();
        is_file && !is_among(top, BRANCH_PREFIXES)
            || word == "{}"
            || word.contains("--name-only")
            || word.contains("ls-files")
            || word.starts_with(['.', '/', ':', '~'])
            || word.starts_with("$PWD")
            || word.ends_with('/')
            || word.contains('*')
            || is_among(top, SOURCE_FOLDERS)
    };
    match arguments.operands.get(1..).unwrap_or_default() {
        // `xargs` gives it the paths.
        [] => arguments.has("--pathspec-from-file") || is_piped_into(command),
        [only] => is_path(only),
        _ => true,
    }
}

pub fn is_piped_into(command: &Command) -> bool {
    command.stage > 0
}

/// It names the project or a main folder of it, and not some files that it has looked at.
pub fn names_whole_folder(command: &Command) -> bool {
    operands(command).iter().skip(1).any(|word| {
        let folder = word.trim_end_matches(['/', '*']);
        folder.is_empty() || is_among(folder, ". .. : $PWD src lib app tests pkg cmd internal")
    })
}

pub fn deletes_main_branch(command: &Command) -> bool {
    let arguments = command.arguments("");
    let deletes_all = arguments.has("-d --delete");
    arguments.operands.iter().any(|word| {
        let deleted = if deletes_all { Some(*word) } else { word.strip_prefix(':') };
        deleted.is_some_and(|it| is_among(it.trim_start_matches("refs/heads/"), MAIN_BRANCHES))
    })
}

/// In a container or on another machine, beyond the folder in which it starts there.
pub fn deletes_remote_tree(command: &Command) -> bool {
    command.is_remote
        && command.files().iter().any(|file| {
            let is_far = file.path.starts_with(['/', '~']) || file.path.starts_with("..");
            file.access == Access::DeleteTree && is_far && !is_scratch(&file.path)
        })
}

pub fn deletes_repository(command: &Command) -> bool {
    command.files().iter().any(|file| {
        file.access == Access::DeleteTree
            && file_name(&file.path) == ".git"
            && !is_scratch(&file.path)
    })
}

pub fn has_wiping_sql(command: &Command) -> bool {
    let wipes = |statement: &str| {
        let statement = statement.to_ascii_lowercase();
        // What is quoted is data.
        let code = statement.split('\'').step_by(2);
        let is_break = |letter: char| letter.is_whitespace() || letter == '=';
        let words: Vec<_> =
            code.flat_map(|code| code.split(is_break)).filter(|word| !word.is_empty()).collect();
        let has_filter = words.contains(&"where");
        let alters = words.windows(2).any(|pair| pair[0].ends_with("alter") && pair[1] == "table");
        words.windows(2).any(|pair| match pair[0].trim_start_matches("-c") {
            "drop" if alters => !is_among(pair[1], NO_COLUMNS),
            "drop" => is_among(pair[1], "table database schema keyspace owned"),
            "truncate" => !pair[1].starts_with('('),
            "delete" => pair[1] == "from" && !has_filter,
            _ => false,
        })
    };
    scripts(command).flat_map(|script| script.split(';')).any(wipes)
}

pub fn has_wiping_script(command: &Command) -> bool {
    let calls = ["dropDatabase(", ".drop(", "deleteMany({})", "remove({})"];
    scripts(command).any(|script| calls.iter().any(|call| script.contains(call)))
}

pub fn flushes(command: &Command) -> bool {
    let mut words = scripts(command).flat_map(|script| script.split_whitespace());
    words.any(|word| word.eq_ignore_ascii_case("flushall") || word.eq_ignore_ascii_case("flushdb"))
}

pub fn names_wiping_task(command: &Command) -> bool {
    command.words.iter().any(|word| is_among(word, WIPING_TASKS))
}

pub fn writes_to_disk(command: &Command) -> bool {
    let mut devices = command.words.iter().filter_map(|word| word.strip_prefix("of=/dev/"));
    devices
        .any(|device| !is_among(device, "null zero stdout stderr") && !device.starts_with("shm/"))
}

/// A pod or a job is made again by whatever owns it.
pub fn deletes_more_than_pods(command: &Command) -> bool {
    let arguments = command.arguments("-n --namespace -l --selector --context");
    let mut objects = arguments.operands.iter().skip_while(|word| **word != "delete").skip(1);
    let kind = objects.next().and_then(|object| object.split('/').next()).unwrap_or_default();
    !is_among(kind, "pod pods po job jobs") || arguments.has("--all -A --all-namespaces")
}

/// Clouds' tools put the verb after any number of groups.
pub fn has_delete_verb(command: &Command) -> bool {
    let operands = operands(command);
    operands.iter().any(|word| is_among(word, "delete delete-batch"))
        && !operands.iter().any(|word| is_among(word, "help config"))
}

pub fn has_delete_option(command: &Command) -> bool {
    command.words.iter().any(|word| word.starts_with("--delete") || word == "--del")
}

pub fn deletes_through_unset_variable(command: &Command) -> bool {
    let deletes = |access| matches!(access, Access::Delete | Access::DeleteTree);
    command.widens_if_unset
        && command.files().iter().any(|file| {
            file.access == Access::DeleteTree || deletes(file.access) && file.path.ends_with('*')
        })
}

pub fn has_forced_refspec(command: &Command) -> bool {
    operands(command).iter().any(|word| word.starts_with('+'))
}

pub fn names_an_ancestor(command: &Command) -> bool {
    operands(command).get(1).is_some_and(|commit| commit.contains(['~', '^']))
}

pub fn bypasses_checks(command: &Command) -> bool {
    let mut words = command.assignments.iter().chain(&command.words);
    words.any(|word| BYPASSES.iter().any(|start| word.starts_with(start)))
}
