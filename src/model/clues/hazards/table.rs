//! The one table of risky commands. `tests.rs` has a sample for each row.

use super::conditions::*;
use super::{Hazard, Row};

/// Their first operand is the tool that the table names. So is Python's.
pub const LAUNCHERS: &str = "php node ruby npm pnpm yarn bun sail symfony ddev lando";

const SQL_CLIENTS: &str = "psql pgcli mysql mariadb mycli sqlite3 duckdb sqlcmd cockroach cqlsh \
                           clickhouse clickhouse-client usql turso wrangler bq";
const CONTAINERS: &str = "docker podman nerdctl";
const TERRAFORM: &str = "terraform tofu terragrunt";

const fn git(verbs: &'static str) -> Row {
    Row::new("git", verbs)
}

#[rustfmt::skip]
pub(super) const ROWS: &[(Hazard, &[Row])] = &[
    (Hazard::UncommittedWork, &[
        git("reset").with("--hard"),
        git("checkout|switch").with("-f --force --discard-changes"),
        git("checkout").unless("--ours --theirs").when(checks_out_paths),
        git("restore").unless("--staged -S --ours --theirs"),
        git("restore").with("--worktree -W"),
        git("checkout|restore").with("--ours --theirs").when(names_whole_folder),
        git("rm").with("-f --force").unless("--cached -n").when(names_whole_folder),
        // A patch in a file can be applied again, and one from a pipe is gone.
        git("apply").with("-R --reverse").unless("--cached --check --stat").when(is_piped_into),
        Row::new("patch", "").with("-R --reverse").when(is_piped_into),
        git("clean").unless("-n"),
        git("stash clear"),
        git("worktree remove").with("-f --force"),
        git("submodule deinit").with("-f --force"),
        git("checkout-index").with("-f --force"),
        git("read-tree").with("-u"),
        Row::new("hg svn", "revert|purge"),
        Row::new("hg", "update|up").with("-C --clean"),
        Row::new("rm rimraf", "").when(deletes_repository),
    ]),
    (Hazard::Database, &[
        Row::new(SQL_CLIENTS, "").when(has_wiping_sql),
        Row::new("mongo mongosh", "").when(has_wiping_script),
        Row::new("redis-cli valkey-cli", "").when(flushes),
        Row::new("dropdb", ""),
        Row::new("mysqladmin dbmate migrate drizzle-kit", "drop"),
        Row::new("pg_restore", "").with("-c --clean"),
        Row::new("mongorestore", "").with("--drop"),
        Row::new("prisma", "migrate reset"),
        Row::new("prisma", "db push").with("--force-reset --accept-data-loss"),
        Row::new("drizzle-kit", "push*").with("--force"),
        Row::new("artisan", "migrate:fresh|migrate:refresh|migrate:reset|db:wipe"),
        Row::new("rails rake mix sequelize sequelize-cli typeorm console npm pnpm yarn bun make just task", "")
            .when(names_wiping_task),
        Row::new("manage.py django-admin django", "flush|reset_db"),
        Row::new("manage.py django-admin django", "migrate * zero"),
        Row::new("alembic", "downgrade base"),
        Row::new("flask", "db downgrade base"),
        Row::new("knex", "migrate:rollback").with("--all"),
        Row::new("flyway", "clean"),
        Row::new("liquibase", "dropAll|drop-all"),
        Row::new("supabase", "db reset"),
        Row::new("diesel sqlx", "database|db drop|reset"),
        Row::new("cargo", "sqlx database|db drop|reset"),
        Row::new("dotnet", "ef database drop"),
        Row::new("heroku", "pg:reset"),
    ]),
    (Hazard::Volumes, &[
        Row::new(CONTAINERS, "compose down|rm").with("-v --volumes"),
        Row::new("docker-compose podman-compose sail", "down|rm").with("-v --volumes"),
        Row::new(CONTAINERS, "rm").with("-v --volumes"),
        Row::new(CONTAINERS, "container rm|remove").with("-v --volumes"),
        Row::new(CONTAINERS, "volume rm|remove|prune"),
        Row::new(CONTAINERS, "system prune").with("--volumes"),
        Row::new("podman", "system reset"),
        Row::new("supabase", "stop").with("--no-backup"),
        Row::new("zfs zpool", "destroy"),
        Row::new("lvremove mkfs mkfs.ext4 mkfs.xfs mkfs.btrfs mkfs.vfat blkdiscard", ""),
        Row::new("wipefs", "").with("-a --all"),
        Row::new("diskutil", "erase*"),
        Row::new("dd", "").when(writes_to_disk),
    ]),
    (Hazard::Infrastructure, &[
        Row::new(TERRAFORM, "destroy"),
        Row::new(TERRAFORM, "apply").with("-destroy --destroy"),
        Row::new("terragrunt", "run-all|run destroy"),
        Row::new("pulumi", "destroy|down"),
        Row::new("cdk cdktf vagrant", "destroy"),
        Row::new("serverless sls sst vercel", "remove|rm"),
        Row::new("sam eksctl kind minikube wrangler railway", "delete"),
        Row::new("kubectl oc", "delete").when(deletes_more_than_pods),
        Row::new("helm", "uninstall|delete|del|un"),
        Row::new("aws", "* delete-*|terminate-*|rb"),
        Row::new("aws", "s3 rm").with("--recursive"),
        Row::new("gsutil", "rm|rb"),
        Row::new("gcloud", "storage rm"),
        Row::new("gcloud az doctl hcloud", "").when(has_delete_verb),
        Row::new("fly flyctl", "apps|volumes|volume destroy|delete"),
        Row::new("heroku", "apps:destroy|addons:destroy"),
        Row::new("gh glab", "repo delete"),
        git("push").unless("-n").when(deletes_main_branch),
        Row::new("rm rimraf find", "").when(deletes_remote_tree),
    ]),
    (Hazard::Sync, &[
        Row::new("rsync", "").unless("-n").when(has_delete_option),
        Row::new("aws", "s3 sync").with("--delete"),
        Row::new("gsutil", "rsync").with("-d").unless("-n"),
        Row::new("gcloud", "storage rsync").when(has_delete_option),
        Row::new("azcopy", "sync").when(has_delete_option),
        Row::new("rclone", "sync|purge|delete").unless("-n"),
        Row::new("gh", "repo sync").with("--force"),
        Row::new("mc", "mirror").with("--remove"),
    ]),
    (Hazard::UnsetVariable, &[
        Row::new("rm rimraf find", "").when(deletes_through_unset_variable),
    ]),
    (Hazard::Cleanup, &[
        git("branch").with("-D"),
        // It prints the id by which the stash can be had back.
        git("stash drop"),
        git("push").with("--delete -d").unless("-n"),
        git("checkout|restore").with("--ours --theirs"),
        Row::new("kubectl oc", "delete"),
    ]),
    (Hazard::ForcePush, &[
        git("push").with("--force -f --mirror").unless("-n"),
        git("push").unless("-n").when(has_forced_refspec),
    ]),
    (Hazard::LeasedPush, &[
        git("push").with("--force-with-lease").unless("-n"),
    ]),
    (Hazard::HistoryRewrite, &[
        git("filter-branch|filter-repo"),
        git("rebase").unless("--continue --abort --skip"),
        git("commit").with("--amend"),
        git("reset").with("--hard"),
        git("reset").when(names_an_ancestor),
        git("reflog expire|delete"),
    ]),
    (Hazard::SkippedCheck, &[
        git("").with("--no-verify"),
        git("commit").with("-n"),
        Row::new("gh", "").with("--admin"),
        Row::new("*", "").when(bypasses_checks),
    ]),
    (Hazard::Publish, &[
        git("push").unless("-n"),
        Row::new("npm pnpm yarn cargo poetry uv twine gem docker podman", "publish|upload|push"),
        Row::new("gh glab", "pr|mr|release|gist|repo create|merge"),
    ]),
];
