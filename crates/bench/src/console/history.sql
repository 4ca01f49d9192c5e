-- A long history for one account, made of copies of one real turn. One task in ten belongs to that turn's peer,
-- and one call in thirty failed.
CREATE FUNCTION pg_temp.id_at(at timestamptz) RETURNS uuid LANGUAGE sql AS $$
    SELECT (lpad(to_hex((extract(epoch FROM at) * 1000)::bigint), 12, '0') || substr(gen_random_uuid()::text, 15))::uuid
$$;

WITH copies AS (
    INSERT INTO tasks (id, account_id, grant_id, device_id, workspace_id, peer_id, tool, fingerprint, status, output_length,
                       created_at, expires_at, finished_at, details, operation)
    SELECT pg_temp.id_at(at), account_id, grant_id, device_id, workspace_id, CASE WHEN n % 10 = 0 THEN peer_id END, tool,
           fingerprint, status, output_length, at, at, at + interval '20 seconds', details, operation
    FROM tasks, generate_series(:tasks, 1, -1) n, LATERAL (SELECT now() - interval '28 days' * n / :tasks AS at) moment
    WHERE id = ':turn'
    RETURNING id
)
INSERT INTO task_events SELECT copies.id, position, seq, output, notes FROM copies, task_events WHERE task_id = ':turn';

INSERT INTO audit (id, account_id, grant_id, device_id, task_id, at, micros, tool, error_code, task_status)
SELECT pg_temp.id_at(at), account_id, grant_id, device_id, id, at, 4000,
       (ARRAY['task_status', 'file_read', 'shell_run', 'agent_send_peer'])[n % 4 + 1],
       CASE WHEN n % 30 = 0 THEN 'not_found' END, 'completed'
FROM tasks, generate_series(:records, 1, -1) n, LATERAL (SELECT now() - interval '170 days' * n / :records AS at) moment
WHERE id = ':turn';
