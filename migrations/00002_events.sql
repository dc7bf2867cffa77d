-- +goose Up

-- One partition per UTC day, named events_yyyymmdd, is made on demand.
CREATE TABLE events (
    time                   timestamptz NOT NULL,
    received_at            timestamptz NOT NULL,
    position               integer NOT NULL,
    tenant                 text COLLATE "C" NOT NULL,
    id                     text COLLATE "C" NOT NULL,
    actor                  text COLLATE "C" NOT NULL,
    action                 text COLLATE "C" NOT NULL,
    status                 text COLLATE "C" NOT NULL,
    target_type            text COLLATE "C" NOT NULL,
    target_id              text COLLATE "C" NOT NULL,
    session_id             text COLLATE "C" NOT NULL,
    request_id             text COLLATE "C" NOT NULL,
    reason                 text COLLATE "C" NOT NULL,
    error_code             text COLLATE "C" NOT NULL,
    error_preview          text COLLATE "C" NOT NULL,
    ip_fingerprint         text COLLATE "C" NOT NULL,
    user_agent_fingerprint text COLLATE "C" NOT NULL,
    commitment             bytea NOT NULL,
    salt                   bytea NOT NULL,
    identity               bytea,
    -- Text, because jsonb would rewrite the bytes that the commitment covers.
    details                text NOT NULL,
    PRIMARY KEY (tenant, time, received_at, position)
) PARTITION BY RANGE (time);

CREATE UNIQUE INDEX ON events (tenant, time, identity) WHERE identity IS NOT NULL;

-- A field may be larger than a B-tree entry, so these hold its beginning.
CREATE INDEX ON events (left(actor, 200), tenant, time) WHERE actor <> '';
CREATE INDEX ON events (left(target_id, 200), tenant, time) WHERE target_id <> '';
CREATE INDEX ON events (left(session_id, 200), tenant, time) WHERE session_id <> '';

-- The other filters share one index. It is in order of time, so it is cheap to
-- write, and a search for a rare value reads it instead of the rows.
CREATE INDEX ON events (tenant, time,
    hashtext(action), hashtext(status), hashtext(target_type), hashtext(request_id), hashtext(ip_fingerprint));

-- The trail is kept for ever. In events it would keep every partition alive.
CREATE TABLE trail (LIKE events INCLUDING ALL);

-- +goose StatementBegin
CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'audit events are never changed, and only retention deletes them';
END $$;
-- +goose StatementEnd

CREATE TRIGGER never_updated BEFORE UPDATE ON events FOR EACH ROW EXECUTE FUNCTION refuse_change();
CREATE TRIGGER only_purged BEFORE DELETE ON events FOR EACH ROW
    WHEN (current_setting('exhibit.purging', true) IS DISTINCT FROM 'on') EXECUTE FUNCTION refuse_change();
CREATE TRIGGER never_changed BEFORE UPDATE OR DELETE OR TRUNCATE ON trail EXECUTE FUNCTION refuse_change();

-- The days on which a tenant has events, in either store. Retention closes a
-- day, the sealer tombstones it, and only then are its events deleted.
CREATE TABLE tenant_days (
    tenant text COLLATE "C" NOT NULL REFERENCES tenants,
    day    date NOT NULL,
    state  text NOT NULL DEFAULT 'open' CHECK (state IN ('open', 'closed', 'tombstoned', 'purged')),
    PRIMARY KEY (tenant, day)
);

CREATE INDEX ON tenant_days (day);
CREATE INDEX ON tenant_days (tenant) WHERE state IN ('closed', 'tombstoned');
