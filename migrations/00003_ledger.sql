-- +goose Up

-- Leaves that intake has stored and the sealer has yet to take.
CREATE TABLE batches (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    tenant      text COLLATE "C" NOT NULL,
    day         date NOT NULL,
    received_at timestamptz NOT NULL,
    leaves      bytea NOT NULL,
    mac         bytea NOT NULL,
    -- Why the sealer will not take the batch. It is kept as evidence.
    refused     text
);

CREATE INDEX ON batches (tenant, id) WHERE refused IS NULL;

-- A tenant's newest head, and how far the sealer has come.
CREATE TABLE heads (
    tenant        text COLLATE "C" PRIMARY KEY REFERENCES tenants,
    sequence      bigint NOT NULL DEFAULT 0,
    head          jsonb,
    anchored      boolean NOT NULL DEFAULT false,
    -- Every batch that committed before this instant is under the head.
    drained_at    timestamptz,
    -- Someone waits for a head that is drained up to this instant.
    wanted_at     timestamptz,
    halted        text NOT NULL DEFAULT '',
    -- An operator's signed consent to carry on after a restore.
    rollback      jsonb,
    kept_sequence bigint NOT NULL DEFAULT 0,
    kept_at       timestamptz
);

INSERT INTO heads (tenant) SELECT name FROM tenants;

CREATE TABLE ledger_days (
    tenant        text COLLATE "C" NOT NULL,
    day           date NOT NULL,
    segments      bigint NOT NULL,
    count         bigint NOT NULL,
    last_received timestamptz NOT NULL,
    purged_at     timestamptz,
    root          bytea NOT NULL,
    PRIMARY KEY (tenant, day)
);

CREATE TABLE segments (
    tenant         text COLLATE "C" NOT NULL,
    day            date NOT NULL,
    index          bigint NOT NULL,
    sealed_at      timestamptz NOT NULL,
    count          bigint NOT NULL,
    first          timestamptz NOT NULL,
    last           timestamptz NOT NULL,
    first_received timestamptz NOT NULL,
    last_received  timestamptz NOT NULL,
    root           bytea NOT NULL,
    leaves         bytea NOT NULL,
    PRIMARY KEY (tenant, day, index)
);

-- Hashes do not compress, and uncompressed values can be read in slices.
ALTER TABLE batches ALTER leaves SET STORAGE EXTERNAL;
ALTER TABLE segments ALTER leaves SET STORAGE EXTERNAL;

-- How many of a segment's n leaves lie before an instant. Leaves are sorted, and
-- each starts with its time in microseconds, so this reads a few slices only.
-- +goose StatementBegin
CREATE FUNCTION leaves_before(leaves bytea, n bigint, instant timestamptz) RETURNS bigint LANGUAGE plpgsql STABLE STRICT AS $$
DECLARE
    micros bigint := extract(epoch FROM instant) * 1000000;
    size   bigint := length(leaves) / greatest(n, 1);
    low    bigint := 0;
    middle bigint;
BEGIN
    WHILE low < n LOOP
        middle := (low + n) / 2;
        IF ('x' || encode(substring(leaves FROM (middle * size + 1)::int FOR 8), 'hex'))::bit(64)::bigint < micros THEN
            low := middle + 1;
        ELSE
            n := middle;
        END IF;
    END LOOP;
    RETURN low;
END $$;
-- +goose StatementEnd
