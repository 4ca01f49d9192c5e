SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE FUNCTION public.count_calls() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO audit_hours AS h
    SELECT * FROM (SELECT account_id, date_trunc('hour', at, 'UTC'), count(*), count(error_code) FROM added GROUP BY 1, 2) counted
    WHERE EXISTS (SELECT FROM accounts WHERE id = account_id)
    ORDER BY 1, 2
    ON CONFLICT (account_id, hour) DO UPDATE SET calls = h.calls + excluded.calls, failures = h.failures + excluded.failures;
    RETURN NULL;
END $$;
CREATE FUNCTION public.end_subscriptions() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    DELETE FROM channels WHERE account_id = NEW.account_id AND grant_id = NEW.id;
    RETURN NULL;
END $$;
CREATE FUNCTION public.queue_device_event() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM queue_offline(NEW.account_id, NEW.id);
    RETURN NULL;
END $$;
CREATE FUNCTION public.queue_offline(account uuid, device uuid) RETURNS void
    LANGUAGE sql
    AS $$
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
CREATE FUNCTION public.queue_task_event() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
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
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public._sqlx_migrations (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);
CREATE TABLE public.accounts (
    id uuid NOT NULL,
    name text NOT NULL,
    name_key text NOT NULL,
    password text,
    created_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.ai_sessions (
    id uuid NOT NULL,
    account_id uuid NOT NULL,
    title text,
    goal text,
    created_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.app_grants (
    grant_id uuid NOT NULL,
    client_id text NOT NULL,
    salt bytea NOT NULL,
    rotations bigint DEFAULT 0 NOT NULL,
    exchange_hash bytea
);
CREATE TABLE public.approval_answers (
    task_id uuid NOT NULL,
    approval_id uuid NOT NULL,
    approval text NOT NULL,
    decision text NOT NULL,
    grant_id uuid,
    answered_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.attempts (
    key_hash bytea NOT NULL,
    count integer NOT NULL,
    resets_at timestamp with time zone NOT NULL
);
CREATE TABLE public.audit (
    id uuid NOT NULL,
    account_id uuid NOT NULL,
    grant_id uuid,
    device_id uuid,
    task_id uuid,
    at timestamp with time zone NOT NULL,
    micros bigint NOT NULL,
    tool text NOT NULL,
    error_code text,
    task_status text
);
CREATE TABLE public.audit_hours (
    account_id uuid NOT NULL,
    hour timestamp with time zone NOT NULL,
    calls bigint NOT NULL,
    failures bigint NOT NULL
)
WITH (fillfactor='50');
CREATE TABLE public.authorization_codes (
    code_hash bytea NOT NULL,
    client_id text NOT NULL,
    account_id uuid NOT NULL,
    scopes text NOT NULL,
    redirect_uri text NOT NULL,
    code_challenge text NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
CREATE TABLE public.browser_sessions (
    id uuid NOT NULL,
    token_hash bytea NOT NULL,
    account_id uuid NOT NULL,
    user_agent text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    last_used_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.channels (
    id uuid NOT NULL,
    account_id uuid NOT NULL,
    kind text NOT NULL,
    address text NOT NULL,
    secret text,
    events text[] NOT NULL,
    with_content boolean DEFAULT false NOT NULL,
    grant_id uuid,
    tools text[],
    task_id uuid,
    peer_id uuid,
    ai_session_id uuid,
    device_id uuid,
    expires_at timestamp with time zone,
    busy_until timestamp with time zone DEFAULT now() NOT NULL,
    failures integer DEFAULT 0 NOT NULL,
    last_error text,
    last_sent_at timestamp with time zone
);
CREATE TABLE public.devices (
    id uuid NOT NULL,
    account_id uuid NOT NULL,
    name text NOT NULL,
    remark text,
    credential_hash bytea NOT NULL,
    inventory text DEFAULT '{}'::text NOT NULL,
    dialled uuid,
    link_id uuid,
    journal_id uuid,
    journal_mark bigint DEFAULT 0 NOT NULL,
    last_seen timestamp with time zone,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    removed_at timestamp with time zone
)
WITH (fillfactor='50');
CREATE TABLE public.grants (
    id uuid NOT NULL,
    account_id uuid NOT NULL,
    name text NOT NULL,
    scopes text NOT NULL,
    token_hash bytea,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    last_used_at timestamp with time zone,
    revoked_at timestamp with time zone
);
CREATE TABLE public.joined_sessions (
    conversation_id uuid NOT NULL,
    ai_session_id uuid NOT NULL
);
CREATE TABLE public.known_browsers (
    token_hash bytea NOT NULL,
    account_id uuid NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
CREATE TABLE public.oauth_clients (
    id text NOT NULL,
    name text NOT NULL,
    redirect_uris text[] NOT NULL,
    secret_hash bytea,
    stored_at timestamp with time zone DEFAULT now() NOT NULL,
    used boolean DEFAULT false NOT NULL
);
CREATE TABLE public.one_use_codes (
    code_hash bytea NOT NULL,
    purpose text NOT NULL,
    account_id uuid NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
CREATE TABLE public.outbox (
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    channel_id uuid NOT NULL,
    event text NOT NULL,
    device_id uuid NOT NULL,
    task_id uuid,
    approval text,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    attempts integer DEFAULT 0 NOT NULL
);
CREATE TABLE public.pairing_offers (
    secret_hash bytea NOT NULL,
    short_code_hash bytea NOT NULL,
    name text NOT NULL,
    address text NOT NULL,
    answered_by uuid,
    allowed boolean,
    expires_at timestamp with time zone NOT NULL
);
CREATE TABLE public.peers (
    id uuid NOT NULL,
    account_id uuid NOT NULL,
    device_id uuid NOT NULL,
    kind text NOT NULL,
    runtime text NOT NULL,
    name text,
    workspace_id uuid,
    ai_session_id uuid,
    session_given boolean NOT NULL,
    workflow_id text,
    opened boolean DEFAULT false NOT NULL,
    closed boolean DEFAULT false NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.provider_identities (
    issuer text NOT NULL,
    subject text NOT NULL,
    account_id uuid NOT NULL
);
CREATE TABLE public.refresh_tokens (
    token_hash bytea NOT NULL,
    grant_id uuid NOT NULL,
    rotation bigint NOT NULL,
    superseded_at timestamp with time zone
);
CREATE TABLE public.second_factors (
    account_id uuid NOT NULL,
    secret bytea NOT NULL,
    last_step bigint NOT NULL
);
CREATE TABLE public.settings (
    name text NOT NULL,
    value text NOT NULL
);
CREATE TABLE public.signing_keys (
    id uuid NOT NULL,
    private_key bytea NOT NULL,
    retired_at timestamp with time zone
);
CREATE TABLE public.task_events (
    task_id uuid NOT NULL,
    "position" bigint NOT NULL,
    seq integer NOT NULL,
    output bytea NOT NULL,
    notes text
);
ALTER TABLE ONLY public.task_events ALTER COLUMN output SET STORAGE EXTERNAL;
CREATE TABLE public.tasks (
    id uuid NOT NULL,
    number bigint NOT NULL,
    account_id uuid NOT NULL,
    grant_id uuid,
    device_id uuid NOT NULL,
    workspace_id uuid,
    peer_id uuid,
    ai_session_id uuid,
    tool text NOT NULL,
    retry_token bytea,
    fingerprint uuid NOT NULL,
    sent_to uuid,
    status text DEFAULT 'queued'::text NOT NULL,
    cancel_requested boolean DEFAULT false NOT NULL,
    watched boolean DEFAULT false NOT NULL,
    last_seq integer DEFAULT 0 NOT NULL,
    output_length bigint DEFAULT 0 NOT NULL,
    answered uuid,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    updated_at timestamp with time zone DEFAULT now() NOT NULL,
    finished_at timestamp with time zone,
    approval text,
    error text,
    details text,
    operation text NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.02');
ALTER TABLE public.tasks ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.tasks_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.workspaces (
    id uuid NOT NULL,
    account_id uuid NOT NULL,
    device_id uuid NOT NULL,
    path text NOT NULL,
    root text NOT NULL,
    branch text,
    closed boolean DEFAULT false NOT NULL
);
INSERT INTO public._sqlx_migrations VALUES (1, 'core', '2027-01-02 16:06:03.951217+00', true, '\x03a889d576b1f8b23a7ed98bfca4f6900acb318d31c4fd62fb3bee18d75397b9e4df17df245e4fdb9de5249dadb9f579', 38828122);
INSERT INTO public._sqlx_migrations VALUES (2, 'sign in', '2027-01-02 16:06:03.992738+00', true, '\x2cb35b44cb188b6f4ac38a0dacfccd1fb8e7808423fdff2ec25bb84cd17b6342fb779a0ae91326acf2ae0fffeaede089', 15330435);
INSERT INTO public._sqlx_migrations VALUES (3, 'notifications', '2027-01-02 16:06:04.009599+00', true, '\xe367e0d17e4ccc93c5a223c3e9b746bd68293ef93dc960e078643e67c82d59eba6d505318a0d4c0e45e648762b8ae4b3', 11549305);
INSERT INTO public._sqlx_migrations VALUES (4, 'console', '2027-01-02 16:06:04.021678+00', true, '\x0ad070510654f624e0ab4a445185493f6c6be0199e072e3271c499438ee39ab09a4c56915875ce9bbb7c16e531d7a0b8', 12178514);
INSERT INTO public._sqlx_migrations VALUES (5, 'code reuse', '2027-01-02 16:06:04.037811+00', true, '\x26a632e1f4b00fa7b2dbe16a1374589f90d30ef5e4e062dae9388adfc1b5d65deeb96a69945545ad497d358a535769fe', 7989626);
INSERT INTO public.accounts VALUES ('01a2d726-a6f9-753c-bce6-5137d9e96158', 'owner', 'owner', '$argon2id$v=19$m=19456,t=2,p=1$aISPzraSe4K6z5JpCRhe7w$mv8FWoUQFIZ4TAzPumXxxShTG95hWiK929uKWUz4/Bo', '2027-01-02 16:06:04.289848+00');
INSERT INTO public.ai_sessions VALUES ('01a2d726-a835-75a3-8996-c145620dec88', '01a2d726-a6f9-753c-bce6-5137d9e96158', '"Shop ✓"', '"Make the \"totals\" add up\nin €"', '2027-01-02 16:06:04.597638+00');
INSERT INTO public.ai_sessions VALUES ('01a2d726-ac1f-7409-ac35-376e01a124c0', '01a2d726-a6f9-753c-bce6-5137d9e96158', NULL, NULL, '2027-01-02 16:06:05.600637+00');
INSERT INTO public.approval_answers VALUES ('01a2d726-a874-757e-b37b-69352e09df40', '01a2d726-a880-70d1-9aad-439152c52f8e', '{"id":"01a2d726-a880-70d1-9aad-439152c52f8e","summary":"Run without a sandbox: echo \"`echo é`, without a sandbox\" >>ran : ''it''''s ✓ \\n''","detail":"Run in /tmp/longarm-b3xuP2/project, without a sandbox:\n\necho \"`echo é`, without a sandbox\" >>ran\n: ''it''''s ✓ \\n''","always":"the command `echo \"`echo é`, without a sandbox\" >>ran\n: ''it''''s ✓ \\n''`, without a sandbox"}', 'allow_always', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '2027-01-02 16:06:04.772492+00');
INSERT INTO public.approval_answers VALUES ('01a2d726-a90a-742b-b924-f764b0deaa7c', '01a2d726-a916-76bf-883f-3c61492d8eac', '{"id":"01a2d726-a916-76bf-883f-3c61492d8eac","summary":"Run: make \"`é`, without a sandbox, with {}\" # ✓","detail":"make \"`é`, without a sandbox, with {}\"\n# ✓","always":"the command `make \"`é`, without a sandbox, with {}\"\n# ✓`, without a sandbox"}', 'allow_always', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '2027-01-02 16:06:04.916839+00');
INSERT INTO public.approval_answers VALUES ('01a2d726-a993-775e-843f-163d994bdd9e', '01a2d726-a998-7090-8ed0-7a06e2f97c46', '{"id":"01a2d726-a998-7090-8ed0-7a06e2f97c46","summary":"Run: make \"`é`, without a sandbox, with {}\" # ✓","detail":"make \"`é`, without a sandbox, with {}\"\n# ✓\n\nArguments: {\"cwd\":\"sub/`é`\"}","always":"the command `make \"`é`, without a sandbox, with {}\"\n# ✓`, without a sandbox, with {\"cwd\":\"sub/`é`\"}"}', 'allow_always', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '2027-01-02 16:06:05.042843+00');
INSERT INTO public.approval_answers VALUES ('01a2d726-aa01-729c-b9e9-4a381d5451bc', '01a2d726-aa04-77ad-a646-aa53f701c8cd', '{"id":"01a2d726-aa04-77ad-a646-aa53f701c8cd","summary":"Run without a sandbox: head -n 1 >>typed # \" into the command `é`","detail":"Run in /tmp/longarm-b3xuP2/project, without a sandbox:\n\nhead -n 1 >>typed # \" into the command `é`","always":"the command `head -n 1 >>typed # \" into the command `é``, without a sandbox"}', 'allow_always', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '2027-01-02 16:06:05.146794+00');
INSERT INTO public.approval_answers VALUES ('01a2d726-aaae-74c7-a212-a8f27d74baa7', '01a2d726-aab3-7097-8fb9-84bb1d54f56e', '{"id":"01a2d726-aab3-7097-8fb9-84bb1d54f56e","summary":"Type \"\\\"y\\\" into the command `✓` \\\\ e\\u{301}\\t!\\n\" into: head -n 1 >>typed # \" into the command `é`","detail":"Type \"\\\"y\\\" into the command `✓` \\\\ e\\u{301}\\t!\\n\" into this command, which runs outside any sandbox:\n\nhead -n 1 >>typed # \" into the command `é`","always":"typing \"\\\"y\\\" into the command `✓` \\\\ e\\u{301}\\t!\\n\" into the command `head -n 1 >>typed # \" into the command `é``"}', 'allow_always', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '2027-01-02 16:06:05.323637+00');
INSERT INTO public.approval_answers VALUES ('01a2d726-ab1e-7349-a8b2-f2bd8934ebd3', '01a2d726-ab27-714b-85e9-b50e8e17f029', '{"id":"01a2d726-ab27-714b-85e9-b50e8e17f029","summary":"Call say \"`é`\" of the MCP server \\ on the MCP server local: {\"n\":0}","detail":"Call the tool \"say \\\"`é`\\\" of the MCP server \\\\\" of the MCP server \"local\", with:\n\n{\n  \"n\": 0\n}","always":"the tool \"say \\\"`é`\\\" of the MCP server \\\\\" of the MCP server \"local\", with any arguments"}', 'allow_always', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '2027-01-02 16:06:05.434613+00');
INSERT INTO public.approval_answers VALUES ('01a2d726-ab8c-7100-8bfc-0935165d89a3', '01a2d726-aba8-709a-b780-911f60122617', '{"id":"01a2d726-aba8-709a-b780-911f60122617","summary":"Push the branch fix/`é`\"to\" to /tmp/longarm-b3xuP2/origin.git","detail":"Push the branch fix/`é`\"to\" to /tmp/longarm-b3xuP2/origin.git (origin), from /tmp/longarm-b3xuP2/project.\n\nThe branch will point to b77d93af5a47251b70bce361b96d0b41392b9578. New to the remote:\n\nb77d93af5a47251b70bce361b96d0b41392b9578 Longarm\nWork\n\nA\tcalls\nA\tpid\nA\tran\nA\ttyped\n","always":"pushing the branch fix/`é`\"to\" to /tmp/longarm-b3xuP2/origin.git"}', 'allow_always', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '2027-01-02 16:06:05.51124+00');
INSERT INTO public.approval_answers VALUES ('01a2d726-acab-7770-8cb4-44d69c400fb2', '01a2d726-acae-73e6-a3aa-b043c5a00a0d', '{"id":"01a2d726-acae-73e6-a3aa-b043c5a00a0d","summary":"Run without a sandbox: echo unheard >>once; until [ -e ../signals/go ]; do sleep 0.05; done; echo unheard ✓","detail":"Run in /tmp/longarm-b3xuP2/project, without a sandbox:\n\necho unheard >>once; until [ -e ../signals/go ]; do sleep 0.05; done; echo unheard ✓","always":"the command `echo unheard >>once; until [ -e ../signals/go ]; do sleep 0.05; done; echo unheard ✓`, without a sandbox"}', 'allow', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '2027-01-02 16:06:05.831277+00');
INSERT INTO public.audit VALUES ('01a2d726-a835-75a3-8996-c14449c117a7', '01a2d726-a6f9-753c-bce6-5137d9e96158', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', NULL, NULL, '2027-01-02 16:06:04.597034+00', 2349, 'start_ai_session', NULL, NULL);
INSERT INTO public.audit VALUES ('01a2d726-a839-748b-8529-9c1b2d01882f', '01a2d726-a6f9-753c-bce6-5137d9e96158', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '01a2d726-a740-72c1-8f62-6b994ff03afe', '01a2d726-a843-76ea-839d-f558b5580026', '2027-01-02 16:06:04.601566+00', 52644, 'agent_create_peer', NULL, 'completed');
INSERT INTO public.audit VALUES ('01a2d726-a873-73bf-bd1d-ed0715370235', '01a2d726-a6f9-753c-bce6-5137d9e96158', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '01a2d726-a740-72c1-8f62-6b994ff03afe', '01a2d726-a874-757e-b37b-69352e09df40', '2027-01-02 16:06:04.659989+00', 8568, 'shell_run', NULL, 'queued');
INSERT INTO public.audit VALUES ('01a2d726-a8e1-75e0-be80-b3ce70e7e0f6', '01a2d726-a6f9-753c-bce6-5137d9e96158', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '01a2d726-a740-72c1-8f62-6b994ff03afe', '01a2d726-a874-757e-b37b-69352e09df40', '2027-01-02 16:06:04.76995+00', 24427, 'task_approve', NULL, 'completed');
INSERT INTO public.audit VALUES ('01a2d726-a90a-742b-b924-f7634716192b', '01a2d726-a6f9-753c-bce6-5137d9e96158', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '01a2d726-a740-72c1-8f62-6b994ff03afe', '01a2d726-a90a-742b-b924-f764b0deaa7c', '2027-01-02 16:06:04.810231+00', 3560, 'agent_send_peer', NULL, 'queued');
INSERT INTO public.audit VALUES ('01a2d726-a973-75ce-8b75-7bc51d42446a', '01a2d726-a6f9-753c-bce6-5137d9e96158', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '01a2d726-a740-72c1-8f62-6b994ff03afe', '01a2d726-a90a-742b-b924-f764b0deaa7c', '2027-01-02 16:06:04.91536+00', 18631, 'task_approve', NULL, 'completed');
INSERT INTO public.audit VALUES ('01a2d726-a993-775e-843f-163c0950d5a8', '01a2d726-a6f9-753c-bce6-5137d9e96158', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '01a2d726-a740-72c1-8f62-6b994ff03afe', '01a2d726-a993-775e-843f-163d994bdd9e', '2027-01-02 16:06:04.947677+00', 1343, 'agent_send_peer', NULL, 'queued');
INSERT INTO public.audit VALUES ('01a2d726-a9f1-746d-9e5d-23957328035f', '01a2d726-a6f9-753c-bce6-5137d9e96158', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '01a2d726-a740-72c1-8f62-6b994ff03afe', '01a2d726-a993-775e-843f-163d994bdd9e', '2027-01-02 16:06:05.041728+00', 9067, 'task_approve', NULL, 'completed');
INSERT INTO public.audit VALUES ('01a2d726-aa01-729c-b9e9-4a3747717926', '01a2d726-a6f9-753c-bce6-5137d9e96158', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '01a2d726-a740-72c1-8f62-6b994ff03afe', '01a2d726-aa01-729c-b9e9-4a381d5451bc', '2027-01-02 16:06:05.057875+00', 1107, 'shell_run', NULL, 'queued');
INSERT INTO public.audit VALUES ('01a2d726-aaae-74c7-a212-a8f19975c859', '01a2d726-a6f9-753c-bce6-5137d9e96158', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '01a2d726-a740-72c1-8f62-6b994ff03afe', '01a2d726-aaae-74c7-a212-a8f27d74baa7', '2027-01-02 16:06:05.230045+00', 1771, 'task_input', NULL, 'queued');
INSERT INTO public.audit VALUES ('01a2d726-aa5a-709f-82e6-2ec093ae8cbe', '01a2d726-a6f9-753c-bce6-5137d9e96158', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '01a2d726-a740-72c1-8f62-6b994ff03afe', '01a2d726-aa01-729c-b9e9-4a381d5451bc', '2027-01-02 16:06:05.146216+00', 184105, 'task_approve', NULL, 'completed');
INSERT INTO public.audit VALUES ('01a2d726-ab0a-70ce-926f-10fb327fe1dc', '01a2d726-a6f9-753c-bce6-5137d9e96158', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '01a2d726-a740-72c1-8f62-6b994ff03afe', '01a2d726-aaae-74c7-a212-a8f27d74baa7', '2027-01-02 16:06:05.322658+00', 7907, 'task_approve', NULL, 'completed');
INSERT INTO public.audit VALUES ('01a2d726-ab1e-7349-a8b2-f2bcde9976ff', '01a2d726-a6f9-753c-bce6-5137d9e96158', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '01a2d726-a740-72c1-8f62-6b994ff03afe', '01a2d726-ab1e-7349-a8b2-f2bd8934ebd3', '2027-01-02 16:06:05.342286+00', 1543, 'mcp_call_tool', NULL, 'queued');
INSERT INTO public.audit VALUES ('01a2d726-ab79-713c-a059-8286de1dfea8', '01a2d726-a6f9-753c-bce6-5137d9e96158', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '01a2d726-a740-72c1-8f62-6b994ff03afe', '01a2d726-ab1e-7349-a8b2-f2bd8934ebd3', '2027-01-02 16:06:05.433894+00', 11335, 'task_approve', NULL, 'completed');
INSERT INTO public.audit VALUES ('01a2d726-ab8c-7100-8bfc-0934d5c1ae00', '01a2d726-a6f9-753c-bce6-5137d9e96158', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '01a2d726-a740-72c1-8f62-6b994ff03afe', '01a2d726-ab8c-7100-8bfc-0935165d89a3', '2027-01-02 16:06:05.452177+00', 2709, 'git_publish', NULL, 'queued');
INSERT INTO public.audit VALUES ('01a2d726-abc6-73c1-b3a9-b9add00cba63', '01a2d726-a6f9-753c-bce6-5137d9e96158', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '01a2d726-a740-72c1-8f62-6b994ff03afe', '01a2d726-ab8c-7100-8bfc-0935165d89a3', '2027-01-02 16:06:05.510525+00', 68463, 'task_approve', NULL, 'completed');
INSERT INTO public.audit VALUES ('01a2d726-ac14-7453-9550-363d3ab51687', '01a2d726-a6f9-753c-bce6-5137d9e96158', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '01a2d726-a740-72c1-8f62-6b994ff03afe', '01a2d726-ac14-7453-9550-363e2847b182', '2027-01-02 16:06:05.588069+00', 7596, 'agent_send_peer', NULL, 'completed');
INSERT INTO public.audit VALUES ('01a2d726-ac1f-7409-ac35-376dea2fffc2', '01a2d726-a6f9-753c-bce6-5137d9e96158', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '01a2d726-a740-72c1-8f62-6b994ff03afe', '01a2d726-ac20-72ef-8a70-d1ad40c1eff3', '2027-01-02 16:06:05.599499+00', 15018, 'agent_send', 'agent_failed', 'failed');
INSERT INTO public.audit VALUES ('01a2d726-ac32-7639-9360-065aa8b1c2ef', '01a2d726-a6f9-753c-bce6-5137d9e96158', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '01a2d726-a740-72c1-8f62-6b994ff03afe', '01a2d726-ac32-7639-9360-065b897c4d01', '2027-01-02 16:06:05.618669+00', 4020, 'file_write', NULL, 'completed');
INSERT INTO public.audit VALUES ('01a2d726-ac3a-707b-b6bb-fd8c20e106f9', '01a2d726-a6f9-753c-bce6-5137d9e96158', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '01a2d726-a740-72c1-8f62-6b994ff03afe', '01a2d726-ac3a-707b-b6bb-fd8d53c7353c', '2027-01-02 16:06:05.626221+00', 3775, 'file_edit', NULL, 'completed');
INSERT INTO public.audit VALUES ('01a2d726-ac41-702f-bc6e-878e1a765959', '01a2d726-a6f9-753c-bce6-5137d9e96158', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '01a2d726-a740-72c1-8f62-6b994ff03afe', '01a2d726-ac41-702f-bc6e-878ff27411b2', '2027-01-02 16:06:05.633344+00', 8746, 'shell_run', NULL, 'completed');
INSERT INTO public.audit VALUES ('01a2d726-ac4d-7359-9078-68a197cad33d', '01a2d726-a6f9-753c-bce6-5137d9e96158', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '01a2d726-a740-72c1-8f62-6b994ff03afe', '01a2d726-ac4d-7359-9078-68a2d20de10a', '2027-01-02 16:06:05.645512+00', 59665, 'git_publish', NULL, 'completed');
INSERT INTO public.audit VALUES ('01a2d726-ac92-76f3-972f-b289ac47e28d', '01a2d726-a6f9-753c-bce6-5137d9e96158', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '01a2d726-a740-72c1-8f62-6b994ff03afe', '01a2d726-ac96-73cf-87af-e37bd463af14', '2027-01-02 16:06:05.714949+00', 15749, 'mcp_call_tool', NULL, 'completed');
INSERT INTO public.audit VALUES ('01a2d726-acab-7770-8cb4-44d535ac4105', '01a2d726-a6f9-753c-bce6-5137d9e96158', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '01a2d726-a740-72c1-8f62-6b994ff03afe', '01a2d726-acab-7770-8cb4-44d69c400fb2', '2027-01-02 16:06:05.739679+00', 1183, 'shell_run', NULL, 'queued');
INSERT INTO public.audit VALUES ('01a2d726-b2b0-772a-b5bb-49fa5f4c2179', '01a2d726-a6f9-753c-bce6-5137d9e96158', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '01a2d726-a740-72c1-8f62-6b994ff03afe', '01a2d726-b2cb-7344-a1cb-2a0642dc8363', '2027-01-02 16:06:07.280505+00', 51546, 'agent_send_peer', NULL, 'queued');
INSERT INTO public.audit_hours VALUES ('01a2d726-a6f9-753c-bce6-5137d9e96158', '2027-01-02 16:00:00+00', 85, 2);
INSERT INTO public.devices VALUES ('01a2d726-a740-72c1-8f62-6b994ff03afe', '01a2d726-a6f9-753c-bce6-5137d9e96158', 'Home PC', NULL, '\x3975b47bfa65a54ec23b9d4051e8c711a3dea02a2e449c0e6dd1c63730d1b0c9', '{"os":"linux","version":"0.1.0","folders":[{"path":"/tmp/longarm-b3xuP2/project","access":"ask"},{"path":"/tmp/longarm-b3xuP2/project/archive","access":"read"}],"agents":["scripted"],"model_servers":[],"mcp_servers":["by hand","local"],"sandbox":"none (turned off by --no-sandbox), so at the level ask a person approves each command","problem":null}', '01a2d726-a806-72cd-aa66-3ddd03b4d466', '01a2d726-a806-72cd-aa66-3ddd03b4d466', '01a2d726-a800-7565-bf81-4dccb898f0a4', 16, '2027-01-02 16:06:04.573721+00', '2027-01-02 16:06:04.351236+00', NULL);
INSERT INTO public.grants VALUES ('01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '01a2d726-a6f9-753c-bce6-5137d9e96158', 'token', 'agents read write shell mcp models model-admin approve', '\xffab98962b58928486e0c6dad9271a73187aa1348aa0d8d0f83cc0a5baf6a119', '2027-01-02 16:06:04.511379+00', '2027-01-02 16:06:07.274778+00', NULL);
INSERT INTO public.peers VALUES ('01a2d726-a83e-7125-a864-e9761a324729', '01a2d726-a6f9-753c-bce6-5137d9e96158', '01a2d726-a740-72c1-8f62-6b994ff03afe', 'agent', '"scripted"', '"É"', 'a499b33a-6219-59e8-9695-837954137d28', '01a2d726-a835-75a3-8996-c145620dec88', false, '"tax"', true, false, '2027-01-02 16:06:04.611227+00');
INSERT INTO public.peers VALUES ('01a2d726-ac1f-7409-ac35-376f3abc9a51', '01a2d726-a6f9-753c-bce6-5137d9e96158', '01a2d726-a740-72c1-8f62-6b994ff03afe', 'agent', '"scripted"', NULL, 'a499b33a-6219-59e8-9695-837954137d28', '01a2d726-ac1f-7409-ac35-376e01a124c0', true, NULL, true, false, '2027-01-02 16:06:05.600637+00');
INSERT INTO public.settings VALUES ('written_by', '1080');
INSERT INTO public.settings VALUES ('public_url', 'GATEWAY_URL');
INSERT INTO public.task_events VALUES ('01a2d726-a874-757e-b37b-69352e09df40', 0, 2, '\x', '[{"title":"Allowed: Run without a sandbox: echo \"`echo é`, without a sandbox\" >>ran : ''it''''s ✓ \\n''"}]');
INSERT INTO public.task_events VALUES ('01a2d726-a90a-742b-b924-f764b0deaa7c', 0, 2, '\x', '[{"title":"Allowed: Run: make \"`é`, without a sandbox, with {}\" # ✓"},{"title":"Run: make \"`é`, without a sandbox, with {}\"\n# ✓"}]');
INSERT INTO public.task_events VALUES ('01a2d726-a90a-742b-b924-f764b0deaa7c', 7, 3, '\x616c6c6f776564', NULL);
INSERT INTO public.task_events VALUES ('01a2d726-a993-775e-843f-163d994bdd9e', 0, 2, '\x', '[{"title":"Allowed: Run: make \"`é`, without a sandbox, with {}\" # ✓"},{"title":"Run: make \"`é`, without a sandbox, with {}\"\n# ✓"}]');
INSERT INTO public.task_events VALUES ('01a2d726-a993-775e-843f-163d994bdd9e', 7, 3, '\x616c6c6f776564', NULL);
INSERT INTO public.task_events VALUES ('01a2d726-aa01-729c-b9e9-4a381d5451bc', 0, 2, '\x', '[{"title":"Allowed: Run without a sandbox: head -n 1 >>typed # \" into the command `é`"}]');
INSERT INTO public.task_events VALUES ('01a2d726-aa01-729c-b9e9-4a381d5451bc', 35, 3, '\x22792220696e746f2074686520636f6d6d616e642060e29c9360205c2065cc8109210a', NULL);
INSERT INTO public.task_events VALUES ('01a2d726-aaae-74c7-a212-a8f27d74baa7', 0, 2, '\x', '[{"title":"Allowed: Type \"\\\"y\\\" into the command `✓` \\\\ e\\u{301}\\t!\\n\" into: head -n 1 >>typed # \" into the command `é`"}]');
INSERT INTO public.task_events VALUES ('01a2d726-aaae-74c7-a212-a8f27d74baa7', 35, 3, '\x22792220696e746f2074686520636f6d6d616e642060e29c9360205c2065cc8109210a', NULL);
INSERT INTO public.task_events VALUES ('01a2d726-ab1e-7349-a8b2-f2bd8934ebd3', 0, 2, '\x', '[{"title":"Allowed: Call say \"`é`\" of the MCP server \\ on the MCP server local: {\"n\":0}"}]');
INSERT INTO public.task_events VALUES ('01a2d726-ab1e-7349-a8b2-f2bd8934ebd3', 13, 3, '\x41207069637475726520e29c93', NULL);
INSERT INTO public.task_events VALUES ('01a2d726-ab8c-7100-8bfc-0935165d89a3', 0, 2, '\x', '[{"title":"Allowed: Push the branch fix/`é`\"to\" to /tmp/longarm-b3xuP2/origin.git"}]');
INSERT INTO public.task_events VALUES ('01a2d726-ac14-7453-9550-363e2847b182', 19, 1, '\x52656d656d6265722074686520636166c3a900', NULL);
INSERT INTO public.task_events VALUES ('01a2d726-ac20-72ef-8a70-d1ad40c1eff3', 4, 1, '\x68616c66', NULL);
INSERT INTO public.task_events VALUES ('01a2d726-ac96-73cf-87af-e37bd463af14', 13, 1, '\x41207069637475726520e29c93', NULL);
INSERT INTO public.tasks OVERRIDING SYSTEM VALUE VALUES ('01a2d726-a843-76ea-839d-f558b5580026', 1, '01a2d726-a6f9-753c-bce6-5137d9e96158', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '01a2d726-a740-72c1-8f62-6b994ff03afe', 'a499b33a-6219-59e8-9695-837954137d28', '01a2d726-a83e-7125-a864-e9761a324729', '01a2d726-a835-75a3-8996-c145620dec88', 'agent_create_peer', '\x6167656e745f6372656174655f70656572', '4a59c776-e138-eedc-9f9f-17c62299fad7', '01a2d726-a800-7565-bf81-4dccb898f0a4', 'completed', false, true, 1, 0, NULL, '2027-01-02 16:06:04.611227+00', '2027-01-02 17:06:04.611265+00', '2027-01-02 16:06:04.651647+00', '2027-01-02 16:06:04.651647+00', NULL, NULL, '{}', '{"tool":"agent_create_peer","arguments":{"workspace_id":"a499b33a-6219-59e8-9695-837954137d28","agent":"scripted","name":"É","model":"large","read_only":false,"resume":null,"workflow_id":"tax"},"workspace":"/tmp/longarm-b3xuP2/project","peer_id":"01a2d726-a83e-7125-a864-e9761a324729"}');
INSERT INTO public.tasks OVERRIDING SYSTEM VALUE VALUES ('01a2d726-a874-757e-b37b-69352e09df40', 2, '01a2d726-a6f9-753c-bce6-5137d9e96158', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '01a2d726-a740-72c1-8f62-6b994ff03afe', 'a499b33a-6219-59e8-9695-837954137d28', NULL, NULL, 'shell_run', NULL, '6cc00b06-4164-63a6-8890-dd22f3a9c0df', '01a2d726-a800-7565-bf81-4dccb898f0a4', 'completed', false, true, 2, 0, '01a2d726-a880-70d1-9aad-439152c52f8e', '2027-01-02 16:06:04.666973+00', '2027-01-02 17:06:04.666014+00', '2027-01-02 16:06:04.792538+00', '2027-01-02 16:06:04.792538+00', NULL, NULL, '{"sandboxed":false,"exit_code":0}', '{"tool":"shell_run","arguments":{"workspace_id":"a499b33a-6219-59e8-9695-837954137d28","command":"echo \"`echo é`, without a sandbox\" >>ran\n: ''it''''s ✓ \\n''","timeout_seconds":null,"interactive":null,"unsandboxed":null},"workspace":"/tmp/longarm-b3xuP2/project"}');
INSERT INTO public.tasks OVERRIDING SYSTEM VALUE VALUES ('01a2d726-a993-775e-843f-163d994bdd9e', 4, '01a2d726-a6f9-753c-bce6-5137d9e96158', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '01a2d726-a740-72c1-8f62-6b994ff03afe', 'a499b33a-6219-59e8-9695-837954137d28', '01a2d726-a83e-7125-a864-e9761a324729', '01a2d726-a835-75a3-8996-c145620dec88', 'agent_send_peer', NULL, '5258dc53-e6a9-6207-7111-d814b36cb916', '01a2d726-a800-7565-bf81-4dccb898f0a4', 'completed', false, true, 3, 7, '01a2d726-a998-7090-8ed0-7a06e2f97c46', '2027-01-02 16:06:04.948197+00', '2027-01-02 17:06:04.94794+00', '2027-01-02 16:06:05.049999+00', '2027-01-02 16:06:05.049999+00', NULL, NULL, '{"sandboxed":false,"activity":["Run: make \"`é`, without a sandbox, with {}\"\n# ✓"],"tool_calls":1}', '{"tool":"agent_send_peer","arguments":{"workspace_id":"a499b33a-6219-59e8-9695-837954137d28","peer_id":"01a2d726-a83e-7125-a864-e9761a324729","message":"[[ask {\"command\":\"make \\\"`é`, without a sandbox, with {}\\\"\\n# ✓\",\"cwd\":\"sub/`é`\"}]]","workflow_id":"tax","files":[],"images":[]},"workspace":"/tmp/longarm-b3xuP2/project","peer_id":"01a2d726-a83e-7125-a864-e9761a324729"}');
INSERT INTO public.tasks OVERRIDING SYSTEM VALUE VALUES ('01a2d726-a90a-742b-b924-f764b0deaa7c', 3, '01a2d726-a6f9-753c-bce6-5137d9e96158', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '01a2d726-a740-72c1-8f62-6b994ff03afe', 'a499b33a-6219-59e8-9695-837954137d28', '01a2d726-a83e-7125-a864-e9761a324729', '01a2d726-a835-75a3-8996-c145620dec88', 'agent_send_peer', NULL, '5c698140-3a39-0591-72f7-c8d6511635e9', '01a2d726-a800-7565-bf81-4dccb898f0a4', 'completed', false, true, 3, 7, '01a2d726-a916-76bf-883f-3c61492d8eac', '2027-01-02 16:06:04.810751+00', '2027-01-02 17:06:04.810458+00', '2027-01-02 16:06:04.930083+00', '2027-01-02 16:06:04.930083+00', NULL, NULL, '{"sandboxed":false,"activity":["Run: make \"`é`, without a sandbox, with {}\"\n# ✓"],"tool_calls":1}', '{"tool":"agent_send_peer","arguments":{"workspace_id":"a499b33a-6219-59e8-9695-837954137d28","peer_id":"01a2d726-a83e-7125-a864-e9761a324729","message":"[[ask make \"`é`, without a sandbox, with {}\"\n# ✓]]","workflow_id":"tax","files":[],"images":[]},"workspace":"/tmp/longarm-b3xuP2/project","peer_id":"01a2d726-a83e-7125-a864-e9761a324729"}');
INSERT INTO public.tasks OVERRIDING SYSTEM VALUE VALUES ('01a2d726-ab8c-7100-8bfc-0935165d89a3', 8, '01a2d726-a6f9-753c-bce6-5137d9e96158', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '01a2d726-a740-72c1-8f62-6b994ff03afe', 'a499b33a-6219-59e8-9695-837954137d28', NULL, NULL, 'git_publish', NULL, '0fbd7148-9fb5-0252-07ca-bb1261005954', '01a2d726-a800-7565-bf81-4dccb898f0a4', 'completed', false, true, 3, 0, '01a2d726-aba8-709a-b780-911f60122617', '2027-01-02 16:06:05.452634+00', '2027-01-02 17:06:05.452361+00', '2027-01-02 16:06:05.578147+00', '2027-01-02 16:06:05.578147+00', NULL, NULL, '{"pushed":true,"remote":"origin","branch":"fix/`é`\"to\"","commit":"b77d93af5a47251b70bce361b96d0b41392b9578","committed":true,"files_committed":4}', '{"tool":"git_publish","arguments":{"workspace_id":"a499b33a-6219-59e8-9695-837954137d28","message":"Work","branch":null,"paths":[],"push":true},"workspace":"/tmp/longarm-b3xuP2/project"}');
INSERT INTO public.tasks OVERRIDING SYSTEM VALUE VALUES ('01a2d726-ab1e-7349-a8b2-f2bd8934ebd3', 7, '01a2d726-a6f9-753c-bce6-5137d9e96158', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '01a2d726-a740-72c1-8f62-6b994ff03afe', NULL, NULL, NULL, 'mcp_call_tool', NULL, '7d898ee1-3250-7808-58ed-d0cbf459d6c0', '01a2d726-a800-7565-bf81-4dccb898f0a4', 'completed', false, true, 3, 13, '01a2d726-ab27-714b-85e9-b50e8e17f029', '2027-01-02 16:06:05.34311+00', '2027-01-02 17:06:05.342887+00', '2027-01-02 16:06:05.444315+00', '2027-01-02 16:06:05.444315+00', NULL, NULL, '{"image_content":[{"mime_type":"image/png","data":"iVBORw0KGgoAAAANSUhEUg=="}]}', '{"tool":"mcp_call_tool","arguments":{"server":"local","tool":"say \"`é`\" of the MCP server \\","arguments":{"n":0}}}');
INSERT INTO public.tasks OVERRIDING SYSTEM VALUE VALUES ('01a2d726-aa01-729c-b9e9-4a381d5451bc', 5, '01a2d726-a6f9-753c-bce6-5137d9e96158', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '01a2d726-a740-72c1-8f62-6b994ff03afe', 'a499b33a-6219-59e8-9695-837954137d28', NULL, NULL, 'shell_run', NULL, '5b457d4d-f647-0300-47a1-dcbac7710530', '01a2d726-a800-7565-bf81-4dccb898f0a4', 'completed', false, true, 3, 35, '01a2d726-aa04-77ad-a646-aa53f701c8cd', '2027-01-02 16:06:05.058256+00', '2027-01-02 17:06:05.058032+00', '2027-01-02 16:06:05.3294+00', '2027-01-02 16:06:05.3294+00', NULL, NULL, '{"sandboxed":false,"exit_code":0}', '{"tool":"shell_run","arguments":{"workspace_id":"a499b33a-6219-59e8-9695-837954137d28","command":"head -n 1 >>typed # \" into the command `é`","timeout_seconds":null,"interactive":true,"unsandboxed":null},"workspace":"/tmp/longarm-b3xuP2/project"}');
INSERT INTO public.tasks OVERRIDING SYSTEM VALUE VALUES ('01a2d726-aaae-74c7-a212-a8f27d74baa7', 6, '01a2d726-a6f9-753c-bce6-5137d9e96158', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '01a2d726-a740-72c1-8f62-6b994ff03afe', 'a499b33a-6219-59e8-9695-837954137d28', NULL, NULL, 'task_input', NULL, '7478f8c5-4b70-4189-9889-65bfca604c12', '01a2d726-a800-7565-bf81-4dccb898f0a4', 'completed', false, true, 3, 35, '01a2d726-aab3-7097-8fb9-84bb1d54f56e', '2027-01-02 16:06:05.230907+00', '2027-01-02 17:06:05.230628+00', '2027-01-02 16:06:05.3294+00', '2027-01-02 16:06:05.3294+00', NULL, NULL, '{"command_task_id":"01a2d726-aa01-729c-b9e9-4a381d5451bc"}', '{"tool":"task_input","arguments":{"task_id":"01a2d726-aa01-729c-b9e9-4a381d5451bc","text":"\"y\" into the command `✓` \\ é\t!"},"workspace":"/tmp/longarm-b3xuP2/project"}');
INSERT INTO public.tasks OVERRIDING SYSTEM VALUE VALUES ('01a2d726-ac32-7639-9360-065b897c4d01', 11, '01a2d726-a6f9-753c-bce6-5137d9e96158', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '01a2d726-a740-72c1-8f62-6b994ff03afe', 'a499b33a-6219-59e8-9695-837954137d28', NULL, NULL, 'file_write', '\x66696c655f7772697465', 'b8b4c860-1e1b-2ac7-b179-0b13ed9d90a8', '01a2d726-a800-7565-bf81-4dccb898f0a4', 'completed', false, true, 1, 0, NULL, '2027-01-02 16:06:05.619019+00', '2027-01-02 17:06:05.618799+00', '2027-01-02 16:06:05.622108+00', '2027-01-02 16:06:05.622108+00', NULL, NULL, '{"bytes":8,"created":true}', '{"tool":"file_write","arguments":{"workspace_id":"a499b33a-6219-59e8-9695-837954137d28","path":"é.txt","content":"one ✓\n"},"workspace":"/tmp/longarm-b3xuP2/project"}');
INSERT INTO public.tasks OVERRIDING SYSTEM VALUE VALUES ('01a2d726-ac14-7453-9550-363e2847b182', 9, '01a2d726-a6f9-753c-bce6-5137d9e96158', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '01a2d726-a740-72c1-8f62-6b994ff03afe', 'a499b33a-6219-59e8-9695-837954137d28', '01a2d726-a83e-7125-a864-e9761a324729', '01a2d726-a835-75a3-8996-c145620dec88', 'agent_send_peer', '\x6167656e745f73656e645f70656572', '2d01954f-cd8d-092d-fbb4-375d6eea42e4', '01a2d726-a800-7565-bf81-4dccb898f0a4', 'completed', false, true, 1, 19, NULL, '2027-01-02 16:06:05.588572+00', '2027-01-02 17:06:05.588325+00', '2027-01-02 16:06:05.59491+00', '2027-01-02 16:06:05.59491+00', NULL, NULL, '{"sandboxed":false}', '{"tool":"agent_send_peer","arguments":{"workspace_id":"a499b33a-6219-59e8-9695-837954137d28","peer_id":"01a2d726-a83e-7125-a864-e9761a324729","message":"Remember the café\u0000","workflow_id":"tax","files":[],"images":["photo.png"]},"workspace":"/tmp/longarm-b3xuP2/project","peer_id":"01a2d726-a83e-7125-a864-e9761a324729"}');
INSERT INTO public.tasks OVERRIDING SYSTEM VALUE VALUES ('01a2d726-ac20-72ef-8a70-d1ad40c1eff3', 10, '01a2d726-a6f9-753c-bce6-5137d9e96158', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '01a2d726-a740-72c1-8f62-6b994ff03afe', 'a499b33a-6219-59e8-9695-837954137d28', '01a2d726-ac1f-7409-ac35-376f3abc9a51', '01a2d726-ac1f-7409-ac35-376e01a124c0', 'agent_send', '\x6167656e745f73656e64', '54a54378-1df7-0c50-7b20-96d414d056af', '01a2d726-a800-7565-bf81-4dccb898f0a4', 'failed', false, true, 1, 4, NULL, '2027-01-02 16:06:05.600637+00', '2027-01-02 17:06:05.600683+00', '2027-01-02 16:06:05.61159+00', '2027-01-02 16:06:05.61159+00', NULL, '{"code":"agent_failed","message":"The agent scripted failed in its turn: out of luck"}', '{"sandboxed":false}', '{"tool":"agent_send","arguments":{"workspace_id":"a499b33a-6219-59e8-9695-837954137d28","message":"[[say half]][[fail out of luck]]","agent":"scripted","model":null,"read_only":true,"workflow_id":null},"workspace":"/tmp/longarm-b3xuP2/project","peer_id":"01a2d726-ac1f-7409-ac35-376f3abc9a51"}');
INSERT INTO public.tasks OVERRIDING SYSTEM VALUE VALUES ('01a2d726-ac3a-707b-b6bb-fd8d53c7353c', 12, '01a2d726-a6f9-753c-bce6-5137d9e96158', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '01a2d726-a740-72c1-8f62-6b994ff03afe', 'a499b33a-6219-59e8-9695-837954137d28', NULL, NULL, 'file_edit', '\x66696c655f65646974', 'd3fd5f78-a1ba-acd8-6a9a-88af9ccf4b96', '01a2d726-a800-7565-bf81-4dccb898f0a4', 'completed', false, true, 1, 0, NULL, '2027-01-02 16:06:05.626493+00', '2027-01-02 17:06:05.62634+00', '2027-01-02 16:06:05.629348+00', '2027-01-02 16:06:05.629348+00', NULL, NULL, '{"bytes":8,"created":false,"line":1}', '{"tool":"file_edit","arguments":{"workspace_id":"a499b33a-6219-59e8-9695-837954137d28","path":"é.txt","old_text":"one","new_text":"two"},"workspace":"/tmp/longarm-b3xuP2/project"}');
INSERT INTO public.tasks OVERRIDING SYSTEM VALUE VALUES ('01a2d726-ac41-702f-bc6e-878ff27411b2', 13, '01a2d726-a6f9-753c-bce6-5137d9e96158', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '01a2d726-a740-72c1-8f62-6b994ff03afe', 'a499b33a-6219-59e8-9695-837954137d28', NULL, NULL, 'shell_run', '\x7368656c6c5f72756e', 'c6a8ce17-1ae0-f99a-6169-423ff4bbf48d', '01a2d726-a800-7565-bf81-4dccb898f0a4', 'completed', false, true, 1, 0, NULL, '2027-01-02 16:06:05.633725+00', '2027-01-02 17:06:05.633576+00', '2027-01-02 16:06:05.641395+00', '2027-01-02 16:06:05.641395+00', NULL, NULL, '{"sandboxed":false,"exit_code":0}', '{"tool":"shell_run","arguments":{"workspace_id":"a499b33a-6219-59e8-9695-837954137d28","command":"echo \"`echo é`, without a sandbox\" >>ran\n: ''it''''s ✓ \\n''","timeout_seconds":60.0,"interactive":null,"unsandboxed":null},"workspace":"/tmp/longarm-b3xuP2/project"}');
INSERT INTO public.tasks OVERRIDING SYSTEM VALUE VALUES ('01a2d726-ad15-7193-aaa7-40df7198ea02', 17, '01a2d726-a6f9-753c-bce6-5137d9e96158', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '01a2d726-a740-72c1-8f62-6b994ff03afe', NULL, NULL, NULL, 'mcp_call_tool', NULL, '445fbec7-cfa1-2e85-b52b-7f57e36353be', '01a2d726-a800-7565-bf81-4dccb898f0a4', 'queued', false, false, 0, 0, NULL, '2027-01-02 16:06:05.84606+00', '2027-01-02 17:06:05.845801+00', '2027-01-02 16:06:05.84606+00', NULL, NULL, NULL, NULL, '{"tool":"mcp_call_tool","arguments":{"server":"local","tool":"say \"`é`\" of the MCP server \\","arguments":null}}');
INSERT INTO public.tasks OVERRIDING SYSTEM VALUE VALUES ('01a2d726-ac4d-7359-9078-68a2d20de10a', 14, '01a2d726-a6f9-753c-bce6-5137d9e96158', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '01a2d726-a740-72c1-8f62-6b994ff03afe', 'a499b33a-6219-59e8-9695-837954137d28', NULL, NULL, 'git_publish', '\x6769745f7075626c697368', 'dd74f2fe-e670-c7d5-4916-192eaa7190ad', '01a2d726-a800-7565-bf81-4dccb898f0a4', 'completed', false, true, 2, 0, NULL, '2027-01-02 16:06:05.645798+00', '2027-01-02 17:06:05.645649+00', '2027-01-02 16:06:05.702133+00', '2027-01-02 16:06:05.702133+00', NULL, NULL, '{"branch":"fix/`é`\"to\"","commit":"64306ee3344970e039f6471257286673b3f1eb13","committed":true,"files_committed":1}', '{"tool":"git_publish","arguments":{"workspace_id":"a499b33a-6219-59e8-9695-837954137d28","message":"Add é","branch":null,"paths":["é.txt"],"push":false},"workspace":"/tmp/longarm-b3xuP2/project"}');
INSERT INTO public.tasks OVERRIDING SYSTEM VALUE VALUES ('01a2d726-ac96-73cf-87af-e37bd463af14', 15, '01a2d726-a6f9-753c-bce6-5137d9e96158', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '01a2d726-a740-72c1-8f62-6b994ff03afe', NULL, NULL, NULL, 'mcp_call_tool', '\x6d63705f63616c6c5f746f6f6c', 'ebe6c038-1a7b-7271-9074-e69c066c1be9', '01a2d726-a800-7565-bf81-4dccb898f0a4', 'completed', false, true, 1, 13, NULL, '2027-01-02 16:06:05.718437+00', '2027-01-02 17:06:05.718164+00', '2027-01-02 16:06:05.729612+00', '2027-01-02 16:06:05.729612+00', NULL, NULL, '{"image_content":[{"mime_type":"image/png","data":"iVBORw0KGgoAAAANSUhEUg=="}]}', '{"tool":"mcp_call_tool","arguments":{"server":"local","tool":"say \"`é`\" of the MCP server \\","arguments":{"a":["é",null],"z":1.5}}}');
INSERT INTO public.tasks OVERRIDING SYSTEM VALUE VALUES ('01a2d726-acab-7770-8cb4-44d69c400fb2', 16, '01a2d726-a6f9-753c-bce6-5137d9e96158', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '01a2d726-a740-72c1-8f62-6b994ff03afe', 'a499b33a-6219-59e8-9695-837954137d28', NULL, NULL, 'shell_run', NULL, '51033b34-9723-8c93-fe97-a5538e9b214a', '01a2d726-a800-7565-bf81-4dccb898f0a4', 'running', false, false, 1, 0, '01a2d726-acae-73e6-a3aa-b043c5a00a0d', '2027-01-02 16:06:05.740077+00', '2027-01-02 17:06:05.739839+00', '2027-01-02 16:06:05.831277+00', NULL, '{"id":"01a2d726-acae-73e6-a3aa-b043c5a00a0d","summary":"Run without a sandbox: echo unheard >>once; until [ -e ../signals/go ]; do sleep 0.05; done; echo unheard ✓","detail":"Run in /tmp/longarm-b3xuP2/project, without a sandbox:\n\necho unheard >>once; until [ -e ../signals/go ]; do sleep 0.05; done; echo unheard ✓","always":"the command `echo unheard >>once; until [ -e ../signals/go ]; do sleep 0.05; done; echo unheard ✓`, without a sandbox"}', NULL, '{"sandboxed":false}', '{"tool":"shell_run","arguments":{"workspace_id":"a499b33a-6219-59e8-9695-837954137d28","command":"echo unheard >>once; until [ -e ../signals/go ]; do sleep 0.05; done; echo unheard ✓","timeout_seconds":null,"interactive":null,"unsandboxed":null},"workspace":"/tmp/longarm-b3xuP2/project"}');
INSERT INTO public.tasks OVERRIDING SYSTEM VALUE VALUES ('01a2d726-b2cb-7344-a1cb-2a0642dc8363', 18, '01a2d726-a6f9-753c-bce6-5137d9e96158', '01a2d726-a7dc-72d6-b6f3-ef942cd4a613', '01a2d726-a740-72c1-8f62-6b994ff03afe', 'a499b33a-6219-59e8-9695-837954137d28', '01a2d726-a83e-7125-a864-e9761a324729', '01a2d726-a835-75a3-8996-c145620dec88', 'agent_send_peer', NULL, '67f63f3c-8b5e-7f18-1bd2-1ccf6690b1fd', NULL, 'queued', false, false, 0, 0, NULL, '2027-01-02 16:06:07.32036+00', '2027-01-02 17:06:07.319305+00', '2027-01-02 16:06:07.32036+00', NULL, NULL, NULL, NULL, '{"tool":"agent_send_peer","arguments":{"workspace_id":"a499b33a-6219-59e8-9695-837954137d28","peer_id":"01a2d726-a83e-7125-a864-e9761a324729","message":"[[append once queued]][[say queued ✓]]","workflow_id":"tax","files":[],"images":[]},"workspace":"/tmp/longarm-b3xuP2/project","peer_id":"01a2d726-a83e-7125-a864-e9761a324729"}');
INSERT INTO public.workspaces VALUES ('a499b33a-6219-59e8-9695-837954137d28', '01a2d726-a6f9-753c-bce6-5137d9e96158', '01a2d726-a740-72c1-8f62-6b994ff03afe', '/tmp/longarm-b3xuP2/project', '/tmp/longarm-b3xuP2/project', NULL, false);
INSERT INTO public.workspaces VALUES ('99dcc585-d5ef-5d5e-b953-cf3aedba32c4', '01a2d726-a6f9-753c-bce6-5137d9e96158', '01a2d726-a740-72c1-8f62-6b994ff03afe', '/tmp/longarm-b3xuP2/project/archive', '/tmp/longarm-b3xuP2/project/archive', NULL, false);
SELECT pg_catalog.setval('public.tasks_number_seq', 18, true);
ALTER TABLE ONLY public._sqlx_migrations
    ADD CONSTRAINT _sqlx_migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY public.accounts
    ADD CONSTRAINT accounts_name_key_key UNIQUE (name_key);
ALTER TABLE ONLY public.accounts
    ADD CONSTRAINT accounts_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.ai_sessions
    ADD CONSTRAINT ai_sessions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.app_grants
    ADD CONSTRAINT app_grants_exchange_hash_key UNIQUE (exchange_hash);
ALTER TABLE ONLY public.app_grants
    ADD CONSTRAINT app_grants_pkey PRIMARY KEY (grant_id);
ALTER TABLE ONLY public.approval_answers
    ADD CONSTRAINT approval_answers_pkey PRIMARY KEY (task_id, approval_id);
ALTER TABLE ONLY public.attempts
    ADD CONSTRAINT attempts_pkey PRIMARY KEY (key_hash);
ALTER TABLE ONLY public.audit_hours
    ADD CONSTRAINT audit_hours_pkey PRIMARY KEY (account_id, hour);
ALTER TABLE ONLY public.audit
    ADD CONSTRAINT audit_pkey PRIMARY KEY (account_id, id);
ALTER TABLE ONLY public.authorization_codes
    ADD CONSTRAINT authorization_codes_pkey PRIMARY KEY (code_hash);
ALTER TABLE ONLY public.browser_sessions
    ADD CONSTRAINT browser_sessions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.browser_sessions
    ADD CONSTRAINT browser_sessions_token_hash_key UNIQUE (token_hash);
ALTER TABLE ONLY public.channels
    ADD CONSTRAINT channels_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.devices
    ADD CONSTRAINT devices_credential_hash_key UNIQUE (credential_hash);
ALTER TABLE ONLY public.devices
    ADD CONSTRAINT devices_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.grants
    ADD CONSTRAINT grants_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.grants
    ADD CONSTRAINT grants_token_hash_key UNIQUE (token_hash);
ALTER TABLE ONLY public.joined_sessions
    ADD CONSTRAINT joined_sessions_pkey PRIMARY KEY (ai_session_id, conversation_id);
ALTER TABLE ONLY public.known_browsers
    ADD CONSTRAINT known_browsers_pkey PRIMARY KEY (token_hash, account_id);
ALTER TABLE ONLY public.oauth_clients
    ADD CONSTRAINT oauth_clients_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.one_use_codes
    ADD CONSTRAINT one_use_codes_pkey PRIMARY KEY (code_hash);
ALTER TABLE ONLY public.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.pairing_offers
    ADD CONSTRAINT pairing_offers_pkey PRIMARY KEY (secret_hash);
ALTER TABLE ONLY public.pairing_offers
    ADD CONSTRAINT pairing_offers_short_code_hash_key UNIQUE (short_code_hash);
ALTER TABLE ONLY public.peers
    ADD CONSTRAINT peers_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.provider_identities
    ADD CONSTRAINT provider_identities_account_id_issuer_key UNIQUE (account_id, issuer);
ALTER TABLE ONLY public.provider_identities
    ADD CONSTRAINT provider_identities_pkey PRIMARY KEY (issuer, subject);
ALTER TABLE ONLY public.refresh_tokens
    ADD CONSTRAINT refresh_tokens_pkey PRIMARY KEY (token_hash);
ALTER TABLE ONLY public.second_factors
    ADD CONSTRAINT second_factors_pkey PRIMARY KEY (account_id);
ALTER TABLE ONLY public.settings
    ADD CONSTRAINT settings_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.signing_keys
    ADD CONSTRAINT signing_keys_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.task_events
    ADD CONSTRAINT task_events_pkey PRIMARY KEY (task_id, "position", seq);
ALTER TABLE ONLY public.tasks
    ADD CONSTRAINT tasks_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.workspaces
    ADD CONSTRAINT workspaces_pkey PRIMARY KEY (id);
CREATE INDEX ai_sessions_by_account ON public.ai_sessions USING btree (account_id, created_at);
CREATE INDEX audit_failures ON public.audit USING btree (account_id, id) WHERE (error_code IS NOT NULL);
CREATE INDEX browser_sessions_by_account ON public.browser_sessions USING btree (account_id);
CREATE INDEX channels_by_account ON public.channels USING btree (account_id);
CREATE INDEX devices_by_account ON public.devices USING btree (account_id, id);
CREATE INDEX grants_by_account ON public.grants USING btree (account_id);
CREATE INDEX oauth_clients_unused ON public.oauth_clients USING btree (stored_at) WHERE (NOT used);
CREATE UNIQUE INDEX one_current_signing_key ON public.signing_keys USING btree ((true)) WHERE (retired_at IS NULL);
CREATE INDEX outbox_by_channel ON public.outbox USING btree (channel_id, attempts, created_at);
CREATE UNIQUE INDEX outbox_offline ON public.outbox USING btree (channel_id, device_id) WHERE (task_id IS NULL);
CREATE INDEX peers_by_account ON public.peers USING btree (account_id, id);
CREATE INDEX peers_by_session ON public.peers USING btree (ai_session_id);
CREATE INDEX refresh_tokens_by_grant ON public.refresh_tokens USING btree (grant_id);
CREATE INDEX tasks_by_account ON public.tasks USING btree (account_id, id);
CREATE INDEX tasks_by_peer ON public.tasks USING btree (peer_id, id) WHERE (peer_id IS NOT NULL);
CREATE UNIQUE INDEX tasks_by_retry_token ON public.tasks USING btree (account_id, retry_token) WHERE (retry_token IS NOT NULL);
CREATE INDEX tasks_by_session ON public.tasks USING btree (ai_session_id, id) WHERE ((ai_session_id IS NOT NULL) AND (peer_id IS NULL));
CREATE UNIQUE INDEX tasks_unfinished ON public.tasks USING btree (device_id, fingerprint, COALESCE(retry_token, '\x'::bytea)) WHERE (finished_at IS NULL);
CREATE INDEX workspaces_by_device ON public.workspaces USING btree (device_id);
CREATE TRIGGER count_calls AFTER INSERT ON public.audit REFERENCING NEW TABLE AS added FOR EACH STATEMENT EXECUTE FUNCTION public.count_calls();
CREATE TRIGGER end_subscriptions AFTER UPDATE OF revoked_at ON public.grants FOR EACH ROW WHEN ((new.revoked_at IS NOT NULL)) EXECUTE FUNCTION public.end_subscriptions();
CREATE TRIGGER queue_device_event AFTER UPDATE OF link_id ON public.devices FOR EACH ROW WHEN (((old.link_id IS NOT NULL) AND (new.link_id IS NULL) AND (new.removed_at IS NULL))) EXECUTE FUNCTION public.queue_device_event();
CREATE TRIGGER queue_task_event AFTER UPDATE ON public.tasks FOR EACH ROW WHEN (((old.finished_at IS NULL) AND
        CASE
            WHEN (new.finished_at IS NULL) THEN ((new.approval IS NOT NULL) AND (new.approval IS DISTINCT FROM old.approval))
            ELSE (NOT new.watched)
        END)) EXECUTE FUNCTION public.queue_task_event();
ALTER TABLE ONLY public.ai_sessions
    ADD CONSTRAINT ai_sessions_account_id_fkey FOREIGN KEY (account_id) REFERENCES public.accounts(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.app_grants
    ADD CONSTRAINT app_grants_client_id_fkey FOREIGN KEY (client_id) REFERENCES public.oauth_clients(id);
ALTER TABLE ONLY public.app_grants
    ADD CONSTRAINT app_grants_grant_id_fkey FOREIGN KEY (grant_id) REFERENCES public.grants(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.approval_answers
    ADD CONSTRAINT approval_answers_task_id_fkey FOREIGN KEY (task_id) REFERENCES public.tasks(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.audit_hours
    ADD CONSTRAINT audit_hours_account_id_fkey FOREIGN KEY (account_id) REFERENCES public.accounts(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.authorization_codes
    ADD CONSTRAINT authorization_codes_account_id_fkey FOREIGN KEY (account_id) REFERENCES public.accounts(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.authorization_codes
    ADD CONSTRAINT authorization_codes_client_id_fkey FOREIGN KEY (client_id) REFERENCES public.oauth_clients(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.browser_sessions
    ADD CONSTRAINT browser_sessions_account_id_fkey FOREIGN KEY (account_id) REFERENCES public.accounts(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.channels
    ADD CONSTRAINT channels_account_id_fkey FOREIGN KEY (account_id) REFERENCES public.accounts(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.channels
    ADD CONSTRAINT channels_grant_id_fkey FOREIGN KEY (grant_id) REFERENCES public.grants(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.devices
    ADD CONSTRAINT devices_account_id_fkey FOREIGN KEY (account_id) REFERENCES public.accounts(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.grants
    ADD CONSTRAINT grants_account_id_fkey FOREIGN KEY (account_id) REFERENCES public.accounts(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.joined_sessions
    ADD CONSTRAINT joined_sessions_ai_session_id_fkey FOREIGN KEY (ai_session_id) REFERENCES public.ai_sessions(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.known_browsers
    ADD CONSTRAINT known_browsers_account_id_fkey FOREIGN KEY (account_id) REFERENCES public.accounts(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.one_use_codes
    ADD CONSTRAINT one_use_codes_account_id_fkey FOREIGN KEY (account_id) REFERENCES public.accounts(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.pairing_offers
    ADD CONSTRAINT pairing_offers_answered_by_fkey FOREIGN KEY (answered_by) REFERENCES public.accounts(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.peers
    ADD CONSTRAINT peers_account_id_fkey FOREIGN KEY (account_id) REFERENCES public.accounts(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.peers
    ADD CONSTRAINT peers_device_id_fkey FOREIGN KEY (device_id) REFERENCES public.devices(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.provider_identities
    ADD CONSTRAINT provider_identities_account_id_fkey FOREIGN KEY (account_id) REFERENCES public.accounts(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.refresh_tokens
    ADD CONSTRAINT refresh_tokens_grant_id_fkey FOREIGN KEY (grant_id) REFERENCES public.app_grants(grant_id) ON DELETE CASCADE;
ALTER TABLE ONLY public.second_factors
    ADD CONSTRAINT second_factors_account_id_fkey FOREIGN KEY (account_id) REFERENCES public.accounts(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.workspaces
    ADD CONSTRAINT workspaces_account_id_fkey FOREIGN KEY (account_id) REFERENCES public.accounts(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.workspaces
    ADD CONSTRAINT workspaces_device_id_fkey FOREIGN KEY (device_id) REFERENCES public.devices(id) ON DELETE CASCADE;
