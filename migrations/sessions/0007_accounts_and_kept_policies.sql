-- An allowance belongs to one account, named by its config folder. Empty where that is not known.
CREATE TABLE account_quotas (
    agent          TEXT    NOT NULL,
    name           TEXT    NOT NULL,
    window_minutes INTEGER,
    used_percent   REAL    NOT NULL,
    resets_at      INTEGER,
    seen_at        INTEGER NOT NULL,
    account        TEXT    NOT NULL DEFAULT '',
    PRIMARY KEY (agent, account, name)
) STRICT, WITHOUT ROWID;
INSERT INTO account_quotas SELECT *, '' FROM quotas;
DROP TABLE quotas;
ALTER TABLE account_quotas RENAME TO quotas;

-- Each text of a repository's policy file that a session has been under. It stays in force for that session.
CREATE TABLE kept_policies (
    id        INTEGER PRIMARY KEY,
    session   INTEGER NOT NULL REFERENCES sessions (id),
    after_seq INTEGER NOT NULL,
    file      TEXT    NOT NULL,
    project   TEXT    NOT NULL,
    text      TEXT    NOT NULL
) STRICT;
CREATE INDEX kept_policies_by_session ON kept_policies (session);
CREATE TRIGGER forget_kept_policies AFTER DELETE ON sessions BEGIN
    DELETE FROM kept_policies WHERE session = old.id;
END;
