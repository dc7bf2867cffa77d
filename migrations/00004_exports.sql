-- +goose Up

-- These tables are only ever locked. LOCK TABLE, unlike an advisory lock, waits
-- before a serializable transaction takes its snapshot.
CREATE TABLE retention_lock ();
CREATE TABLE quota_lock ();

CREATE TABLE exports (
    id              text COLLATE "C" PRIMARY KEY,
    tenant          text COLLATE "C" NOT NULL REFERENCES tenants,
    status          text NOT NULL
        CHECK (status IN ('queued', 'processing', 'ready', 'expired', 'failed', 'cancelled')),
    range_from      timestamptz NOT NULL,
    range_to        timestamptz NOT NULL CHECK (range_from < range_to),
    tz              text NOT NULL,
    filter          jsonb NOT NULL,
    reason          text NOT NULL,
    options         jsonb NOT NULL,
    requested_by    text NOT NULL,
    requester_id    text NOT NULL,
    requested_at    timestamptz NOT NULL,
    -- The request, or its latest retry.
    queued_at       timestamptz NOT NULL,
    idempotency_key bytea,
    request_hash    bytea NOT NULL,
    lease_token     text,
    lease_until     timestamptz,
    started_at      timestamptz,
    finished_at     timestamptz,
    expires_at      timestamptz,
    result          jsonb,
    object_key      text NOT NULL DEFAULT '',
    object_version  text NOT NULL DEFAULT '',
    UNIQUE (tenant, requester_id, idempotency_key),
    CHECK (status <> 'processing' OR (lease_token IS NOT NULL AND lease_until IS NOT NULL)),
    CHECK ((status IN ('ready', 'expired')) = (result IS NOT NULL AND expires_at IS NOT NULL))
);

CREATE INDEX ON exports (tenant, id);
CREATE INDEX ON exports (requester_id, queued_at);
CREATE INDEX ON exports (status) WHERE status IN ('queued', 'processing', 'ready');

CREATE TABLE jobs (
    id            text COLLATE "C" PRIMARY KEY,
    export_id     text COLLATE "C" NOT NULL UNIQUE REFERENCES exports ON DELETE CASCADE,
    status        text NOT NULL CHECK (status IN ('queued', 'active', 'succeeded', 'failed', 'cancelled')),
    attempts      integer NOT NULL DEFAULT 0,
    -- Names the outbox event that the job waits for.
    generation    integer NOT NULL DEFAULT 0,
    done          bigint NOT NULL DEFAULT 0,
    total         bigint NOT NULL DEFAULT 0,
    error_code    text NOT NULL DEFAULT '',
    error_message text NOT NULL DEFAULT ''
);

-- +goose StatementBegin
CREATE FUNCTION check_export_and_job() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    export text := to_jsonb(NEW) ->> TG_ARGV[0];
BEGIN
    IF EXISTS (
        SELECT FROM exports e LEFT JOIN jobs j ON j.export_id = e.id
        WHERE e.id = export AND j.status IS DISTINCT FROM CASE e.status
            WHEN 'processing' THEN 'active'
            WHEN 'ready' THEN 'succeeded'
            WHEN 'expired' THEN 'succeeded'
            ELSE e.status END
    ) THEN
        RAISE EXCEPTION 'export % and its job are in states that do not go together', export;
    END IF;
    RETURN NULL;
END $$;
-- +goose StatementEnd

CREATE CONSTRAINT TRIGGER legal_pair AFTER INSERT OR UPDATE OF status ON exports
    DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION check_export_and_job('id');
CREATE CONSTRAINT TRIGGER legal_pair AFTER INSERT OR UPDATE OF status ON jobs
    DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION check_export_and_job('export_id');

CREATE TABLE outbox (
    id            text COLLATE "C" PRIMARY KEY,
    job_id        text COLLATE "C" NOT NULL REFERENCES jobs ON DELETE CASCADE,
    generation    integer NOT NULL,
    status        text NOT NULL DEFAULT 'pending' CHECK (status IN ('pending', 'processing', 'delivered', 'dead')),
    -- Also fences a dispatcher whose claim has run out.
    attempts      integer NOT NULL DEFAULT 0,
    -- When a pending event is due, or the claim on a processing one ends.
    due_at        timestamptz NOT NULL,
    failing_since timestamptz,
    last_error    text NOT NULL DEFAULT '',
    created_at    timestamptz NOT NULL DEFAULT clock_timestamp(),
    delivered_at  timestamptz,
    dead_at       timestamptz,
    UNIQUE (job_id, generation)
);

CREATE INDEX ON outbox (status, due_at) WHERE status <> 'delivered';

-- How exports ended. Workers and dispatchers hold no secret with which to write
-- the trail, so the sealer moves these rows onto it.
CREATE TABLE export_outcomes (
    id            bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    export_id     text NOT NULL,
    tenant        text NOT NULL,
    ended_at      timestamptz NOT NULL DEFAULT clock_timestamp(),
    result        jsonb,
    error_code    text NOT NULL DEFAULT '',
    error_message text NOT NULL DEFAULT ''
);

CREATE TABLE downloads (
    id           text COLLATE "C" PRIMARY KEY,
    export_id    text COLLATE "C" NOT NULL REFERENCES exports ON DELETE CASCADE,
    by_name      text NOT NULL,
    by_id        text NOT NULL,
    served_at    timestamptz NOT NULL DEFAULT clock_timestamp(),
    first_byte   bigint NOT NULL,
    confirmed_at timestamptz
);

CREATE INDEX ON downloads (export_id);
