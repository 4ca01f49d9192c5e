CREATE TABLE journal (id BLOB NOT NULL, device BLOB NOT NULL);

CREATE TABLE tasks (
    mark         INTEGER PRIMARY KEY,
    id           BLOB NOT NULL UNIQUE,
    keep_until   INTEGER NOT NULL,           -- by the gateway's clock
    acknowledged INTEGER NOT NULL DEFAULT 0, -- the last report that the gateway committed
    settled      INTEGER NOT NULL DEFAULT 0  -- that report was its last
);

CREATE TABLE reports (mark INTEGER, seq INTEGER, is_last INTEGER NOT NULL, frame BLOB NOT NULL, PRIMARY KEY (mark, seq));

CREATE TABLE records (collection TEXT, key TEXT, value TEXT NOT NULL, PRIMARY KEY (collection, key));
