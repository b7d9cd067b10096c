-- A tree with the snapshot's listing, and with its copies of files that a call put at risk.
ALTER TABLE snapshots ADD COLUMN notes TEXT;
-- JSON: how far HEAD's reflog reached, and the merge that was under way.
ALTER TABLE snapshots ADD COLUMN head_state TEXT;
-- Why it could not be taken.
ALTER TABLE snapshots ADD COLUMN failure TEXT;
-- A tree of the contents in `change` that no snapshot has, such as those that an undo replaced.
ALTER TABLE snapshots ADD COLUMN kept TEXT;
-- JSON: the calls that ran from then on. `runs_until` is their end, and is null if none could write.
ALTER TABLE snapshots ADD COLUMN activity TEXT;
ALTER TABLE snapshots ADD COLUMN runs_until INTEGER;
-- Set while an undo has not touched all its files.
ALTER TABLE snapshots ADD COLUMN is_unfinished INTEGER NOT NULL DEFAULT 0;
CREATE INDEX snapshots_running ON snapshots (runs_until) WHERE runs_until IS NOT NULL;

-- Each session's totals of changes, with the count for each file, so that a turn's end adds only its own.
CREATE TABLE change_tallies (
    session          INTEGER PRIMARY KEY REFERENCES sessions (id),
    through_snapshot INTEGER NOT NULL,
    totals           TEXT    NOT NULL,
    files            TEXT    NOT NULL
) STRICT;

INSERT INTO change_tallies
SELECT session, 0, totals, '{}' FROM snapshots
WHERE id IN (SELECT max(id) FROM snapshots WHERE totals IS NOT NULL GROUP BY session);
ALTER TABLE snapshots DROP COLUMN totals;

-- An undo was two snapshots. It is now one row, and the files as they were stay in its tree.
UPDATE snapshots SET occasion = 'checkpoint' WHERE occasion = 'before_undo';
UPDATE snapshots SET occasion = 'undo', kept = tree, tree = '' WHERE occasion = 'after_undo';

-- Every turn began with one snapshot, so each of those counts as a prompt.
UPDATE snapshots SET occasion = 'prompt' WHERE occasion = 'turn_start';
UPDATE snapshots SET failure = 'it took too long, or git failed' WHERE tree = '' AND occasion != 'undo';

-- Each run of a project's check. `folder` is from the top of the working tree, and the trees are snapshots.
CREATE TABLE check_results (
    id         INTEGER PRIMARY KEY,
    session    INTEGER NOT NULL REFERENCES sessions (id),
    project    TEXT    NOT NULL,
    folder     TEXT    NOT NULL,
    command    TEXT    NOT NULL,
    tree       TEXT    NOT NULL,
    tree_after TEXT    NOT NULL,
    after_seq  INTEGER NOT NULL,
    result     TEXT    NOT NULL
) STRICT;
CREATE INDEX check_results_by_project ON check_results (project);

-- The check in a repository's own policy file that a person has allowed to run.
CREATE TABLE trusted_checks (
    project    TEXT    PRIMARY KEY,
    command    TEXT    NOT NULL,
    trusted_by TEXT    NOT NULL,
    trusted_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- The verdicts whose files have not been seen to change since.
CREATE TABLE current_verdicts (
    session    INTEGER PRIMARY KEY REFERENCES sessions (id),
    top        TEXT    NOT NULL,
    tree       TEXT    NOT NULL,
    tree_after TEXT    NOT NULL,
    given_at   INTEGER NOT NULL
) STRICT;

-- JSON, for each session: the worktree that `sb` made for it, how its tree last stood in git, and a reviewer's marks.
CREATE TABLE own_worktrees (session INTEGER PRIMARY KEY REFERENCES sessions (id), worktree TEXT NOT NULL) STRICT;
CREATE TABLE git_states (session INTEGER PRIMARY KEY REFERENCES sessions (id), state TEXT NOT NULL) STRICT;
CREATE TABLE review_marks (session INTEGER PRIMARY KEY REFERENCES sessions (id), marks TEXT NOT NULL) STRICT;
