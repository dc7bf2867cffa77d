-- +goose Up

-- A signed erasure. From its commit on its events count as erased, and turns of the API role then delete every copy.
CREATE TABLE erasures (
    id            text COLLATE "C" PRIMARY KEY,
    tenant        text COLLATE "C" NOT NULL REFERENCES tenants,
    at            timestamptz NOT NULL,
    requested_by  text NOT NULL,
    reason        text NOT NULL,
    public_key    bytea NOT NULL,
    rejects       text[] NOT NULL,
    exports       text[] NOT NULL,
    -- It was carried out before, and its events may have come back with a backup.
    again         boolean NOT NULL,
    -- What it has found of packages and sinks.
    reach         jsonb NOT NULL,
    completed_at  timestamptz,
    -- As for a sink.
    due_at        timestamptz NOT NULL DEFAULT clock_timestamp(),
    wait          interval NOT NULL DEFAULT '0',
    lease_token   text,
    failures      integer NOT NULL DEFAULT 0,
    failing_since timestamptz,
    last_error    text NOT NULL DEFAULT '',
    last_error_at timestamptz
);

CREATE INDEX ON erasures (tenant, id);
CREATE INDEX ON erasures (tenant) WHERE completed_at IS NULL;

CREATE TABLE erasure_days (
    tenant     text COLLATE "C" NOT NULL,
    day        date NOT NULL,
    erasure_id text COLLATE "C" NOT NULL REFERENCES erasures,
    events     bigint NOT NULL,
    signature  bytea NOT NULL,
    -- No copy of its events is left.
    done       boolean NOT NULL DEFAULT false,
    PRIMARY KEY (tenant, day, erasure_id)
);

CREATE INDEX ON erasure_days (erasure_id);

-- All that is left of an erased event, beside its leaf.
CREATE TABLE erased_events (
    tenant      text COLLATE "C" NOT NULL,
    time        timestamptz NOT NULL,
    received_at timestamptz NOT NULL,
    position    integer NOT NULL,
    erasure_id  text COLLATE "C" NOT NULL,
    digest      bytea NOT NULL,
    identity    bytea NOT NULL,
    -- It arrived after the backup that this database was restored from, so only its identity matters.
    lost        boolean NOT NULL DEFAULT false,
    PRIMARY KEY (tenant, time, received_at, position, erasure_id)
);
