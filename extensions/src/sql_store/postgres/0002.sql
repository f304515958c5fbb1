-- A table in a publication can be updated only if it has a primary key.
ALTER TABLE toolrack_format ADD PRIMARY KEY (version);

-- An account's bytes are the sum of its rows, so that writers need not wait for each other.
ALTER TABLE toolrack_stored_bytes DROP CONSTRAINT toolrack_usage_pkey;
ALTER TABLE toolrack_stored_bytes ADD COLUMN id {serial key};
CREATE INDEX toolrack_stored_bytes_by_account ON toolrack_stored_bytes (account);

-- Makes a batch of changes, and gives a row for each. The checks are those of `Write::check`.
--
-- The changes are sorted by digest, because an insert waits for another of the same digest. They
-- refer to `accounts` and `blobs` by position. One without a `value` deletes its record.
CREATE FUNCTION toolrack_write(changes JSON, accounts BYTEA[], blobs BYTEA[])
RETURNS TABLE (
    found_value BYTEA, found_version BIGINT, found_holder BIGINT, found_lease_left BIGINT,
    found_attached_bytes BIGINT, found_note BYTEA, outcome BYTEA, owner_bytes BIGINT, total_bytes BIGINT
) LANGUAGE plpgsql AS $$
DECLARE
    now_ms BIGINT := {now};
    change RECORD;
    stored toolrack_records;
    balances BIGINT[];
    growths BIGINT[] := array_fill(0, ARRAY[cardinality(accounts)]);
    is_live BOOLEAN;
    is_running BOOLEAN;
    kept BIGINT;
    new_size BIGINT;
    grows BOOLEAN;
    growth BIGINT;
    owner_leases BIGINT;
    total_leases BIGINT;
