-- Where an account's notifications go: a person's ntfy topic, webhook or mailbox, or a host's MCP Events subscription.
CREATE TABLE channels (
    id            uuid PRIMARY KEY,
    account_id    uuid NOT NULL REFERENCES accounts ON DELETE CASCADE,
    kind          text NOT NULL,
    address       text NOT NULL,
    secret        text,                           -- needed to sign or to send, so not hashed
    events        text[] NOT NULL,
    with_content  boolean NOT NULL DEFAULT false, -- prompts and output may be sent

    -- A subscription hears only of what its grant may see and its arguments select.
    grant_id      uuid REFERENCES grants ON DELETE CASCADE,
    tools         text[],
    task_id       uuid,
    peer_id       uuid,
    ai_session_id uuid,
    device_id     uuid,
    expires_at    timestamptz,

    busy_until    timestamptz NOT NULL DEFAULT now(), -- a gateway's lease, or the pause after a failure
    failures      integer NOT NULL DEFAULT 0,
    last_error    text,
    last_sent_at  timestamptz
);
CREATE INDEX channels_by_account ON channels (account_id);

-- One row for each event and channel, until it is sent. It has no foreign key, so that removing a channel can never
-- fail the ledger's commit.
CREATE TABLE outbox (
    id         uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    channel_id uuid NOT NULL,
    event      text NOT NULL,
    device_id  uuid NOT NULL,
    task_id    uuid,
    approval   text, -- JSON
    created_at timestamptz NOT NULL DEFAULT now(),
    attempts   integer NOT NULL DEFAULT 0
);
CREATE INDEX outbox_by_channel ON outbox (channel_id, attempts, created_at);
CREATE UNIQUE INDEX outbox_offline ON outbox (channel_id, device_id) WHERE task_id IS NULL;

-- Triggers fill the outbox, so that an event and its notifications are one transaction whatever statement causes it.

CREATE FUNCTION queue_task_event() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    happened text := CASE WHEN NEW.finished_at IS NULL THEN 'task.needs_approval' ELSE 'task.ended' END;
BEGIN
    INSERT INTO outbox (channel_id, event, device_id, task_id, approval)
    SELECT c.id, happened, NEW.device_id, NEW.id, CASE WHEN NEW.finished_at IS NULL THEN NEW.approval END
    FROM channels c
    WHERE c.account_id = NEW.account_id AND happened = ANY (c.events)
      AND (c.expires_at IS NULL OR c.expires_at > now())
      AND (c.tools IS NULL OR NEW.tool = ANY (c.tools))
      AND (c.task_id IS NULL OR c.task_id = NEW.id)
      AND (c.peer_id IS NULL OR c.peer_id = NEW.peer_id)
      AND (c.ai_session_id IS NULL OR c.ai_session_id = NEW.ai_session_id)
      AND (c.device_id IS NULL OR c.device_id = NEW.device_id)
      -- A cancel is no news to the person, though it may be to a host.
      AND (NEW.status <> 'cancelled' OR c.kind = 'subscription');
    RETURN NULL;
END $$;

CREATE TRIGGER queue_task_event AFTER UPDATE ON tasks FOR EACH ROW
WHEN (OLD.finished_at IS NULL AND CASE WHEN NEW.finished_at IS NULL
                                       THEN NEW.approval IS NOT NULL AND NEW.approval IS DISTINCT FROM OLD.approval
                                       ELSE NOT NEW.watched END)
EXECUTE FUNCTION queue_task_event();

-- The sender waits a while, and drops the event if the device is back by then.
CREATE FUNCTION queue_offline(account uuid, device uuid) RETURNS void LANGUAGE sql AS $$
    INSERT INTO outbox (channel_id, event, device_id)
    SELECT c.id, 'device.offline', device
    FROM channels c
    WHERE c.account_id = account AND 'device.offline' = ANY (c.events)
      AND (c.expires_at IS NULL OR c.expires_at > now())
      AND (c.device_id IS NULL OR c.device_id = device)
      AND EXISTS (SELECT FROM tasks t WHERE t.device_id = device AND t.finished_at IS NULL
                                        AND (c.tools IS NULL OR t.tool = ANY (c.tools)))
    ON CONFLICT (channel_id, device_id) WHERE task_id IS NULL DO UPDATE SET id = excluded.id, created_at = now()
$$;

CREATE FUNCTION queue_device_event() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM queue_offline(NEW.account_id, NEW.id);
    RETURN NULL;
END $$;

CREATE TRIGGER queue_device_event AFTER UPDATE OF link_id ON devices FOR EACH ROW
WHEN (OLD.link_id IS NOT NULL AND NEW.link_id IS NULL AND NEW.removed_at IS NULL)
EXECUTE FUNCTION queue_device_event();

CREATE FUNCTION end_subscriptions() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM channels WHERE account_id = NEW.account_id AND grant_id = NEW.id;
    RETURN NULL;
END $$;

CREATE TRIGGER end_subscriptions AFTER UPDATE OF revoked_at ON grants FOR EACH ROW
WHEN (NEW.revoked_at IS NOT NULL)
EXECUTE FUNCTION end_subscriptions();

-- The status of its task that a call returned. It tells one replica that another's caller saw a task end.
ALTER TABLE audit ADD task_status text;
