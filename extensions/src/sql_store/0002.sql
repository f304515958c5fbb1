-- What is large is attached to a record, and written once. A record's size includes its attachments.

ALTER TABLE toolrack_records ADD COLUMN attached_bytes BIGINT NOT NULL DEFAULT 0;
ALTER TABLE toolrack_records ADD COLUMN is_counted BIGINT NOT NULL DEFAULT 0;
ALTER TABLE toolrack_records ADD COLUMN note BYTEA;
CREATE INDEX toolrack_records_by_counted_lease ON toolrack_records (total_account, lease_until)
    WHERE lease_until IS NOT NULL AND is_counted = 1;

CREATE TABLE toolrack_attachments (
    digest BYTEA NOT NULL,
    -- The record's attached_bytes before this one's write, plus its place in that write.
    ordinal BIGINT NOT NULL,
    body BYTEA NOT NULL,
    PRIMARY KEY (digest, ordinal)
);

-- With the new name, a process of format 1 can no longer store a record, which would spoil the sums.
ALTER TABLE toolrack_usage RENAME TO toolrack_stored_bytes;

-- The ordered log. Positions are microseconds since 1970. An append locks its server's row of
-- toolrack_logs until it commits, so entries become visible in the order of their positions.
CREATE TABLE toolrack_logs (
    server BYTEA NOT NULL PRIMARY KEY,
    last_position BIGINT NOT NULL,
    dropped_position BIGINT NOT NULL,
    bytes BIGINT NOT NULL
);

CREATE TABLE toolrack_log_topics (
    server BYTEA NOT NULL,
    topic BYTEA NOT NULL,
    last_position BIGINT NOT NULL,
    dropped_position BIGINT NOT NULL,
    bytes BIGINT NOT NULL,
    -- That of its last entry.
    expires_at BIGINT NOT NULL,
    PRIMARY KEY (server, topic)
);
CREATE INDEX toolrack_log_topics_by_expiry ON toolrack_log_topics (expires_at) WHERE bytes = 0;

CREATE TABLE toolrack_log_entries (
    server BYTEA NOT NULL,
    position BIGINT NOT NULL,
    topic BYTEA NOT NULL,
    size BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    body BYTEA NOT NULL,
    PRIMARY KEY (server, position)
);
CREATE INDEX toolrack_log_entries_by_topic ON toolrack_log_entries (server, topic, position);
CREATE INDEX toolrack_log_entries_by_expiry ON toolrack_log_entries (expires_at);

