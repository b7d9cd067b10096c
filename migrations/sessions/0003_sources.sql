-- What the responses with no price count as against a limit, and whether some cannot be counted even so.
-- A session that is still stored is folded again, which fills these in.
ALTER TABLE usage_minutes ADD COLUMN assumed_picodollars INTEGER NOT NULL DEFAULT 0;
ALTER TABLE usage_minutes ADD COLUMN is_unmeasured INTEGER NOT NULL DEFAULT 0;
UPDATE usage_minutes SET is_unmeasured = 1 WHERE has_unpriced;

-- Every hook call asks whether a message waits.
CREATE INDEX operator_messages ON session_events (session) WHERE type = 'operator_message';
