-- The code and verifier that gave an app its grant. A second use of them revokes it.
ALTER TABLE app_grants ADD exchange_hash bytea UNIQUE;
