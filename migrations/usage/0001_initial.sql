-- What the logs say was spent, while their events are not stored yet. The logs can give all of it again.
CREATE TABLE outlines (
    key        INTEGER PRIMARY KEY,
    session_id TEXT NOT NULL UNIQUE,
    outline    BLOB NOT NULL
) STRICT;

-- What each session needs in order to take more events.
CREATE TABLE folds (
    key  INTEGER PRIMARY KEY,
    fold BLOB NOT NULL
) STRICT;

-- Which session each event of one scope of identities counts for.
CREATE TABLE holders (
    scope   INTEGER PRIMARY KEY,
    holders BLOB NOT NULL
) STRICT;

CREATE TABLE cursors (
    path     BLOB    PRIMARY KEY,
    source   TEXT    NOT NULL,
    size     INTEGER NOT NULL,
    modified INTEGER NOT NULL,
    position BLOB    NOT NULL
) STRICT, WITHOUT ROWID;

-- The code and the prices that all this was made with.
CREATE TABLE tag (fold_tag INTEGER NOT NULL) STRICT;