BEGIN
    -- Writers that count leases take turns, so that the count is exact. The key is "rackleas" in ASCII.
    IF EXISTS (SELECT FROM json_array_elements(changes) AS it WHERE it ->> 'max_owner_leases' IS NOT NULL) THEN
        PERFORM pg_advisory_xact_lock(8241978106095952243);
    END IF;
    balances := ARRAY(
        SELECT (SELECT COALESCE(SUM(bytes), 0) FROM toolrack_stored_bytes WHERE account = wanted)
        FROM unnest(accounts) AS wanted
    );

    FOR change IN SELECT * FROM json_to_recordset(changes) AS (
        digest BYTEA, total_account INTEGER, owner_account INTEGER, expected BIGINT,
        server TEXT, kind TEXT, owner BYTEA, id BYTEA, version BIGINT, value INTEGER, size BIGINT,
        attachments INTEGER, added_bytes BIGINT, keeps_attachments BOOLEAN, ttl BIGINT,
        takes_lease BIGINT, keeps_lease BOOLEAN, is_counted BIGINT, yields_to_lease BOOLEAN,
        max_owner_leases NUMERIC, max_total_leases NUMERIC, max_owner_bytes NUMERIC, max_total_bytes NUMERIC
    ) LOOP
        SELECT * INTO stored FROM toolrack_records WHERE digest = change.digest;
        is_live := COALESCE(stored.expires_at > now_ms, FALSE);
        is_running := is_live AND COALESCE(stored.lease_until > now_ms, FALSE);
        kept := CASE WHEN is_live AND change.keeps_attachments THEN stored.attached_bytes ELSE 0 END;
        new_size := COALESCE(change.size + kept + change.added_bytes, 0);
        grows := NOT is_live OR new_size > stored.size;
        growth := new_size - COALESCE(stored.size, 0);
        owner_bytes := balances[change.owner_account] + growths[change.owner_account] + growth;
        total_bytes := balances[change.total_account] + growths[change.total_account] + growth;
        owner_leases := NULL;
        total_leases := NULL;
        IF change.max_owner_leases IS NOT NULL AND NOT is_running THEN
            SELECT COUNT(*) FILTER (WHERE owner_account = accounts[change.owner_account]), COUNT(*)
            INTO owner_leases, total_leases FROM toolrack_records
            WHERE total_account = accounts[change.total_account] AND is_counted = 1
                AND lease_until > now_ms AND expires_at > now_ms;
        END IF;

        outcome := CASE
            -- The batch is sent again if its connection broke, and it may have been made by then.
            WHEN stored.version = change.version THEN 'repeated'
            WHEN change.value IS NULL AND stored.digest IS NULL THEN 'repeated'
            WHEN change.value IS NULL AND NOT is_live THEN 'made'
            WHEN change.expected IS DISTINCT FROM (CASE WHEN is_live THEN stored.version END) THEN 'conflict'
            WHEN change.yields_to_lease AND is_running THEN 'conflict'
            WHEN owner_leases >= change.max_owner_leases THEN 'owner leases'
            WHEN total_leases >= change.max_total_leases THEN 'total leases'
            WHEN grows AND owner_bytes > change.max_owner_bytes THEN 'owner bytes'
            WHEN grows AND total_bytes > change.max_total_bytes THEN 'total bytes'
            ELSE 'made'
        END;

        IF outcome = 'made' THEN
            IF stored.digest IS NULL THEN
                INSERT INTO toolrack_records (digest, total_account, owner_account, server, kind, owner, id,
                    value, version, size, attached_bytes, expires_at, is_counted, holder, lease_until)
                VALUES (change.digest, accounts[change.total_account], accounts[change.owner_account],
                    change.server, change.kind, change.owner, change.id, blobs[change.value], change.version,
                    new_size, change.added_bytes, now_ms + change.ttl, change.is_counted,
                    CASE WHEN change.takes_lease IS NOT NULL THEN change.version END, now_ms + change.takes_lease)
                ON CONFLICT (digest) DO NOTHING;
            ELSIF change.value IS NULL THEN
                DELETE FROM toolrack_records WHERE digest = (
                    SELECT digest FROM toolrack_records
                    WHERE digest = change.digest AND version = stored.version FOR UPDATE SKIP LOCKED
                );
            ELSE
                change.keeps_lease := change.keeps_lease AND is_live;
                UPDATE toolrack_records SET value = blobs[change.value], version = change.version,
                    size = new_size, attached_bytes = kept + change.added_bytes,
                    expires_at = now_ms + change.ttl, is_counted = change.is_counted,
                    holder = CASE WHEN change.keeps_lease THEN holder
                        WHEN change.takes_lease IS NOT NULL THEN change.version END,
                    lease_until = CASE WHEN change.keeps_lease THEN lease_until ELSE now_ms + change.takes_lease END,
                    note = CASE WHEN change.keeps_lease THEN note END
                WHERE digest = (
                    SELECT digest FROM toolrack_records
                    WHERE digest = change.digest AND version = stored.version
                        -- A renewal leaves the version as it is.
                        AND NOT (change.yields_to_lease AND is_live AND COALESCE(lease_until > now_ms, FALSE))
                    FOR UPDATE SKIP LOCKED
                );
            END IF;
            IF NOT FOUND THEN
                outcome := 'locked';
            END IF;
        END IF;

        IF outcome = 'made' THEN
            IF stored.attached_bytes > kept THEN
                DELETE FROM toolrack_attachments WHERE digest = change.digest;
            END IF;
            FOR attachment IN 1..COALESCE(change.attachments, 0) LOOP
                INSERT INTO toolrack_attachments VALUES (change.digest, kept + attachment, blobs[change.value + attachment]);
            END LOOP;
            growths[change.owner_account] := growths[change.owner_account] + growth;
            growths[change.total_account] := growths[change.total_account] + growth;
        END IF;

        found_value := CASE WHEN outcome = 'conflict' AND is_live THEN stored.value END;
        found_version := CASE WHEN is_live THEN stored.version END;
        found_holder := stored.holder;
        found_lease_left := stored.lease_until - now_ms;
        found_attached_bytes := stored.attached_bytes;
        found_note := stored.note;
        RETURN NEXT;
    END LOOP;

    -- Each account's rows that nobody else has locked become one, so there are few of them.
    FOR n IN 1..cardinality(accounts) LOOP
        CONTINUE WHEN growths[n] = 0;
        WITH merged AS (
            DELETE FROM toolrack_stored_bytes WHERE id = ANY (ARRAY(
                SELECT id FROM toolrack_stored_bytes WHERE account = accounts[n] FOR UPDATE SKIP LOCKED
            )) RETURNING bytes
        )
        INSERT INTO toolrack_stored_bytes (account, bytes)
        SELECT accounts[n], COALESCE(SUM(bytes), 0) + growths[n] FROM merged
        HAVING COALESCE(SUM(bytes), 0) + growths[n] <> 0;
    END LOOP;
