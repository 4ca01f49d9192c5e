-- A file that a host handed to a call. Its address does not last, so it waits here until its task has run.
CREATE TABLE uploads (
    id         uuid PRIMARY KEY,
    account_id uuid NOT NULL REFERENCES accounts ON DELETE CASCADE,
    device_id  uuid NOT NULL REFERENCES devices ON DELETE CASCADE,
    name       uuid, -- what a task calls it, once it is whole
    size       bigint NOT NULL DEFAULT 0,
    used_at    timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX uploads_by_name ON uploads (device_id, name);
CREATE INDEX uploads_by_account ON uploads (account_id);

CREATE TABLE upload_chunks (
    upload_id uuid NOT NULL REFERENCES uploads ON DELETE CASCADE,
    start     bigint NOT NULL,
    bytes     bytea NOT NULL,
    PRIMARY KEY (upload_id, start)
);
ALTER TABLE upload_chunks ALTER bytes SET STORAGE EXTERNAL;

CREATE TABLE previews (
    id               uuid PRIMARY KEY,
    workspace_id     uuid NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    port             integer NOT NULL,
    project          text NOT NULL,
    origin           text UNIQUE, -- where it is served now
    used_at          timestamptz NOT NULL DEFAULT now(),
    blocked_hosts    text[] NOT NULL DEFAULT '{}',
    has_news_of_hosts boolean NOT NULL DEFAULT false,
    UNIQUE (workspace_id, port)
);

-- The projects whose previews a person has agreed to open.
CREATE TABLE preview_consents (
    device_id uuid NOT NULL REFERENCES devices ON DELETE CASCADE,
    project   text NOT NULL,
    PRIMARY KEY (device_id, project)
);

-- A ticket works once, and is exchanged for a pass. Both end with the browser's session.
CREATE TABLE preview_passes (
    token_hash bytea PRIMARY KEY,
    preview_id uuid NOT NULL REFERENCES previews ON DELETE CASCADE,
    session_id uuid NOT NULL REFERENCES browser_sessions ON DELETE CASCADE,
    is_ticket  boolean NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX preview_passes_by_session ON preview_passes (session_id);
CREATE INDEX preview_passes_by_preview ON preview_passes (preview_id);
