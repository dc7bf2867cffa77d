-- +goose Up

CREATE TABLE holds (
    id          text COLLATE "C" PRIMARY KEY,
    tenant      text COLLATE "C" NOT NULL REFERENCES tenants,
    range_from  timestamptz NOT NULL,
    range_to    timestamptz NOT NULL CHECK (range_from < range_to),
    reason      text NOT NULL,
    placed_by   text NOT NULL,
    placed_at   timestamptz NOT NULL DEFAULT clock_timestamp(),
    released_by text NOT NULL DEFAULT '',
    released_at timestamptz
);

CREATE INDEX ON holds (tenant, id);

-- When maintenance is next due, who runs it now, and what the last pass did.
CREATE TABLE maintenance (
    singleton   boolean PRIMARY KEY DEFAULT true CHECK (singleton),
    due_at      timestamptz NOT NULL,
    lease_token text,
    lease_until timestamptz,
    report      jsonb
);

INSERT INTO maintenance (due_at) VALUES (clock_timestamp());
