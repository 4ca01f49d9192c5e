-- A long history for one account, made of copies of one real turn. One task in ten belongs to that turn's peer, and the
-- rest to conversations of nine turns. Each has 100 of 65,536 made-up words, and "the". One call in thirty failed.
CREATE FUNCTION pg_temp.id_at(at timestamptz) RETURNS uuid LANGUAGE sql AS $$
    SELECT (lpad(to_hex((extract(epoch FROM at) * 1000)::bigint), 12, '0') || substr(gen_random_uuid()::text, 15))::uuid
$$;

INSERT INTO peers (id, account_id, device_id, kind, runtime, workspace_id, session_given, opened, closed)
SELECT md5(n::text)::uuid, account_id, device_id, kind, runtime, workspace_id, false, true, true
FROM peers, generate_series(0, :tasks / 10) n;

WITH copies AS (
    INSERT INTO tasks (id, account_id, grant_id, device_id, workspace_id, peer_id, tool, fingerprint, status, output_length,
                       created_at, expires_at, finished_at, details, operation, words)
    SELECT pg_temp.id_at(at), account_id, grant_id, device_id, workspace_id, CASE WHEN n % 10 = 0 THEN peer_id ELSE md5((n / 10)::text)::uuid END, tool,
           fingerprint, status, output_length, at, at, at + interval '20 seconds', details, operation,
           array_to_tsvector(ARRAY(SELECT 'w' || to_hex(hashint4(n * 100 + word) & 65535) FROM generate_series(1, 100) word) || '{the}')
    FROM tasks, generate_series(:tasks, 1, -1) n, LATERAL (SELECT now() - interval '28 days' * n / :tasks AS at) moment
    WHERE id = ':turn'
    RETURNING id
)
INSERT INTO task_events SELECT copies.id, position, seq, output, notes FROM copies, task_events WHERE task_id = ':turn';

INSERT INTO conversations SELECT DISTINCT ON (peer_id) peer_id, account_id, id FROM tasks ORDER BY peer_id, id DESC
ON CONFLICT DO NOTHING;

INSERT INTO audit (id, account_id, grant_id, device_id, task_id, at, micros, tool, error_code, task_status)
SELECT pg_temp.id_at(at), account_id, grant_id, device_id, id, at, 4000,
       (ARRAY['task_status', 'file_read', 'shell_run', 'agent_send_peer'])[n % 4 + 1],
       CASE WHEN n % 30 = 0 THEN 'not_found' END, 'completed'
FROM tasks, generate_series(:records, 1, -1) n, LATERAL (SELECT now() - interval '170 days' * n / :records AS at) moment
WHERE id = ':turn';
