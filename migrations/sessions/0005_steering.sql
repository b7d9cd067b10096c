-- For a request that is an agent's question: the answer to each part of it, as JSON.
ALTER TABLE approvals ADD COLUMN answers TEXT;

-- Alerts that an outage has kept from their channel.
CREATE TABLE outbox (
    id      INTEGER PRIMARY KEY,
    channel TEXT    NOT NULL,
    alert   TEXT    NOT NULL
) STRICT;
