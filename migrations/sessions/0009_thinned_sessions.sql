-- Sessions that have lost events, such as a fork's copies. The search index may still name those.
CREATE TABLE thinned_sessions (session INTEGER PRIMARY KEY) STRICT;

DROP TRIGGER note_deleted;
CREATE TRIGGER note_deleted AFTER DELETE ON session_events BEGIN
    UPDATE highest_deleted SET seq = old.seq WHERE seq < old.seq;
    INSERT OR IGNORE INTO thinned_sessions VALUES (old.session);
END;
