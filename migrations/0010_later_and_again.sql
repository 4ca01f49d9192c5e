-- Until then the task is not delivered, and has no place in its device's order. It is cleared at that time.
ALTER TABLE tasks ADD held_until timestamptz;
CREATE INDEX tasks_held ON tasks (held_until) WHERE held_until IS NOT NULL AND finished_at IS NULL;

CREATE TABLE schedules (
    id           uuid PRIMARY KEY,
    account_id   uuid NOT NULL,
    grant_id     uuid NOT NULL REFERENCES grants ON DELETE CASCADE,
    scopes       text NOT NULL,
    conversation text,          -- JSON: the chat that its calls come from
    device_id    uuid NOT NULL,
    name         text,          -- JSON
    cron         text NOT NULL,
    time_zone    text NOT NULL,
    tool         text NOT NULL,
    arguments    text NOT NULL, -- JSON
    pause        text,
    next_run     timestamptz,   -- the earliest time that has not been fired or passed over
    check_at     timestamptz,   -- that time, or the end of a gateway's lease or of a wait for the device
    open_task    uuid,
    failures     integer NOT NULL DEFAULT 0 -- in a row
);
CREATE INDEX schedules_by_account ON schedules (account_id, id);
CREATE INDEX schedules_by_device ON schedules (device_id);
CREATE INDEX schedules_due ON schedules (check_at) WHERE open_task IS NULL;
CREATE INDEX schedules_running ON schedules (open_task) WHERE open_task IS NOT NULL;
CREATE INDEX schedules_failing ON schedules (failures) WHERE failures > 0 AND pause IS NULL;

CREATE TABLE schedule_runs (
    schedule_id uuid NOT NULL REFERENCES schedules ON DELETE CASCADE,
    due_at      timestamptz NOT NULL,
    task_id     uuid,
    refusal     text, -- JSON: why there is no task
    PRIMARY KEY (schedule_id, due_at)
);

CREATE FUNCTION end_schedules() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM schedules WHERE account_id = NEW.account_id AND grant_id = NEW.id;
    RETURN NULL;
END $$;
CREATE TRIGGER end_schedules AFTER UPDATE OF revoked_at ON grants FOR EACH ROW
WHEN (NEW.revoked_at IS NOT NULL)
EXECUTE FUNCTION end_schedules();

ALTER TABLE outbox ADD schedule_id uuid;
DROP INDEX outbox_offline;
CREATE UNIQUE INDEX outbox_offline ON outbox (channel_id, device_id) WHERE event = 'device.offline';

CREATE FUNCTION queue_schedule_event() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO outbox (channel_id, event, device_id, schedule_id)
    SELECT id, 'schedule.paused', NEW.device_id, NEW.id FROM channels WHERE account_id = NEW.account_id AND grant_id IS NULL;
    RETURN NULL;
END $$;
CREATE TRIGGER queue_schedule_event AFTER UPDATE OF pause ON schedules FOR EACH ROW
WHEN (OLD.pause IS NULL AND NEW.pause <> 'asked')
EXECUTE FUNCTION queue_schedule_event();

-- A task whose time has not come is not waiting for its device.
CREATE OR REPLACE FUNCTION queue_offline(account uuid, device uuid) RETURNS void LANGUAGE sql AS $$
    INSERT INTO outbox (channel_id, event, device_id)
    SELECT c.id, 'device.offline', device
    FROM channels c
    WHERE c.account_id = account AND 'device.offline' = ANY (c.events)
      AND (c.expires_at IS NULL OR c.expires_at > now())
      AND (c.device_id IS NULL OR c.device_id = device)
      AND EXISTS (SELECT FROM tasks t WHERE t.device_id = device AND t.finished_at IS NULL AND t.held_until IS NULL
                                        AND (c.tools IS NULL OR t.tool = ANY (c.tools)))
    ON CONFLICT (channel_id, device_id) WHERE event = 'device.offline' DO UPDATE SET id = excluded.id, created_at = now()
$$;