END
$$;

-- Renews the leases that nobody is writing just now. Each is [digest, holder, note].
CREATE FUNCTION toolrack_renew(leases JSON, duration BIGINT)
RETURNS TABLE (found_holder BIGINT, found_version BIGINT) LANGUAGE plpgsql AS $$
DECLARE
    now_ms BIGINT := {now};
    lease JSON;
BEGIN
    FOR lease IN SELECT json_array_elements(leases) LOOP
        RETURN QUERY UPDATE toolrack_records SET lease_until = now_ms + duration, note = decode(lease ->> 2, 'hex')
        WHERE digest = (
            SELECT digest FROM toolrack_records
            WHERE digest = decode(lease ->> 0, 'hex') AND holder = CAST(lease ->> 1 AS BIGINT) AND expires_at > now_ms
            FOR UPDATE SKIP LOCKED
        ) RETURNING holder, version;
    END LOOP;
END
$$;

-- Notes what has been dropped of the log. Like an append, it locks a log's row before those of its topics.
CREATE FUNCTION toolrack_log_dropped() RETURNS TRIGGER LANGUAGE plpgsql AS $$
DECLARE
    gone RECORD;
BEGIN
    FOR gone IN SELECT server, SUM(size) AS size, MAX(position) AS last FROM dropped GROUP BY 1 ORDER BY 1 LOOP
        UPDATE toolrack_logs SET bytes = bytes - gone.size, dropped_position = GREATEST(dropped_position, gone.last)
        WHERE server = gone.server;
    END LOOP;
    FOR gone IN SELECT server, topic, SUM(size) AS size, MAX(position) AS last FROM dropped GROUP BY 1, 2 LOOP
        UPDATE toolrack_log_topics SET bytes = bytes - gone.size, dropped_position = GREATEST(dropped_position, gone.last)
        WHERE server = gone.server AND topic = gone.topic;
    END LOOP;
    RETURN NULL;
END
$$;
CREATE TRIGGER toolrack_log_dropped AFTER DELETE ON toolrack_log_entries
    REFERENCING OLD TABLE AS dropped FOR EACH STATEMENT EXECUTE FUNCTION toolrack_log_dropped();

-- Some hosts grant every new table and function to a public web API. With no policy, only the
-- tables' owner sees a row.
ALTER TABLE toolrack_format ENABLE ROW LEVEL SECURITY;
ALTER TABLE toolrack_records ENABLE ROW LEVEL SECURITY;
ALTER TABLE toolrack_attachments ENABLE ROW LEVEL SECURITY;
ALTER TABLE toolrack_stored_bytes ENABLE ROW LEVEL SECURITY;
ALTER TABLE toolrack_subscriptions ENABLE ROW LEVEL SECURITY;
ALTER TABLE toolrack_messages ENABLE ROW LEVEL SECURITY;
ALTER TABLE toolrack_logs ENABLE ROW LEVEL SECURITY;
ALTER TABLE toolrack_log_topics ENABLE ROW LEVEL SECURITY;
ALTER TABLE toolrack_log_entries ENABLE ROW LEVEL SECURITY;
REVOKE ALL ON FUNCTION toolrack_write, toolrack_renew, toolrack_log_dropped FROM PUBLIC;

UPDATE toolrack_format SET version = 2;
