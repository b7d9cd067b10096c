use super::*;
use crate::model::shell::commands;

/// Each hazard, lines that have it, and near misses. Lines are parted by ` ¦ ` or a line end.
const SAMPLES: &[(Hazard, &str, &str)] = &[
    (
        Hazard::UncommittedWork,
        "git reset --hard ¦ git -C a reset -q --hard HEAD~1 ¦ git checkout -- . ¦ git checkout .
         git checkout src/ ¦ git checkout HEAD a ¦ git checkout -q Cargo.lock ¦ git checkout -f main
         git switch --discard-changes main ¦ git restore a ¦ git restore -SW a ¦ git clean -fd
         git stash clear ¦ git worktree remove --force ../a ¦ git submodule deinit -f a
         git checkout-index -af ¦ git read-tree --reset -u HEAD ¦ svn revert -R . ¦ hg up -C
         rm -rf .git ¦ git checkout --theirs . ¦ git checkout --ours -- . ¦ git rm -rf .
         git diff --name-only | xargs git checkout ¦ git checkout $(git diff --name-only)
         git diff | git apply -R ¦ git diff | patch -Rp1",
        "git reset HEAD a ¦ git checkout main ¦ git checkout -b fix/a.js origin/main
         git checkout release/1.x ¦ git checkout v1.2.3 ¦ git checkout - ¦ git restore --staged .
         git clean -nd ¦ git clean -fd --dry-run ¦ git stash pop ¦ git worktree remove ../a
         git checkout --theirs a.lock ¦ git commit -m 'git reset --hard' ¦ rm -rf /tmp/a/.git
         git checkout renovate/next.js ¦ git rm -rf --cached . ¦ git rm -f a ¦ git apply -R a.patch",
    ),
    (
        Hazard::Database,
        "psql -c 'drop table a' ¦ echo 'TRUNCATE a;' | docker compose -f a.yml exec -T db psql
         sqlite3 a.db 'DELETE FROM a' ¦ ssh db mysql <<< 'DROP DATABASE a' ¦ dropdb a
         mongosh --eval 'db.dropDatabase()' ¦ redis-cli -n 2 FLUSHDB ¦ mysqladmin -u me drop a
         pg_restore --clean a ¦ mongorestore --drop ¦ npx prisma@latest migrate reset --force
         pnpm prisma db push --force-reset ¦ bunx drizzle-kit push --force ¦ npm run db:reset
         php artisan migrate:fresh --seed ¦ ./vendor/bin/sail artisan db:wipe ¦ mix ecto.reset
         bundle exec rails db:drop db:create ¦ python3 manage.py flush ¦ alembic downgrade base
         ./manage.py migrate shop zero ¦ flask db downgrade base ¦ knex migrate:rollback --all
         flyway -url=a clean ¦ liquibase dropAll ¦ supabase db reset ¦ diesel database reset
         cargo sqlx database drop ¦ dotnet ef database drop ¦ heroku pg:reset
         psql -c 'ALTER TABLE a DROP COLUMN b' ¦ mysql -e 'alter table a drop b'",
        "psql -c 'DELETE FROM a WHERE id = 1' ¦ psql -c \"SELECT 'drop table a'\" ¦ prisma db push
         grep 'DROP TABLE' a.sql ¦ prisma migrate dev ¦ php artisan migrate ¦ rails db:migrate
         redis-cli get a ¦ alembic downgrade -1 ¦ psql -c 'ALTER TABLE a DROP CONSTRAINT b'",
    ),
    (
        Hazard::Volumes,
        "docker compose -f a.yml down -v ¦ docker-compose -p a down --volumes ¦ docker volume prune
         docker system prune -af --volumes ¦ podman system reset ¦ supabase stop --no-backup
         zfs destroy a/b ¦ mkfs.ext4 /dev/sdb ¦ wipefs -a /dev/sdb ¦ diskutil eraseDisk a b c
         dd if=a of=/dev/sdb ¦ docker rm -fv db ¦ docker container rm --volumes db",
        "docker compose down ¦ docker volume ls ¦ docker run -v a:/b c ¦ dd if=a of=/dev/null",
    ),
    (
        Hazard::Infrastructure,
        "terraform -chdir=a destroy ¦ tofu apply -destroy ¦ terragrunt run-all destroy ¦ pulumi down
         npx cdk destroy ¦ sls remove ¦ kind delete cluster ¦ kubectl -n a delete namespace b
         kubectl delete -f a.yml ¦ helm uninstall a ¦ aws --region a rds delete-db-instance
         aws s3 rm s3://a --recursive ¦ gsutil -m rm -r gs://a ¦ gcloud storage rm gs://a
         gcloud sql instances delete a ¦ fly apps destroy a ¦ heroku apps:destroy ¦ gh repo delete
         git push origin :main ¦ git push --delete origin main ¦ ssh box rm -rf /srv/a",
        "terraform plan -destroy ¦ terraform apply ¦ kubectl delete pod a ¦ aws s3 ls
         kubectl delete ns a --dry-run=client ¦ gcloud help projects delete
         git push origin main ¦ git push -d origin fix/a ¦ docker exec a rm -rf build /tmp/b",
    ),
    (
        Hazard::Sync,
        "rsync -a --delete a/ b/ ¦ rsync --delete-after a host:b ¦ aws s3 sync a s3://b --delete
         gsutil rsync -d a gs://b ¦ gcloud storage rsync a b --delete-unmatched-destination-objects
         azcopy sync a b --delete-destination=true ¦ rclone sync a b:c ¦ mc mirror --remove a b
         gh repo sync --force",
        "rsync -a a/ b/ ¦ rsync -an --delete a/ b/ ¦ aws s3 sync a s3://b ¦ rclone copy a b:c",
    ),
    (
        Hazard::UnsetVariable,
        "rm -rf $DATA_ROOT/* ¦ sudo rm -r \"${A}/b\" ¦ rm -f $A/* ¦ rm -rf ./$A ¦ B=$A; rm -rf $B/c
         A=build rm -rf $A/* ¦ find $A/ -delete ¦ rm -rf $TMPDIR/*",
        "A=build; rm -rf $A/* ¦ rm -rf \"$A\" ¦ rm -rf ${A:?}/* ¦ set -eu; rm -rf $A/* ¦ ls $A/*
         A=$(mktemp -d); rm -rf $A/* ¦ while read a; do rm -r $a/b; done ¦ rm -rf $TMPDIR/a
         A=b sh -c 'rm -rf $A/*' ¦ rm -rf $PWD/build ¦ find $A/ -name b",
    ),
    (
        Hazard::Cleanup,
        "git branch -D a ¦ git push -d origin a ¦ git checkout --ours a ¦ kubectl delete pod a
         git stash drop",
        "git branch -d a",
    ),
    (
        Hazard::ForcePush,
        "git push -uf origin a ¦ git push origin +main ¦ git push --mirror",
        "git push --force-with-lease ¦ git push -nf ¦ git fetch --force",
    ),
    (Hazard::LeasedPush, "git push --force-with-lease=a origin", "git push"),
    (
        Hazard::HistoryRewrite,
        "git filter-repo ¦ git rebase main ¦ git commit --amend ¦ git reset --hard ¦ git reset HEAD^
         git reflog expire --all",
        "git rebase --abort ¦ git reset a",
    ),
    (
        Hazard::SkippedCheck,
        "git push --no-verify ¦ git commit -nm a ¦ gh pr merge --admin ¦ HUSKY=0 git commit",
        "git commit -m -n",
    ),
    (Hazard::Publish, "git push ¦ npm publish ¦ gh pr create", "gh pr view ¦ npm run push"),
];

fn lines(samples: &str) -> impl Iterator<Item = &str> {
    samples.split(['¦', '\n']).map(str::trim)
}

#[test]
fn each_hazard_is_told_from_its_near_misses() {
    let mut wrong = Vec::new();
    for (hazard, hits, misses) in SAMPLES {
        let has = |line| commands(line).unwrap().iter().any(|it| Hazard::of(it).contains(hazard));
        wrong.extend(lines(hits).filter(|line| !has(line)).map(|it| format!("not {hazard}: {it}")));
        wrong.extend(lines(misses).filter(|line| has(line)).map(|it| format!("{hazard}: {it}")));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn each_row_has_a_sample() {
    for (hazard, rows) in ROWS {
        let (_, hits, _) = SAMPLES.iter().find(|(known, ..)| known == hazard).unwrap();
        let mut samples: Vec<_> = lines(hits).flat_map(|line| commands(line).unwrap()).collect();
        samples.extend(samples.iter().filter_map(launched_by).collect::<Vec<_>>());
        for row in *rows {
            let fits = |it: &Command| row.fits(it.program().split('@').next().unwrap(), it);
            assert!(samples.iter().any(fits), "{hazard}: {} {}", row.programs, row.verbs);
        }
    }
}
