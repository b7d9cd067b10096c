-- All that the gate needs of a subagent once it has finished. A cache, tagged like its fold.
ALTER TABLE sessions ADD COLUMN summary BLOB;

-- These two went by the wording of a reason, and of who decided.
ALTER TABLE approvals ADD COLUMN is_false_alarm INTEGER NOT NULL DEFAULT 0;
UPDATE approvals SET is_false_alarm = 1 WHERE status = 'approved' AND reason LIKE 'false alarm%';
DROP TRIGGER keep_own_request;
