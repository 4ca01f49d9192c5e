CREATE TABLE second_factors (
    account_id uuid PRIMARY KEY REFERENCES accounts ON DELETE CASCADE,
    secret     bytea NOT NULL,
    last_step  bigint NOT NULL -- the time step of the newest code used, since each works once
);

-- Few calls fail, so this costs the others nothing.
CREATE INDEX audit_failures ON audit (account_id, id) WHERE error_code IS NOT NULL;

-- What the activity chart draws, so that it never reads the records themselves.
CREATE TABLE audit_hours (
    account_id uuid NOT NULL REFERENCES accounts ON DELETE CASCADE,
    hour       timestamptz NOT NULL,
    calls      bigint NOT NULL,
    failures   bigint NOT NULL,
    PRIMARY KEY (account_id, hour)
) WITH (fillfactor = 50);

-- Rows are taken in order, so that replicas cannot deadlock.
CREATE FUNCTION count_calls() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO audit_hours AS h
    SELECT * FROM (SELECT account_id, date_trunc('hour', at, 'UTC'), count(*), count(error_code) FROM added GROUP BY 1, 2) counted
    WHERE EXISTS (SELECT FROM accounts WHERE id = account_id)
    ORDER BY 1, 2
    ON CONFLICT (account_id, hour) DO UPDATE SET calls = h.calls + excluded.calls, failures = h.failures + excluded.failures;
    RETURN NULL;
END $$;

CREATE TRIGGER count_calls AFTER INSERT ON audit REFERENCING NEW TABLE AS added
FOR EACH STATEMENT EXECUTE FUNCTION count_calls();
