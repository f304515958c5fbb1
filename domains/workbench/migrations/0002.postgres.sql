-- A trigram index, which the planner uses for LIKE. Where pg_trgm is missing, or this role may not
-- add it, searches give the same results without one.
DO $$
BEGIN
    CREATE EXTENSION IF NOT EXISTS pg_trgm;
    EXECUTE format(
        'CREATE INDEX lens_trigrams ON lenses
         USING gin (folded_title %1$s.gin_trgm_ops, folded_body %1$s.gin_trgm_ops)',
        (SELECT extnamespace::regnamespace FROM pg_extension WHERE extname = 'pg_trgm')
    );
EXCEPTION WHEN insufficient_privilege OR feature_not_supported OR undefined_file THEN
    RAISE WARNING 'lenses have no text index: %', SQLERRM;
END
$$;
