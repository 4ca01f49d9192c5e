-- An agent's question is stored as an approval that has options. JSON escapes the quotes in text, so only the field
-- itself can match.
CREATE FUNCTION is_question(approval text) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT strpos(approval, '"options":[') > 0
$$;

-- A person who wants to hear of approvals wants to hear of questions.
UPDATE channels SET events = events || 'task.needs_input'::text WHERE kind <> 'subscription' AND 'task.needs_approval' = ANY (events);

CREATE OR REPLACE FUNCTION queue_task_event() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    happened text := CASE WHEN NEW.finished_at IS NOT NULL THEN 'task.ended'
                          WHEN is_question(NEW.approval) THEN 'task.needs_input'
                          ELSE 'task.needs_approval' END;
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

-- A subscription names the tools whose tasks its grant may see.
UPDATE channels SET tools = tools || 'agent_follow_up'::text WHERE 'agent_send_peer' = ANY (tools);
