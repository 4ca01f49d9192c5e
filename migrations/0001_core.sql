-- Columns marked "JSON" are text holding JSON, which lets any Unicode, NUL included, survive.
-- Columns named *_hash hold the SHA-256 of a random secret.

CREATE TABLE settings (
    name  text PRIMARY KEY,
    value text NOT NULL
);

CREATE TABLE accounts (
    id         uuid PRIMARY KEY,
    name       text NOT NULL,
    name_key   text NOT NULL UNIQUE, -- the name without case
    password   text,                 -- Argon2
    created_at timestamptz NOT NULL DEFAULT now()
);

-- Pairing codes and links that set a password.
CREATE TABLE one_use_codes (
    code_hash  bytea PRIMARY KEY,
    purpose    text NOT NULL,
    account_id uuid NOT NULL REFERENCES accounts ON DELETE CASCADE,
    expires_at timestamptz NOT NULL
);

-- A right to call tools: a long-lived token, or an app's OAuth grant.
CREATE TABLE grants (
    id           uuid PRIMARY KEY,
    account_id   uuid NOT NULL REFERENCES accounts ON DELETE CASCADE,
    name         text NOT NULL,
    scopes       text NOT NULL,
    token_hash   bytea UNIQUE,
    created_at   timestamptz NOT NULL DEFAULT now(),
    last_used_at timestamptz,
    revoked_at   timestamptz
);
CREATE INDEX grants_by_account ON grants (account_id);

CREATE TABLE devices (
    id              uuid PRIMARY KEY,
    account_id      uuid NOT NULL REFERENCES accounts ON DELETE CASCADE,
    name            text NOT NULL,
    remark          text,
    credential_hash bytea NOT NULL UNIQUE,
    inventory       text NOT NULL DEFAULT '{}', -- JSON
    dialled         uuid,                       -- the newest attempt at a link; only it may become one
    link_id         uuid,                       -- the newest link, until it closes
    journal_id      uuid,
    journal_mark    bigint NOT NULL DEFAULT 0,  -- the highest task number reported from that journal
    last_seen       timestamptz,
    created_at      timestamptz NOT NULL DEFAULT now(),
    removed_at      timestamptz
) WITH (fillfactor = 50);
CREATE INDEX devices_by_account ON devices (account_id, id);

CREATE TABLE workspaces (
    id         uuid PRIMARY KEY,
    account_id uuid NOT NULL REFERENCES accounts ON DELETE CASCADE,
    device_id  uuid NOT NULL REFERENCES devices ON DELETE CASCADE,
    path       text NOT NULL,
    root       text NOT NULL, -- the allowed folder that gives it its access level
    branch     text,
    closed     boolean NOT NULL DEFAULT false
);
CREATE INDEX workspaces_by_device ON workspaces (device_id);

CREATE TABLE ai_sessions (
    id         uuid PRIMARY KEY,
    account_id uuid NOT NULL REFERENCES accounts ON DELETE CASCADE,
    title      text, -- JSON
    goal       text, -- JSON
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ai_sessions_by_account ON ai_sessions (account_id, created_at);

-- The other AI sessions that a host's conversation has joined, beside its own.
CREATE TABLE joined_sessions (
    conversation_id uuid NOT NULL,
    ai_session_id   uuid NOT NULL REFERENCES ai_sessions ON DELETE CASCADE,
    PRIMARY KEY (ai_session_id, conversation_id)
);

CREATE TABLE peers (
    id            uuid PRIMARY KEY,
    account_id    uuid NOT NULL REFERENCES accounts ON DELETE CASCADE,
    device_id     uuid NOT NULL REFERENCES devices ON DELETE CASCADE,
    kind          text NOT NULL,
    runtime       text NOT NULL,    -- JSON: the agent's or model's name
    name          text,             -- JSON
    workspace_id  uuid,
    ai_session_id uuid,
    session_given boolean NOT NULL, -- its creator had no AI session, so it was given one
    workflow_id   text,             -- JSON
    opened        boolean NOT NULL DEFAULT false,
    closed        boolean NOT NULL DEFAULT false,
    created_at    timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX peers_by_account ON peers (account_id, id);
CREATE INDEX peers_by_session ON peers (ai_session_id);

-- The ledger. This and the two tables below have no foreign keys: each would lock a shared row on every call.
CREATE TABLE tasks (
    id               uuid PRIMARY KEY,
    number           bigint GENERATED ALWAYS AS IDENTITY, -- the order of delivery
    account_id       uuid NOT NULL,
    grant_id         uuid,
    device_id        uuid NOT NULL,
    workspace_id     uuid,
    peer_id          uuid,
    ai_session_id    uuid,
    tool             text NOT NULL,
    retry_token      bytea,
    fingerprint      uuid NOT NULL, -- equal for the same operation
    sent_to          uuid,          -- the one journal that may run it; once set, only the device's word ends it
    status           text NOT NULL DEFAULT 'queued',
    cancel_requested boolean NOT NULL DEFAULT false,
    watched          boolean NOT NULL DEFAULT false, -- a caller was waiting when it last changed
    last_seq         integer NOT NULL DEFAULT 0,
    output_length    bigint NOT NULL DEFAULT 0,
    answered         uuid,          -- the approval that was answered last
    created_at       timestamptz NOT NULL DEFAULT now(),
    expires_at       timestamptz NOT NULL,
    updated_at       timestamptz NOT NULL DEFAULT now(),
    finished_at      timestamptz,
    approval         text,          -- JSON
    error            text,          -- JSON
    details          text,          -- JSON
    operation        text NOT NULL  -- JSON
) WITH (autovacuum_vacuum_scale_factor = 0.02);
CREATE UNIQUE INDEX tasks_by_retry_token ON tasks (account_id, retry_token) WHERE retry_token IS NOT NULL;
CREATE UNIQUE INDEX tasks_unfinished ON tasks (device_id, fingerprint, coalesce(retry_token, '')) WHERE finished_at IS NULL;
CREATE INDEX tasks_by_account ON tasks (account_id, id);
CREATE INDEX tasks_by_peer ON tasks (peer_id, id) WHERE peer_id IS NOT NULL;
CREATE INDEX tasks_by_session ON tasks (ai_session_id, id) WHERE ai_session_id IS NOT NULL AND peer_id IS NULL;

CREATE TABLE task_events (
    task_id  uuid NOT NULL,
    position bigint NOT NULL, -- bytes of output up to the end of this event
    seq      integer NOT NULL,
    output   bytea NOT NULL,
    notes    text,            -- JSON
    PRIMARY KEY (task_id, position, seq)
);
-- Compressing each chunk would cost more than the rest of storing it.
ALTER TABLE task_events ALTER output SET STORAGE EXTERNAL;

CREATE TABLE audit (
    id         uuid NOT NULL,
    account_id uuid NOT NULL,
    grant_id   uuid,
    device_id  uuid,
    task_id    uuid,
    at         timestamptz NOT NULL,
    micros     bigint NOT NULL,
    tool       text NOT NULL,
    error_code text,
    PRIMARY KEY (account_id, id)
);

CREATE TABLE approval_answers (
    task_id     uuid NOT NULL REFERENCES tasks ON DELETE CASCADE,
    approval_id uuid NOT NULL,
    approval    text NOT NULL, -- JSON
    decision    text NOT NULL,
    grant_id    uuid,          -- absent when the person answered in the console
    answered_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (task_id, approval_id)
);
