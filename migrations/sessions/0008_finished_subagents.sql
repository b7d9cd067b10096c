-- All that the gate needs of a subagent once it has finished. A cache, tagged like its fold.
ALTER TABLE sessions ADD COLUMN summary BLOB;
