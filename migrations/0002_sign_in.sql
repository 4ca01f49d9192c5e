-- Signing in: people in a browser, apps by OAuth, and computers that wait to be paired.

CREATE TABLE browser_sessions (
    id           uuid PRIMARY KEY,
    token_hash   bytea NOT NULL UNIQUE,
    account_id   uuid NOT NULL REFERENCES accounts ON DELETE CASCADE,
    user_agent   text NOT NULL,
    created_at   timestamptz NOT NULL DEFAULT now(),
    last_used_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX browser_sessions_by_account ON browser_sessions (account_id);

-- Browsers that have signed in before. Their attempts are counted apart from strangers'.
CREATE TABLE known_browsers (
    token_hash bytea NOT NULL,
    account_id uuid NOT NULL REFERENCES accounts ON DELETE CASCADE,
    expires_at timestamptz NOT NULL,
    PRIMARY KEY (token_hash, account_id)
);

-- Rate limits that replicas share and that outlast a restart.
CREATE TABLE attempts (
    key_hash  bytea PRIMARY KEY,
    count     integer NOT NULL,
    resets_at timestamptz NOT NULL
);
