ALTER TABLE tasks
    ADD caller_told   boolean NOT NULL DEFAULT false, -- a call returned it while it was unfinished
    ADD joinable      boolean NOT NULL DEFAULT true,  -- it may still stand for a repeat that has no retry token
    ADD has_artifacts boolean NOT NULL DEFAULT false,
    ADD summary       text;                           -- JSON; only where the operation is too large for lists to read

CREATE INDEX tasks_by_workspace ON tasks (workspace_id, id) WHERE workspace_id IS NOT NULL;

-- Few tasks end like this, so it costs the others nothing.
CREATE INDEX tasks_not_completed ON tasks (account_id, id) WHERE status IN ('failed', 'cancelled', 'expired', 'interrupted');

-- When a session that already existed was given its title and goal.
ALTER TABLE ai_sessions ADD named_at timestamptz;

-- Whether an event in the outbox has waited for as long as its kind must.
CREATE FUNCTION is_due(event text, created_at timestamptz, ended interval, offline interval) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT created_at <= now() - CASE event WHEN 'task.ended' THEN ended WHEN 'device.offline' THEN offline ELSE interval '0' END
$$;

CREATE TABLE artifacts (
    task_id   uuid NOT NULL REFERENCES tasks ON DELETE CASCADE,
    id        uuid NOT NULL,
    number    bigint GENERATED ALWAYS AS IDENTITY, -- their order in the result
    mime_type text NOT NULL,
    content   bytea NOT NULL,
    PRIMARY KEY (task_id, id)
);
-- Images are compressed already.
ALTER TABLE artifacts ALTER content SET STORAGE EXTERNAL;

-- Images were the last field of a task's details, in base64. The rest of the details is not parsed, since it may
-- hold a NUL. Whatever is not such a field stays as it is.
DO $$
DECLARE
    field constant text := '"image_content":';
    task  record;
    rest  text;
BEGIN
    FOR task IN SELECT id, details FROM tasks WHERE tool = 'mcp_call_tool' AND strpos(details, field) > 0 LOOP
        BEGIN
            rest := field || split_part(task.details, field, -1);
            INSERT INTO artifacts (task_id, id, mime_type, content)
            SELECT task.id, gen_random_uuid(), image ->> 'mime_type', decode(image ->> 'data', 'base64')
            FROM json_array_elements(('{' || rest)::json -> 'image_content') image;
            UPDATE tasks SET has_artifacts = true, details = rtrim(left(details, -length(rest)), ',') || '}' WHERE id = task.id;
        EXCEPTION WHEN data_exception OR not_null_violation THEN
            NULL;
        END;
    END LOOP;
END $$;
