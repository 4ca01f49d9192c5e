-- The workspace as it was last seen.
CREATE TABLE entries (
    folder      BLOB NOT NULL,
    name        BLOB NOT NULL,
    entry       BLOB NOT NULL,
    copied      INTEGER NOT NULL, -- its size, if its content is in chunks
    is_deferred INTEGER NOT NULL,
    PRIMARY KEY (folder, name)
) WITHOUT ROWID;

-- Pieces of contents, by their SHA-256, compressed with LZ4.
CREATE TABLE chunks (id BLOB NOT NULL UNIQUE, bytes BLOB NOT NULL);

-- The differences that were found while a task ran.
CREATE TABLE log (number INTEGER PRIMARY KEY AUTOINCREMENT, path BLOB NOT NULL, before BLOB, after BLOB);

CREATE TABLE tasks (
    number      INTEGER PRIMARY KEY AUTOINCREMENT,
    id          BLOB NOT NULL UNIQUE,
    peer        BLOB,
    started_at  INTEGER NOT NULL, -- milliseconds from 1970
    after_log   INTEGER NOT NULL, -- its changes are those past this number
    through_log INTEGER,          -- NULL until it has ended
    needs_paths INTEGER NOT NULL DEFAULT 0,
    peer_heard  INTEGER NOT NULL DEFAULT 0,
    notice      TEXT              -- what an undo tells peers
);
CREATE INDEX tasks_by_peer ON tasks (peer, peer_heard) WHERE peer IS NOT NULL;
CREATE INDEX notices ON tasks (number) WHERE notice IS NOT NULL;
CREATE INDEX unended ON tasks (number) WHERE through_log IS NULL;
