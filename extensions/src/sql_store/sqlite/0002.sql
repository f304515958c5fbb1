-- SQLite has one writer at a time, so triggers can keep one row for each account.

CREATE TRIGGER toolrack_record_inserted AFTER INSERT ON toolrack_records BEGIN
    INSERT INTO toolrack_stored_bytes VALUES (new.total_account, new.size), (new.owner_account, new.size)
        ON CONFLICT (account) DO UPDATE SET bytes = bytes + excluded.bytes;
END;

CREATE TRIGGER toolrack_record_updated AFTER UPDATE OF size, owner_account ON toolrack_records BEGIN
    INSERT INTO toolrack_stored_bytes VALUES (new.total_account, new.size), (new.owner_account, new.size),
            (old.total_account, -old.size), (old.owner_account, -old.size)
        ON CONFLICT (account) DO UPDATE SET bytes = bytes + excluded.bytes;
    DELETE FROM toolrack_stored_bytes WHERE account IN (old.total_account, old.owner_account) AND bytes = 0;
END;

CREATE TRIGGER toolrack_record_deleted AFTER DELETE ON toolrack_records BEGIN
    UPDATE toolrack_stored_bytes SET bytes = bytes - old.size WHERE account IN (old.total_account, old.owner_account);
    DELETE FROM toolrack_stored_bytes WHERE account IN (old.total_account, old.owner_account) AND bytes = 0;
    DELETE FROM toolrack_attachments WHERE digest = old.digest;
END;

CREATE TRIGGER toolrack_log_entry_dropped AFTER DELETE ON toolrack_log_entries BEGIN
    UPDATE toolrack_logs SET bytes = bytes - old.size, dropped_position = MAX(dropped_position, old.position)
        WHERE server = old.server;
    UPDATE toolrack_log_topics SET bytes = bytes - old.size, dropped_position = MAX(dropped_position, old.position)
        WHERE server = old.server AND topic = old.topic;
END;

UPDATE toolrack_format SET version = 2;
