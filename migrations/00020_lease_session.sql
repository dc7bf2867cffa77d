-- +goose Up

-- The server process of the session that last renewed the lease. Once it has ended, the dispatcher need not wait for the whole lease.
ALTER TABLE exports ADD lease_session integer;
