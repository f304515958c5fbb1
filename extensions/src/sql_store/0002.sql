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

