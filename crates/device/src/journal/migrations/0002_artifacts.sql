CREATE TABLE artifacts (
    id    BLOB NOT NULL UNIQUE,
    mark  INTEGER NOT NULL, -- with seq, the report that names it
    seq   INTEGER NOT NULL,
    bytes BLOB NOT NULL
);

CREATE INDEX artifacts_by_report ON artifacts (mark, seq);
