//! A private PostgreSQL server under a small supervisor.
