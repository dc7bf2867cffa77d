-- +goose Up

-- A stream is named with its creation time, so that a new one under an old
-- name starts from its oldest record.
CREATE TABLE stream_shards (
    stream      text COLLATE "C" NOT NULL,
    shard       text COLLATE "C" NOT NULL,
    parents     text[] NOT NULL,
    -- The sequence number up to which every record is dealt with.
    checkpoint  text NOT NULL DEFAULT '',
    finished    boolean NOT NULL DEFAULT false,
    lease_token text,
    lease_until timestamptz,
    PRIMARY KEY (stream, shard)
);

-- The consumers that share a stream.
CREATE TABLE stream_consumers (
    stream      text COLLATE "C" NOT NULL,
    id          text COLLATE "C" NOT NULL,
    alive_until timestamptz NOT NULL,
    PRIMARY KEY (stream, id)
);

-- Which metric points were merged together, so that a replay does the same.
CREATE TABLE stream_parts (
    id       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    shard    text COLLATE "C" NOT NULL,
    first    text COLLATE "C" NOT NULL,
    last     text COLLATE "C" NOT NULL,
    base     bigint NOT NULL,
    members  bytea NOT NULL,
    -- Null until InfluxDB has accepted the part.
    accepted timestamptz
);

ALTER TABLE stream_parts ALTER members SET STORAGE EXTERNAL;
CREATE INDEX ON stream_parts (shard, last);
CREATE INDEX ON stream_parts (accepted);

-- How many points have been given a number.
CREATE TABLE stream_points (
    singleton boolean PRIMARY KEY DEFAULT true CHECK (singleton),
    numbered  bigint NOT NULL
);

INSERT INTO stream_points (numbered) VALUES (0);

-- How many of a day's segments have been counted into an InfluxDB bucket.
CREATE TABLE rollups (
    destination text COLLATE "C" NOT NULL,
    tenant      text COLLATE "C" NOT NULL,
    day         date NOT NULL,
    segments    bigint NOT NULL,
    PRIMARY KEY (destination, tenant, day)
);
