-- What a session is known and found by. It is a cache of its fold, written with that.
CREATE TABLE listings (
    session INTEGER PRIMARY KEY,
    name    TEXT COLLATE NOCASE,
    title   TEXT,
    agent   TEXT,
    model   TEXT,
    cwd     TEXT,
    branch  TEXT,
    -- Its log has placeholders for some counts of output.
    is_undercounted INTEGER NOT NULL
) STRICT;
CREATE INDEX listings_by_name ON listings (name) WHERE name IS NOT NULL;

CREATE TRIGGER drop_listing AFTER DELETE ON sessions BEGIN
    DELETE FROM listings WHERE session = old.id;
END;

-- Folding each session again fills the table.
UPDATE sessions SET fold_tag = NULL;
