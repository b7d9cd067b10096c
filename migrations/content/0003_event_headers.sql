-- The session, the time and the type of each indexed event, packed in runs. A search ranks by them.
CREATE TABLE event_headers (
    last_seq INTEGER PRIMARY KEY,
    headers  BLOB    NOT NULL
) STRICT;

-- The index fills again, with them.
INSERT INTO event_words (event_words) VALUES ('delete-all');
INSERT INTO body_words (body_words) VALUES ('delete-all');
DELETE FROM body_uses;
UPDATE indexed SET seq = 0, received_at = 0, body = 0, clearings = clearings + 1;
