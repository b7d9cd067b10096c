-- The project of each working tree that was ever seen, for when it has been deleted.
CREATE TABLE working_trees (
    top     TEXT PRIMARY KEY,
    project TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- What the rules said of a call as it was announced, when it was still whole.
CREATE TABLE objections (
    seq       INTEGER PRIMARY KEY,
    session   INTEGER NOT NULL REFERENCES sessions (id),
    objection TEXT    NOT NULL
) STRICT;
CREATE INDEX objections_by_session ON objections (session);

-- Set once a call has passed on an approval that was given after its first try.
ALTER TABLE approvals ADD COLUMN is_spent INTEGER NOT NULL DEFAULT 0;

-- Work that was begun or promised, and that whoever comes next is to finish.
CREATE TABLE chores (
    kind    TEXT NOT NULL,
    subject TEXT NOT NULL,
    PRIMARY KEY (kind, subject)
) STRICT, WITHOUT ROWID;

INSERT INTO chores SELECT DISTINCT 'note_folder', cwd FROM usage_accounts WHERE cwd IS NOT NULL;

-- The snapshots in `snapshots/` that each session keeps. `top` is null for one that was taken in the user's repository.
CREATE TABLE snapshots (
    id        INTEGER PRIMARY KEY,
    session   INTEGER NOT NULL REFERENCES sessions (id),
    after_seq INTEGER NOT NULL,
    occasion  TEXT    NOT NULL,
    tree      TEXT    NOT NULL,
    top       TEXT,
    head      TEXT,
    left_out  TEXT,
    taken_at  INTEGER NOT NULL,
    -- For one that ends a turn or an undo: what differs from the one before, and the session's figures so far.
    change    TEXT,
    totals    TEXT
) STRICT;
CREATE INDEX snapshots_by_session ON snapshots (session);

INSERT INTO snapshots (session, after_seq, occasion, tree, taken_at)
SELECT session, seq, 'checkpoint', payload ->> 'snapshot', ts FROM session_events
WHERE type = 'session_checkpoint' AND payload ->> 'snapshot' IS NOT NULL;

-- Snapshots used to be kept in the user's own repositories.
INSERT INTO chores SELECT DISTINCT 'move_snapshots', cwd FROM usage_accounts
WHERE cwd IS NOT NULL AND (agent = 'run' OR session IN (SELECT session FROM snapshots));

-- How long each slow command has taken in each session. `key` is a hash of the command.
CREATE TABLE slow_calls (
    key     INTEGER NOT NULL,
    session INTEGER NOT NULL REFERENCES sessions (id),
    millis  INTEGER NOT NULL,
    PRIMARY KEY (key, session)
) STRICT, WITHOUT ROWID;

-- What an event shows of checks, edits, risky actions and claims, as JSON.
ALTER TABLE session_events ADD COLUMN clues TEXT;
