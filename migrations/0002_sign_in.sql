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

-- Who an account is at the OIDC provider.
CREATE TABLE provider_identities (
    issuer     text NOT NULL,
    subject    text NOT NULL, -- JSON
    account_id uuid NOT NULL REFERENCES accounts ON DELETE CASCADE,
    PRIMARY KEY (issuer, subject),
    UNIQUE (account_id, issuer)
);

CREATE TABLE pairing_offers (
    secret_hash     bytea PRIMARY KEY,
    short_code_hash bytea NOT NULL UNIQUE,
    name            text NOT NULL,
    address         text NOT NULL,
    answered_by     uuid REFERENCES accounts ON DELETE CASCADE,
    allowed         boolean,
    expires_at      timestamptz NOT NULL
);

CREATE TABLE signing_keys (
    id          uuid PRIMARY KEY,
    private_key bytea NOT NULL, -- PKCS #8
    retired_at  timestamptz
);
CREATE UNIQUE INDEX one_current_signing_key ON signing_keys ((true)) WHERE retired_at IS NULL;

-- Apps that registered, and the last good copy of each client ID metadata document.
CREATE TABLE oauth_clients (
    id            text PRIMARY KEY,
    name          text NOT NULL,
    redirect_uris text[] NOT NULL,
    secret_hash   bytea,
    stored_at     timestamptz NOT NULL DEFAULT now(),
    used          boolean NOT NULL DEFAULT false -- a person has allowed it, so it is kept
);
CREATE INDEX oauth_clients_unused ON oauth_clients (stored_at) WHERE NOT used;

CREATE TABLE authorization_codes (
    code_hash      bytea PRIMARY KEY,
    client_id      text NOT NULL REFERENCES oauth_clients ON DELETE CASCADE,
    account_id     uuid NOT NULL REFERENCES accounts ON DELETE CASCADE,
    scopes         text NOT NULL,
    redirect_uri   text NOT NULL,
    code_challenge text NOT NULL,
    expires_at     timestamptz NOT NULL
);

-- What an app's row in grants has in place of a token.
CREATE TABLE app_grants (
    grant_id  uuid PRIMARY KEY REFERENCES grants ON DELETE CASCADE,
    client_id text NOT NULL REFERENCES oauth_clients,
    salt      bytea NOT NULL,           -- with one refresh token, gives the next
    rotations bigint NOT NULL DEFAULT 0
);

CREATE TABLE refresh_tokens (
    token_hash    bytea PRIMARY KEY,
    grant_id      uuid NOT NULL REFERENCES app_grants ON DELETE CASCADE,
    rotation      bigint NOT NULL,
    superseded_at timestamptz
);
CREATE INDEX refresh_tokens_by_grant ON refresh_tokens (grant_id);
