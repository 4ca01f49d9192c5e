-- A form that a browser has sent, and its answer, which a repeat gets too. Only that browser can decrypt it.
CREATE TABLE sent_forms (
    key_hash   bytea PRIMARY KEY,
    answer     bytea,
    expires_at timestamptz NOT NULL
);

CREATE TABLE recovery_codes (
    account_id uuid NOT NULL REFERENCES accounts ON DELETE CASCADE,
    code_hash  bytea NOT NULL,
    PRIMARY KEY (account_id, code_hash)
);

-- The second factor's key that is being set up in this browser.
ALTER TABLE browser_sessions ADD offered_key bytea;

-- The app's earlier grants, which end when it takes this one.
ALTER TABLE authorization_codes ADD replaces uuid[] NOT NULL DEFAULT '{}';

-- For a push channel, the browser that it leads to.
ALTER TABLE channels ADD user_agent text;

-- What was said in a turn. It is filled in some time after the turn has ended, so that no call waits for it.
ALTER TABLE tasks ADD words tsvector;
CREATE INDEX tasks_without_words ON tasks (id) WHERE peer_id IS NOT NULL AND finished_at IS NOT NULL AND words IS NULL;
CREATE INDEX tasks_by_words ON tasks USING gin (words) WHERE words IS NOT NULL;

-- Each peer's latest task among those that have their words.
CREATE TABLE conversations (
    peer_id    uuid PRIMARY KEY REFERENCES peers ON DELETE CASCADE,
    account_id uuid NOT NULL,
    task_id    uuid NOT NULL
);
CREATE INDEX conversations_by_account ON conversations (account_id, task_id);

-- A quick task ends in the order of its id, so it needs no entry here.
CREATE INDEX long_tasks_by_end ON tasks (account_id, finished_at) WHERE finished_at - created_at > interval '5 seconds';

ALTER TABLE audit
    ADD is_open  boolean NOT NULL DEFAULT false, -- the call began a task, which has not been seen to end
    ADD ended_as text;                           -- that task's status, once it has
CREATE INDEX audit_open ON audit (task_id) WHERE is_open;
