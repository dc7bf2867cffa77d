-- +goose Up

-- What recognises this installation's secrets and event store. It holds no secret.
CREATE TABLE installation (
    singleton     boolean PRIMARY KEY DEFAULT true CHECK (singleton),
    event_store   text NOT NULL,
    -- Each is NULL until a process that holds the secret has started.
    ledger_key    bytea,
    package_keys  bytea[],
    keyring_check bytea,
    intake_check  bytea,
    created_at    timestamptz NOT NULL DEFAULT clock_timestamp()
);

CREATE TABLE tenants (
    name           text COLLATE "C" PRIMARY KEY,
    retention_days integer NOT NULL DEFAULT 180 CHECK (retention_days >= 0),
    allow_details  boolean NOT NULL DEFAULT false,
    shards         integer NOT NULL DEFAULT 4 CHECK (shards > 0),
    rate_limit     integer NOT NULL DEFAULT 0 CHECK (rate_limit >= 0),
    created_at     timestamptz NOT NULL DEFAULT clock_timestamp()
);

INSERT INTO tenants (name) VALUES ('default');
INSERT INTO tenants (name, retention_days, allow_details) VALUES ('_system', 0, true);

CREATE TABLE tokens (
    id         text COLLATE "C" PRIMARY KEY,
    hash       bytea NOT NULL UNIQUE,
    name       text NOT NULL,
    role       text NOT NULL CHECK (role IN ('writer', 'reader', 'admin', 'operator')),
    tenant     text COLLATE "C" REFERENCES tenants,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    expires_at timestamptz,
    revoked_at timestamptz,
    CHECK ((role = 'operator') = (tenant IS NULL))
);
