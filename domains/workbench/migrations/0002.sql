-- Format 2, for SQLite and Postgres alike. Each has a further file for its text index.

-- What counts against the quota. NULL until the next change counts it.
ALTER TABLE lensers ADD COLUMN stored_bytes BIGINT;

-- The number of the first version that signed-in users, and that anyone, can read while the lens is
-- shared with them. A lens that is already shared keeps showing all of its versions.
ALTER TABLE lenses ADD COLUMN shared_from BIGINT NOT NULL DEFAULT 1;
ALTER TABLE lenses ADD COLUMN public_from BIGINT NOT NULL DEFAULT 1;

-- From this format on, a deleted workflow has the visibility 'deleted'. Its row, like a deleted
-- lens's, stays without its text, because runs refer to it.
