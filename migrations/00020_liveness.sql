-- +goose Up

-- The server process of the session that last renewed the lease. Once it has ended, the dispatcher need not wait for the whole lease.
ALTER TABLE exports ADD lease_session integer;

-- When the work last failed. An export does not wait on the word of a sealer that has since stopped.
ALTER TABLE failing_work ADD noted_at timestamptz NOT NULL DEFAULT clock_timestamp();
