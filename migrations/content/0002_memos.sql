-- What reports have worked out from each session's events. One is good while its stamp is the session's.
CREATE TABLE memos (
    kind    TEXT    NOT NULL,
    session INTEGER NOT NULL,
    stamp   INTEGER NOT NULL,
    memo    BLOB    NOT NULL,
    UNIQUE (kind, session)
) STRICT;

-- Words are now kept without accents, and with the parts of identifiers, so the index fills again.
INSERT INTO event_words (event_words) VALUES ('delete-all');
INSERT INTO body_words (body_words) VALUES ('delete-all');
DELETE FROM body_uses;
UPDATE indexed SET seq = 0, received_at = 0, body = 0, clearings = clearings + 1;
