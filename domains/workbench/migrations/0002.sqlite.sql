-- Which lenses hold each run of three characters. It only narrows a search, which LIKE decides.

-- FTS5 needs an integer for each lens, and VACUUM may change the rowids of `lenses`.
CREATE TABLE lens_numbers (
    number  INTEGER PRIMARY KEY,
    lens_id TEXT NOT NULL UNIQUE
);
CREATE VIRTUAL TABLE lens_trigrams USING fts5 (
    title, body,
    tokenize = 'trigram case_sensitive 1', content = '', detail = none, columnsize = 0
);
-- Otherwise the trigrams of erased text would stay until the index is next merged.
INSERT INTO lens_trigrams (lens_trigrams, rank) VALUES ('secure-delete', 1);

-- Erasing takes time for each trigram, while all other writers wait. So a long template is indexed
-- as 'BIG', which every search asks for too.
CREATE VIEW lens_texts AS
    SELECT lens_id, number, folded_title AS title,
        CASE WHEN length(folded_body) > 10000 THEN 'BIG' ELSE folded_body END AS body
    FROM lens_numbers JOIN lenses ON id = lens_id;

INSERT INTO lens_numbers (lens_id) SELECT id FROM lenses ORDER BY rowid;
INSERT INTO lens_trigrams (rowid, title, body)
    SELECT number, title, body FROM lens_texts ORDER BY number;

CREATE TRIGGER index_new_lens AFTER INSERT ON lenses BEGIN
    INSERT INTO lens_numbers (lens_id) VALUES (new.id);
    INSERT INTO lens_trigrams (rowid, title, body)
        SELECT number, title, body FROM lens_texts WHERE lens_id = new.id;
END;

CREATE TRIGGER unindex_changed_lens BEFORE UPDATE OF folded_title, folded_body ON lenses BEGIN
    INSERT INTO lens_trigrams (lens_trigrams, rowid, title, body)
        SELECT 'delete', number, title, body FROM lens_texts WHERE lens_id = old.id;
END;

CREATE TRIGGER index_changed_lens AFTER UPDATE OF folded_title, folded_body ON lenses BEGIN
    INSERT INTO lens_trigrams (rowid, title, body)
        SELECT number, title, body FROM lens_texts WHERE lens_id = new.id;
END;
