-- Times are milliseconds since 1970 on the database's clock. SQLite stores a BYTEA as a blob.

CREATE TABLE toolrack_format (version BIGINT NOT NULL);
INSERT INTO toolrack_format VALUES (1);

CREATE TABLE toolrack_records (
    digest BYTEA NOT NULL PRIMARY KEY,
    total_account BYTEA NOT NULL,
    owner_account BYTEA NOT NULL,
    version BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    holder BIGINT,
    lease_until BIGINT,
    size BIGINT NOT NULL,
    server TEXT NOT NULL,
    kind TEXT NOT NULL,
    owner BYTEA NOT NULL,
    id BYTEA NOT NULL,
    value BYTEA NOT NULL
);
CREATE INDEX toolrack_records_by_expiry ON toolrack_records (expires_at);
CREATE INDEX toolrack_records_by_lease ON toolrack_records (total_account, lease_until)
    WHERE lease_until IS NOT NULL;

CREATE TABLE toolrack_usage (
    account BYTEA NOT NULL PRIMARY KEY,
    bytes BIGINT NOT NULL
);

CREATE TABLE toolrack_subscriptions (
    topic BYTEA NOT NULL,
    process BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    PRIMARY KEY (topic, process)
);

CREATE TABLE toolrack_messages (
    id {serial key},
    process BIGINT NOT NULL,
    topic BYTEA NOT NULL,
    expires_at BIGINT NOT NULL,
    body BYTEA NOT NULL
);
CREATE INDEX toolrack_messages_by_process ON toolrack_messages (process, id);
