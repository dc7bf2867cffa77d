-- +goose Up

-- These tables are used only while events are kept in DynamoDB.

-- The last arrival time given to a batch. It names the batch, so none is given twice.
CREATE TABLE arrivals (
    tenant      text COLLATE "C" PRIMARY KEY REFERENCES tenants,
    received_at timestamptz NOT NULL
);

-- A batch whose items are being written. The transaction that deletes it hands
-- the leaves of the items that it wrote to the sealer.
CREATE TABLE intents (
    tenant      text COLLATE "C" NOT NULL,
    received_at timestamptz NOT NULL,
    days        date[] NOT NULL,
    addresses   bytea NOT NULL,
    leaves      bytea NOT NULL,
    mac         bytea NOT NULL,
    lease_until timestamptz NOT NULL,
    -- Its MAC did not hold. It is kept as evidence, and judged again.
    refused     boolean NOT NULL DEFAULT false,
    PRIMARY KEY (tenant, received_at)
);

ALTER TABLE intents ALTER addresses SET STORAGE EXTERNAL, ALTER leaves SET STORAGE EXTERNAL;

-- The days whose items have an expiry, or have just been purged.
CREATE TABLE item_days (
    tenant      text COLLATE "C" NOT NULL,
    day         date NOT NULL,
    -- Once no sweep is left, no item expires before this. NULL if the day is purged.
    expires     timestamptz,
    sweeps      integer NOT NULL DEFAULT 0,
    sweep_at    timestamptz,
    swept_until timestamptz,
    PRIMARY KEY (tenant, day)
);
