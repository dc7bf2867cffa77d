-- +goose Up

-- The order in which a tenant's events were sealed. They are numbered from 0, and a row gives the numbers from
-- first_event up to end_event to consecutive segments of one day. Each segment has a row of its own until its day is cold or purged.
CREATE TABLE feed (
    first_event   bigint NOT NULL,
    end_event     bigint NOT NULL,
    first_segment bigint NOT NULL,
    end_segment   bigint NOT NULL,
    -- Those of the head that sealed the last of them.
    sequence      bigint NOT NULL,
    rollbacks     bigint NOT NULL,
    sealed_at     timestamptz NOT NULL,
    day           date NOT NULL,
    tenant        text COLLATE "C" NOT NULL,
    PRIMARY KEY (tenant, end_event)
);

INSERT INTO feed
SELECT sum(count) OVER sealing - count, sum(count) OVER sealing, index, index + 1, 0, 0, sealed_at, day, tenant
FROM (SELECT tenant, day, index, count, sealed_at, max(sealed_at) OVER (PARTITION BY tenant, day ORDER BY index) AS turn FROM segments) s
WINDOW sealing AS (PARTITION BY tenant ORDER BY turn, day, index);

CREATE INDEX ON feed (tenant, day);

-- What a sink and a schedule share: the delivery role works on each in turns.
CREATE TABLE turns (
    id            text COLLATE "C" NOT NULL,
    tenant        text COLLATE "C" NOT NULL,
    created_by    text NOT NULL,
    created_at    timestamptz NOT NULL DEFAULT clock_timestamp(),
    -- What may be shown of its settings, and the rest under a key of the keyring.
    settings      jsonb NOT NULL,
    encrypted     bytea NOT NULL,
    paused        boolean NOT NULL DEFAULT false,
    -- When the next turn may begin, or the lease of the present one ends.
    due_at        timestamptz NOT NULL DEFAULT clock_timestamp(),
    wait          interval NOT NULL DEFAULT '0',
    lease_token   text,
    failures      integer NOT NULL DEFAULT 0,
    failing_since timestamptz,
    last_error    text NOT NULL DEFAULT '',
    last_error_at timestamptz,
    delivered     bigint NOT NULL DEFAULT 0,
    delivered_at  timestamptz,
    missed        bigint NOT NULL DEFAULT 0
);

CREATE TABLE sinks (
    LIKE turns INCLUDING DEFAULTS,
    topic     text NOT NULL CHECK (topic IN ('events', 'exports')),
    -- Its place in the feed.
    position  bigint NOT NULL,
    rollbacks bigint NOT NULL,
    begun     bigint NOT NULL,
    -- It has sent all that this head covers.
    caught_up bigint NOT NULL DEFAULT -1,
    PRIMARY KEY (id),
    FOREIGN KEY (tenant) REFERENCES tenants
) WITH (fillfactor = 50);

CREATE TABLE schedules (
    LIKE turns INCLUDING DEFAULTS,
    -- The first date of the period that is next, or under way.
    period    date NOT NULL,
    -- That period's export, once it is requested, how many it has had before, and whether this one leaves out covers.
    export_id text COLLATE "C",
    repeats   integer NOT NULL DEFAULT 0,
    alone     boolean NOT NULL DEFAULT false,
    -- The latest export that gave a package, and that package's days.
    last_export_id text NOT NULL DEFAULT '',
    covers    jsonb,
    PRIMARY KEY (id),
    FOREIGN KEY (tenant) REFERENCES tenants
);

DROP TABLE turns;
CREATE INDEX ON sinks (tenant, id);
CREATE INDEX ON schedules (tenant, id);

-- When a process with the delivery role last looked for work.
ALTER TABLE maintenance ADD delivery_seen_at timestamptz;

-- An outbox event is either a task for the queue, with a generation, or a notice of how its export ended, for a sink.
ALTER TABLE outbox ALTER generation DROP NOT NULL,
    ADD sink_id text COLLATE "C" REFERENCES sinks ON DELETE CASCADE,
    ADD outcome jsonb,
    ADD CHECK ((sink_id IS NULL) = (outcome IS NULL) AND (sink_id IS NULL) <> (generation IS NULL));

CREATE INDEX ON outbox (sink_id) WHERE sink_id IS NOT NULL;
