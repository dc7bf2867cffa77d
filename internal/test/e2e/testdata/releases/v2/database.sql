SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE FUNCTION public.check_export_and_job() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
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
CREATE FUNCTION public.check_tenant_of_row() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM refuse_deleted_tenant(NEW.tenant);
    RETURN NULL;
END $$;
CREATE FUNCTION public.fold_ascii(value text) RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN replace(replace(replace(replace(lower((value COLLATE "C")), 'İ'::text, 'i'::text), 'ı'::text, 'i'::text), 'ſ'::text, 's'::text), 'K'::text, 'k'::text);
CREATE FUNCTION public.leaves_before(leaves bytea, n bigint, instant timestamp with time zone) RETURNS bigint
    LANGUAGE plpgsql STABLE STRICT
    AS $$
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
CREATE FUNCTION public.refuse_change() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    RAISE EXCEPTION 'audit events are never changed, and only retention deletes them';
END $$;
CREATE FUNCTION public.refuse_deleted_tenant(tenant text) RETURNS void
    LANGUAGE plpgsql STRICT
    AS $$
BEGIN
    PERFORM FROM tenants WHERE name = tenant FOR KEY SHARE;
    IF EXISTS (SELECT FROM tenants WHERE name = tenant AND deleted_at IS NOT NULL) THEN
        RAISE EXCEPTION 'tenant % is deleted', tenant USING ERRCODE = 'EX001', DETAIL = tenant;
    END IF;
END $$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.addresses (
    tenant text NOT NULL COLLATE pg_catalog."C",
    fingerprint text NOT NULL COLLATE pg_catalog."C",
    day date NOT NULL,
    field text NOT NULL,
    encrypted bytea NOT NULL,
    CONSTRAINT addresses_field_check CHECK ((field = ANY (ARRAY['ip'::text, 'user_agent'::text])))
);
CREATE TABLE public.arrivals (
    tenant text NOT NULL COLLATE pg_catalog."C",
    received_at timestamp with time zone NOT NULL
);
CREATE TABLE public.attestations (
    export_id text NOT NULL COLLATE pg_catalog."C",
    worker_token text NOT NULL,
    claims integer DEFAULT 0 NOT NULL,
    lease_token text,
    lease_until timestamp with time zone,
    lease_length interval,
    done bigint DEFAULT 0 NOT NULL,
    total bigint DEFAULT 0 NOT NULL,
    answer json
);
CREATE TABLE public.batches (
    id bigint NOT NULL,
    tenant text NOT NULL COLLATE pg_catalog."C",
    day date NOT NULL,
    received_at timestamp with time zone NOT NULL,
    leaves bytea NOT NULL,
    mac bytea NOT NULL,
    refused text
);
ALTER TABLE ONLY public.batches ALTER COLUMN leaves SET STORAGE EXTERNAL;
ALTER TABLE public.batches ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.batches_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.cold_files (
    tenant text NOT NULL COLLATE pg_catalog."C",
    day date NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    state text DEFAULT 'writing'::text NOT NULL,
    doubled boolean DEFAULT true NOT NULL,
    first_segment bigint NOT NULL,
    end_segment bigint NOT NULL,
    events bigint DEFAULT 0 NOT NULL,
    size bigint DEFAULT 0 NOT NULL,
    tail_at bigint DEFAULT 0 NOT NULL,
    tail_hash bytea,
    CONSTRAINT cold_files_state_check CHECK ((state = ANY (ARRAY['writing'::text, 'live'::text, 'dead'::text])))
);
CREATE TABLE public.downloads (
    id text NOT NULL COLLATE pg_catalog."C",
    export_id text NOT NULL COLLATE pg_catalog."C",
    by_name text NOT NULL,
    by_id text NOT NULL,
    served_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    first_byte bigint NOT NULL,
    confirmed_at timestamp with time zone
);
CREATE TABLE public.erased_events (
    tenant text NOT NULL COLLATE pg_catalog."C",
    "time" timestamp with time zone NOT NULL,
    received_at timestamp with time zone NOT NULL,
    "position" integer NOT NULL,
    erasure_id text NOT NULL COLLATE pg_catalog."C",
    digest bytea NOT NULL,
    identity bytea NOT NULL,
    lost boolean DEFAULT false NOT NULL
);
CREATE TABLE public.erasure_days (
    tenant text NOT NULL COLLATE pg_catalog."C",
    day date NOT NULL,
    erasure_id text NOT NULL COLLATE pg_catalog."C",
    events bigint NOT NULL,
    signature bytea NOT NULL,
    done boolean DEFAULT false NOT NULL
);
CREATE TABLE public.erasures (
    id text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL COLLATE pg_catalog."C",
    at timestamp with time zone NOT NULL,
    requested_by text NOT NULL,
    reason text NOT NULL,
    public_key bytea NOT NULL,
    rejects text[] NOT NULL,
    exports text[] NOT NULL,
    again boolean NOT NULL,
    reach jsonb NOT NULL,
    completed_at timestamp with time zone,
    due_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    wait interval DEFAULT '00:00:00'::interval NOT NULL,
    lease_token text,
    failures integer DEFAULT 0 NOT NULL,
    failing_since timestamp with time zone,
    last_error text DEFAULT ''::text NOT NULL,
    last_error_at timestamp with time zone
);
CREATE TABLE public.events (
    "time" timestamp with time zone NOT NULL,
    received_at timestamp with time zone NOT NULL,
    "position" integer NOT NULL,
    tenant text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    actor text NOT NULL COLLATE pg_catalog."C",
    action text NOT NULL COLLATE pg_catalog."C",
    status text NOT NULL COLLATE pg_catalog."C",
    target_type text NOT NULL COLLATE pg_catalog."C",
    target_id text NOT NULL COLLATE pg_catalog."C",
    session_id text NOT NULL COLLATE pg_catalog."C",
    request_id text NOT NULL COLLATE pg_catalog."C",
    reason text NOT NULL COLLATE pg_catalog."C",
    error_code text NOT NULL COLLATE pg_catalog."C",
    error_preview text NOT NULL COLLATE pg_catalog."C",
    ip_fingerprint text NOT NULL COLLATE pg_catalog."C",
    user_agent_fingerprint text NOT NULL COLLATE pg_catalog."C",
    commitment bytea NOT NULL,
    salt bytea NOT NULL,
    identity bytea,
    details text NOT NULL
)
PARTITION BY RANGE ("time");
CREATE TABLE public.events_20260303 (
    "time" timestamp with time zone NOT NULL,
    received_at timestamp with time zone NOT NULL,
    "position" integer NOT NULL,
    tenant text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    actor text NOT NULL COLLATE pg_catalog."C",
    action text NOT NULL COLLATE pg_catalog."C",
    status text NOT NULL COLLATE pg_catalog."C",
    target_type text NOT NULL COLLATE pg_catalog."C",
    target_id text NOT NULL COLLATE pg_catalog."C",
    session_id text NOT NULL COLLATE pg_catalog."C",
    request_id text NOT NULL COLLATE pg_catalog."C",
    reason text NOT NULL COLLATE pg_catalog."C",
    error_code text NOT NULL COLLATE pg_catalog."C",
    error_preview text NOT NULL COLLATE pg_catalog."C",
    ip_fingerprint text NOT NULL COLLATE pg_catalog."C",
    user_agent_fingerprint text NOT NULL COLLATE pg_catalog."C",
    commitment bytea NOT NULL,
    salt bytea NOT NULL,
    identity bytea,
    details text NOT NULL
);
CREATE TABLE public.export_history (
    id bigint NOT NULL,
    export_id text NOT NULL COLLATE pg_catalog."C",
    change text NOT NULL,
    at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    by_name text DEFAULT ''::text NOT NULL,
    by_id text DEFAULT ''::text NOT NULL,
    error_code text DEFAULT ''::text NOT NULL,
    CONSTRAINT export_history_change_check CHECK ((change = ANY (ARRAY['cancelled'::text, 'failed'::text, 'retried'::text])))
);
ALTER TABLE public.export_history ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.export_history_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.export_outcomes (
    id bigint NOT NULL,
    export_id text NOT NULL,
    tenant text NOT NULL,
    ended_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    result jsonb,
    error_code text DEFAULT ''::text NOT NULL,
    error_message text DEFAULT ''::text NOT NULL
);
ALTER TABLE public.export_outcomes ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.export_outcomes_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE SEQUENCE public.seal_requests
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
CREATE TABLE public.exports (
    id text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL COLLATE pg_catalog."C",
    status text NOT NULL,
    range_from timestamp with time zone NOT NULL,
    range_to timestamp with time zone NOT NULL,
    tz text NOT NULL,
    filter jsonb NOT NULL,
    reason text NOT NULL,
    options jsonb NOT NULL,
    requested_by text NOT NULL,
    requester_id text NOT NULL,
    requested_at timestamp with time zone NOT NULL,
    idempotency_key bytea,
    request_hash bytea NOT NULL,
    lease_token text,
    lease_until timestamp with time zone,
    started_at timestamp with time zone,
    finished_at timestamp with time zone,
    expires_at timestamp with time zone,
    result jsonb,
    object_key text DEFAULT ''::text NOT NULL,
    object_version text DEFAULT ''::text NOT NULL,
    seal_request bigint DEFAULT nextval('public.seal_requests'::regclass) NOT NULL,
    lease_length interval DEFAULT '01:00:00'::interval NOT NULL,
    queued_by text NOT NULL,
    package_version integer DEFAULT 1 NOT NULL,
    since jsonb,
    covers jsonb,
    lease_session integer,
    CONSTRAINT exports_check CHECK ((range_from < range_to)),
    CONSTRAINT exports_check1 CHECK (((status <> 'processing'::text) OR ((lease_token IS NOT NULL) AND (lease_until IS NOT NULL)))),
    CONSTRAINT exports_check2 CHECK (((status = ANY (ARRAY['ready'::text, 'expired'::text])) = ((result IS NOT NULL) AND (expires_at IS NOT NULL)))),
    CONSTRAINT exports_status_check CHECK ((status = ANY (ARRAY['queued'::text, 'processing'::text, 'ready'::text, 'expired'::text, 'failed'::text, 'cancelled'::text])))
);
CREATE TABLE public.failing_work (
    kind text NOT NULL,
    message text NOT NULL,
    since timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    noted_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL
);
CREATE TABLE public.feed (
    first_event bigint NOT NULL,
    end_event bigint NOT NULL,
    first_segment bigint NOT NULL,
    end_segment bigint NOT NULL,
    sequence bigint NOT NULL,
    rollbacks bigint NOT NULL,
    sealed_at timestamp with time zone NOT NULL,
    day date NOT NULL,
    tenant text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.heads (
    tenant text NOT NULL COLLATE pg_catalog."C",
    sequence bigint DEFAULT 0 NOT NULL,
    head jsonb,
    anchored boolean DEFAULT false NOT NULL,
    halted text DEFAULT ''::text NOT NULL,
    rollback jsonb,
    kept_sequence bigint DEFAULT 0 NOT NULL,
    kept_at timestamp with time zone,
    requested bigint DEFAULT 0 NOT NULL,
    answered bigint DEFAULT 0 NOT NULL,
    frontier bytea,
    taken_at timestamp with time zone,
    taken_for bigint DEFAULT 0 NOT NULL,
    anchored_sequence bigint DEFAULT 0 NOT NULL,
    unanchored_since timestamp with time zone DEFAULT now() NOT NULL,
    unkept_since timestamp with time zone DEFAULT now() NOT NULL,
    retired boolean DEFAULT false NOT NULL
)
WITH (fillfactor='50');
CREATE TABLE public.holds (
    id text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL COLLATE pg_catalog."C",
    range_from timestamp with time zone NOT NULL,
    range_to timestamp with time zone NOT NULL,
    reason text NOT NULL,
    placed_by text NOT NULL,
    placed_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    released_by text DEFAULT ''::text NOT NULL,
    released_at timestamp with time zone,
    purged jsonb,
    protected boolean DEFAULT false NOT NULL,
    CONSTRAINT holds_check CHECK ((range_from < range_to))
);
CREATE TABLE public.installation (
    singleton boolean DEFAULT true NOT NULL,
    event_store text NOT NULL,
    ledger_key bytea,
    package_keys bytea[],
    keyring_check bytea,
    intake_check bytea,
    created_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    CONSTRAINT installation_singleton_check CHECK (singleton)
);
CREATE TABLE public.intents (
    tenant text NOT NULL COLLATE pg_catalog."C",
    received_at timestamp with time zone NOT NULL,
    days date[] NOT NULL,
    addresses bytea NOT NULL,
    leaves bytea NOT NULL,
    mac bytea NOT NULL,
    lease_until timestamp with time zone NOT NULL,
    refused boolean DEFAULT false NOT NULL
);
ALTER TABLE ONLY public.intents ALTER COLUMN addresses SET STORAGE EXTERNAL;
ALTER TABLE ONLY public.intents ALTER COLUMN leaves SET STORAGE EXTERNAL;
CREATE TABLE public.item_days (
    tenant text NOT NULL COLLATE pg_catalog."C",
    day date NOT NULL,
    expires timestamp with time zone,
    sweeps integer DEFAULT 0 NOT NULL,
    sweep_at timestamp with time zone,
    swept_until timestamp with time zone
);
CREATE TABLE public.jobs (
    id text NOT NULL COLLATE pg_catalog."C",
    export_id text NOT NULL COLLATE pg_catalog."C",
    status text NOT NULL,
    attempts integer DEFAULT 0 NOT NULL,
    generation integer DEFAULT 0 NOT NULL,
    done bigint DEFAULT 0 NOT NULL,
    total bigint DEFAULT 0 NOT NULL,
    error_code text DEFAULT ''::text NOT NULL,
    error_message text DEFAULT ''::text NOT NULL,
    attesting boolean DEFAULT false NOT NULL,
    CONSTRAINT jobs_status_check CHECK ((status = ANY (ARRAY['queued'::text, 'active'::text, 'succeeded'::text, 'failed'::text, 'cancelled'::text])))
);
CREATE TABLE public.ledger_days (
    tenant text NOT NULL COLLATE pg_catalog."C",
    day date NOT NULL,
    segments bigint NOT NULL,
    count bigint NOT NULL,
    last_received timestamp with time zone NOT NULL,
    purged_at timestamp with time zone,
    root bytea NOT NULL,
    frontier bytea
);
CREATE TABLE public.maintenance (
    singleton boolean DEFAULT true NOT NULL,
    due_at timestamp with time zone NOT NULL,
    lease_token text,
    lease_until timestamp with time zone,
    report jsonb,
    lease_length interval DEFAULT '01:00:00'::interval NOT NULL,
    wait interval DEFAULT '00:00:00'::interval NOT NULL,
    delivery_seen_at timestamp with time zone,
    wanted boolean DEFAULT false NOT NULL,
    CONSTRAINT maintenance_singleton_check CHECK (singleton)
);
CREATE TABLE public.mismatches (
    tenant text NOT NULL COLLATE pg_catalog."C",
    range_from timestamp with time zone NOT NULL,
    range_to timestamp with time zone NOT NULL,
    message text NOT NULL,
    found_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL
);
CREATE TABLE public.outbox (
    id text NOT NULL COLLATE pg_catalog."C",
    job_id text NOT NULL COLLATE pg_catalog."C",
    generation integer,
    status text DEFAULT 'pending'::text NOT NULL,
    attempts integer DEFAULT 0 NOT NULL,
    due_at timestamp with time zone NOT NULL,
    failing_since timestamp with time zone,
    last_error text DEFAULT ''::text NOT NULL,
    created_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    delivered_at timestamp with time zone,
    dead_at timestamp with time zone,
    wait interval DEFAULT '00:02:00'::interval NOT NULL,
    sink_id text COLLATE pg_catalog."C",
    outcome jsonb,
    CONSTRAINT outbox_check CHECK ((((sink_id IS NULL) = (outcome IS NULL)) AND ((sink_id IS NULL) <> (generation IS NULL)))),
    CONSTRAINT outbox_status_check CHECK ((status = ANY (ARRAY['pending'::text, 'processing'::text, 'delivered'::text, 'skipped'::text, 'dead'::text])))
);
CREATE TABLE public.quota_lock (
);
CREATE TABLE public.resends (
    batch bytea NOT NULL,
    at timestamp with time zone NOT NULL
);
CREATE TABLE public.retention_lock (
);
CREATE TABLE public.rollups (
    destination text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL COLLATE pg_catalog."C",
    day date NOT NULL,
    segments bigint NOT NULL
);
CREATE TABLE public.schedules (
    id text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL COLLATE pg_catalog."C",
    created_by text NOT NULL,
    created_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    settings jsonb NOT NULL,
    encrypted bytea NOT NULL,
    paused boolean DEFAULT false NOT NULL,
    due_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    wait interval DEFAULT '00:00:00'::interval NOT NULL,
    lease_token text,
    failures integer DEFAULT 0 NOT NULL,
    failing_since timestamp with time zone,
    last_error text DEFAULT ''::text NOT NULL,
    last_error_at timestamp with time zone,
    delivered bigint DEFAULT 0 NOT NULL,
    delivered_at timestamp with time zone,
    missed bigint DEFAULT 0 NOT NULL,
    period date NOT NULL,
    export_id text COLLATE pg_catalog."C",
    repeats integer DEFAULT 0 NOT NULL,
    alone boolean DEFAULT false NOT NULL,
    last_export_id text DEFAULT ''::text NOT NULL,
    covers jsonb
);
CREATE TABLE public.schema_versions (
    id integer NOT NULL,
    version_id bigint NOT NULL,
    is_applied boolean NOT NULL,
    tstamp timestamp without time zone DEFAULT now() NOT NULL
);
ALTER TABLE public.schema_versions ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.schema_versions_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.segments (
    tenant text NOT NULL COLLATE pg_catalog."C",
    day date NOT NULL,
    index bigint NOT NULL,
    sealed_at timestamp with time zone NOT NULL,
    count bigint NOT NULL,
    first timestamp with time zone NOT NULL,
    last timestamp with time zone NOT NULL,
    first_received timestamp with time zone NOT NULL,
    last_received timestamp with time zone NOT NULL,
    root bytea NOT NULL,
    leaves bytea NOT NULL
);
ALTER TABLE ONLY public.segments ALTER COLUMN leaves SET STORAGE EXTERNAL;
CREATE TABLE public.sessions (
    hash bytea NOT NULL,
    link boolean NOT NULL,
    token_id text COLLATE pg_catalog."C",
    caller_id text NOT NULL,
    name text NOT NULL,
    grants jsonb NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    life interval DEFAULT '00:00:00'::interval NOT NULL,
    asked_by text DEFAULT ''::text NOT NULL,
    asked_by_id text DEFAULT ''::text NOT NULL
);
CREATE TABLE public.sinks (
    id text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL COLLATE pg_catalog."C",
    created_by text NOT NULL,
    created_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    settings jsonb NOT NULL,
    encrypted bytea NOT NULL,
    paused boolean DEFAULT false NOT NULL,
    due_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    wait interval DEFAULT '00:00:00'::interval NOT NULL,
    lease_token text,
    failures integer DEFAULT 0 NOT NULL,
    failing_since timestamp with time zone,
    last_error text DEFAULT ''::text NOT NULL,
    last_error_at timestamp with time zone,
    delivered bigint DEFAULT 0 NOT NULL,
    delivered_at timestamp with time zone,
    missed bigint DEFAULT 0 NOT NULL,
    topic text NOT NULL,
    "position" bigint NOT NULL,
    rollbacks bigint NOT NULL,
    begun bigint NOT NULL,
    caught_up bigint DEFAULT '-1'::integer NOT NULL,
    CONSTRAINT sinks_topic_check CHECK ((topic = ANY (ARRAY['events'::text, 'exports'::text])))
)
WITH (fillfactor='50');
CREATE TABLE public.stream_consumers (
    stream text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    alive_until timestamp with time zone NOT NULL
);
CREATE TABLE public.stream_parts (
    id bigint NOT NULL,
    shard text NOT NULL COLLATE pg_catalog."C",
    first text NOT NULL COLLATE pg_catalog."C",
    last text NOT NULL COLLATE pg_catalog."C",
    base bigint NOT NULL,
    members bytea NOT NULL,
    accepted timestamp with time zone
);
ALTER TABLE ONLY public.stream_parts ALTER COLUMN members SET STORAGE EXTERNAL;
ALTER TABLE public.stream_parts ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.stream_parts_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.stream_points (
    singleton boolean DEFAULT true NOT NULL,
    numbered bigint NOT NULL,
    CONSTRAINT stream_points_singleton_check CHECK (singleton)
);
CREATE TABLE public.stream_shards (
    stream text NOT NULL COLLATE pg_catalog."C",
    shard text NOT NULL COLLATE pg_catalog."C",
    parents text[] NOT NULL,
    checkpoint text DEFAULT ''::text NOT NULL,
    finished boolean DEFAULT false NOT NULL,
    lease_token text,
    lease_until timestamp with time zone,
    read_until timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.tenant_days (
    tenant text NOT NULL COLLATE pg_catalog."C",
    day date NOT NULL,
    state text DEFAULT 'open'::text NOT NULL,
    tombstoned_in bigint DEFAULT 0 NOT NULL,
    cold_segments bigint DEFAULT 0 NOT NULL,
    emptied boolean DEFAULT false NOT NULL,
    CONSTRAINT tenant_days_state_check CHECK ((state = ANY (ARRAY['open'::text, 'closed'::text, 'tombstoned'::text, 'purged'::text])))
);
CREATE TABLE public.tenants (
    name text NOT NULL COLLATE pg_catalog."C",
    retention_days integer DEFAULT 180 NOT NULL,
    allow_details boolean DEFAULT false NOT NULL,
    shards integer DEFAULT 4 NOT NULL,
    rate_limit integer DEFAULT 0 NOT NULL,
    created_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    keep_addresses boolean DEFAULT false NOT NULL,
    addresses_since timestamp with time zone,
    record_searches boolean DEFAULT false NOT NULL,
    deleted_at timestamp with time zone,
    purged_at timestamp with time zone,
    CONSTRAINT tenants_check CHECK (((purged_at IS NULL) OR (deleted_at IS NOT NULL))),
    CONSTRAINT tenants_rate_limit_check CHECK ((rate_limit >= 0)),
    CONSTRAINT tenants_retention_days_check CHECK ((retention_days >= 0)),
    CONSTRAINT tenants_shards_check CHECK ((shards > 0))
);
CREATE TABLE public.tokens (
    id text NOT NULL COLLATE pg_catalog."C",
    hash bytea NOT NULL,
    name text NOT NULL,
    role text NOT NULL,
    tenant text COLLATE pg_catalog."C",
    created_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    expires_at timestamp with time zone,
    revoked_at timestamp with time zone,
    CONSTRAINT tokens_check CHECK (((role = 'operator'::text) = (tenant IS NULL))),
    CONSTRAINT tokens_role_check CHECK ((role = ANY (ARRAY['writer'::text, 'reader'::text, 'auditor'::text, 'admin'::text, 'operator'::text])))
);
CREATE TABLE public.trail (
    "time" timestamp with time zone NOT NULL,
    received_at timestamp with time zone NOT NULL,
    "position" integer NOT NULL,
    tenant text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    actor text NOT NULL COLLATE pg_catalog."C",
    action text NOT NULL COLLATE pg_catalog."C",
    status text NOT NULL COLLATE pg_catalog."C",
    target_type text NOT NULL COLLATE pg_catalog."C",
    target_id text NOT NULL COLLATE pg_catalog."C",
    session_id text NOT NULL COLLATE pg_catalog."C",
    request_id text NOT NULL COLLATE pg_catalog."C",
    reason text NOT NULL COLLATE pg_catalog."C",
    error_code text NOT NULL COLLATE pg_catalog."C",
    error_preview text NOT NULL COLLATE pg_catalog."C",
    ip_fingerprint text NOT NULL COLLATE pg_catalog."C",
    user_agent_fingerprint text NOT NULL COLLATE pg_catalog."C",
    commitment bytea NOT NULL,
    salt bytea NOT NULL,
    identity bytea,
    details text NOT NULL
);
CREATE TABLE public.witnessed_days (
    tenant text NOT NULL COLLATE pg_catalog."C",
    day date NOT NULL,
    sequence bigint NOT NULL,
    segments bigint NOT NULL,
    count bigint NOT NULL,
    last_received timestamp with time zone NOT NULL,
    purged_at timestamp with time zone,
    root bytea NOT NULL
);
CREATE TABLE public.witnesses (
    tenant text NOT NULL COLLATE pg_catalog."C",
    sequence bigint NOT NULL,
    as_of timestamp with time zone NOT NULL,
    public_key bytea NOT NULL
);
ALTER TABLE ONLY public.events ATTACH PARTITION public.events_20260303 FOR VALUES FROM ('2026-03-03 00:00:00+00') TO ('2026-03-04 00:00:00+00');
INSERT INTO public.addresses VALUES ('acme', 'k1:90ce8a5c94299b5702a2884a', '2026-03-02', 'ip', '\xbd364df8f4a92c7f29edceffabd7e7d1fe4a0e9e47e7d7680f76d999da798f361dd793ea488a');
INSERT INTO public.addresses VALUES ('acme', 'k1:90ce8a5c94299b5702a2884a', '2026-03-03', 'ip', '\x908cc3b646769bdff506640d4ffa413aa266954387f130802fb8b7100b893a49764cc3cd9612');
INSERT INTO public.addresses VALUES ('acme', 'k1:ae92209d86732079dd34a71d', '2026-03-02', 'user_agent', '\x11838d4b9c1d2e2fcf3b1eedbb22e1eba276b95f2a014a71124978711cbdef50e914d5fd38e3790774d7bd20');
INSERT INTO public.addresses VALUES ('acme', 'k1:ae92209d86732079dd34a71d', '2026-03-03', 'user_agent', '\xc7840d3a19f8c39ca6762ab30a5369aa16497095789ea9d0fc0cc513cba95638efa6b16eddd55ae4c415ce68');
INSERT INTO public.addresses VALUES ('acme', 'k2:94c64fbf292c95b060983a7b', '2026-03-03', 'ip', '\x98da5e4341817749110673286e1c4bef20b02326c2f0c215fe29fc1cbed0326378a27fb33035');
INSERT INTO public.addresses VALUES ('acme', 'k2:9a1aacd63a2565a8abf587f5', '2026-03-03', 'user_agent', '\x53fc92b03e86df071e1af4573571ce21e705414d75e38cc3189b089ad7372457a70d3b61173c3013fe557e8c');
INSERT INTO public.batches OVERRIDING SYSTEM VALUE VALUES (10, '_system', '2027-01-02', '2027-01-02 13:56:59.428876+00', '\x00066416a15b2c0c00066416a15b2c0c0000000072295db8a80c90475ca131e61e98941da8d64b1e6fe5cb2975d49f4737673969', '\x28aa84165921dcfe5d32c6f3353eb84345081fcf66719aeaab88362e8f630302', NULL);
INSERT INTO public.batches OVERRIDING SYSTEM VALUE VALUES (11, '_system', '2027-01-02', '2027-01-02 13:56:59.474254+00', '\x00066416a15bdd4e00066416a15bdd4e000000002bd72ea86160d082a20598c5454edb5a54a2133f01e0e3cececa1d9513b3cc03', '\xe8e062eaf35a7ade5fc83b48f342b250091697c650d6082c7c078d8cc7994305', NULL);
INSERT INTO public.batches OVERRIDING SYSTEM VALUE VALUES (12, '_system', '2027-01-02', '2027-01-02 13:56:59.560183+00', '\x00066416a15d2cf700066416a15d2cf7000000000742e45c63bb4411278ebffd4113903ca81d89ea0ca3bbcd83fd95fcd13e1fdd', '\x1046b547a3a43b719da8484afbf88a1a056543d40f4871b7f041e1b1842b08a5', NULL);
INSERT INTO public.batches OVERRIDING SYSTEM VALUE VALUES (13, '_system', '2027-01-02', '2027-01-02 13:56:59.571341+00', '\x00066416a15d588d00066416a15d588d00000000619198eef8a5732d749e2edadab87fe6489f703d08681557991d5d089ead867d', '\xceef04412cde28503e20c06eab863d661a2fb15aa3c1d298faa1ff5036289fea', NULL);
INSERT INTO public.batches OVERRIDING SYSTEM VALUE VALUES (14, '_system', '2027-01-02', '2027-01-02 13:56:59.701449+00', '\x00066416a15f54c900066416a15f54c900000000541394ba811cc82cacf2fe5ae293ae0cf36541e48e112b3a1b3771ea0d649c66', '\xfc781c21d2a8b9126f1101d3442347c6a888f69bbbab5d1177a91bf3e3889115', NULL);
INSERT INTO public.batches OVERRIDING SYSTEM VALUE VALUES (15, '_system', '2027-01-02', '2027-01-02 13:56:59.709952+00', '\x00066416a15f760000066416a15f760000000000e8f09b06e9b1ef76e9a096c2c1d0c4501ad61f9dbb134d07bb9e535590698755', '\x3784b388fe3d8ec664563273b1eff6a9832d35e47907d370d2a3c6dc34347a7a', NULL);
INSERT INTO public.batches OVERRIDING SYSTEM VALUE VALUES (17, '_system', '2027-01-02', '2027-01-02 13:56:59.73715+00', '\x00066416a15fe03e00066416a15fe03e0000000073db43b4d642b936f07dded521a2838f8503c8c051e014f928a7cd386d135826', '\xda916211f7f0daf8c7531f706ca819c5cdbaff407023836fc0d5be3c73f6ec1f', NULL);
INSERT INTO public.batches OVERRIDING SYSTEM VALUE VALUES (18, '_system', '2027-01-02', '2027-01-02 13:56:59.741674+00', '\x00066416a15ff1ea00066416a15ff1ea00000000ada892ac4ded35ffb8bcb9dd0684ce49ccfe4c3025d7b51d3596729f30827974', '\x4ddf175902a62c9673f8dff62252442624a70c1bca9fa70245299d67d1bc09ed', NULL);
INSERT INTO public.batches OVERRIDING SYSTEM VALUE VALUES (19, '_system', '2027-01-02', '2027-01-02 13:56:59.744409+00', '\x00066416a15ffc9900066416a15ffc9900000000d3bab1079dd6b77fe8798f46e60d955c18a4204048597e1e9f4b8cb13456840f', '\x9d33d107dac73fdb0f6f225cd61e0129a58fabc79d83da93d459c4b32f0ed340', NULL);
INSERT INTO public.batches OVERRIDING SYSTEM VALUE VALUES (20, '_system', '2027-01-02', '2027-01-02 13:56:59.843278+00', '\x00066416a1617ece00066416a1617ece0000000019376bc4f948e03f42c5adf35251992c6e5b837cff5b444e9a99e85046181fed', '\x8a7eee58e9ccfab2159e5d95435203f0750aabb6e09739a8616c7389b1edd824', NULL);
INSERT INTO public.batches OVERRIDING SYSTEM VALUE VALUES (21, '_system', '2027-01-02', '2027-01-02 13:56:59.847851+00', '\x00066416a16190ab00066416a16190ab00000000cf2067ad0b9dd099a21c7531d66e30b3b8e469031178697a634a7765261494ee', '\x2f6b80b18ea00d5195fe4a0657f6e7d470dce8812f46e0ae7af8b36b9b55d753', NULL);
INSERT INTO public.batches OVERRIDING SYSTEM VALUE VALUES (22, '_system', '2027-01-02', '2027-01-02 13:56:59.854953+00', '\x00066416a161ac6900066416a161ac690000000071dd18c95a6f062e8a296c7647494c6c2202eef4d7a20fbb9112094b9959edff', '\xea046e59c3a233489bac8eee12d56e36323059f30ac1843e477200dd2b008e23', NULL);
INSERT INTO public.batches OVERRIDING SYSTEM VALUE VALUES (23, '_system', '2027-01-02', '2027-01-02 13:56:59.854961+00', '\x00066416a161ac7100066416a161ac7100000000ffba8893670d4a9fdac170760da3fe4a58347265986cfc983cb08a99d92cf4de', '\x8b402cef5c134f25ea90409c0a3032527f738a3d9c47a0b0354350230278a564', NULL);
INSERT INTO public.batches OVERRIDING SYSTEM VALUE VALUES (24, '_system', '2027-01-02', '2027-01-02 13:56:59.887957+00', '\x00066416a15c9fac00066416a1622d550000000049df568b709a83ee8511dceff22811fff1d6d290bb9ef7e7f298501e5d5bff43', '\x00280b51221f51dac03a5ea504337058d3da447a6ea0473db624bb54ae2108a3', NULL);
INSERT INTO public.batches OVERRIDING SYSTEM VALUE VALUES (25, '_system', '2027-01-02', '2027-01-02 13:56:59.890536+00', '\x00066416a15eaa2b00066416a162376800000000feb69f28195e8555f88323f0588e2e51bf6ae3add67eed7723f4d6c10b77f468', '\xf92c2597f58b49e6a04b88efc0452d27d0d357718efa6a9976b88d20f5b8fe29', NULL);
INSERT INTO public.batches OVERRIDING SYSTEM VALUE VALUES (26, '_system', '2027-01-02', '2027-01-02 13:56:59.933388+00', '\x00066416a162decc00066416a162decc00000000164e96ad5a97537ce858cdf5e1a10ba81c567978a5aec7a4dc66242d0dc4d918', '\x9a4bfa1a3e96b58ce6fdb8c502576811bf176936b3090397d82dd8c23e921d94', NULL);
INSERT INTO public.batches OVERRIDING SYSTEM VALUE VALUES (27, '_system', '2027-01-02', '2027-01-02 13:56:59.959803+00', '\x00066416a16345fb00066416a16345fb00000000cf15a5f3350aba0b074094bda0a3fb0e6f2cdb2fa4ccc7c3d772d369f6ab3a7f', '\xea4d77bdb220aeb7f6e344a7cb6aeafbac0cf3a747076862eab59a7732982142', NULL);
INSERT INTO public.batches OVERRIDING SYSTEM VALUE VALUES (28, 'acme', '2026-03-03', '2027-01-02 13:57:00.093178+00', '\x00064c136605a70000066416a1654efa00000000a384eb2ef43ce4ead4c1658c8bb03116922156686d4aa540b33931c880d5e69d00064c136614e94000066416a1654efa00000001774c73b9151444f430789bb794d5ed0e80e5bb833e2e848556b3c72eb98100d500064c1366242b8000066416a1654efa00000002f4c968dd8112199b16e561c39dc9249cd050df1da512bb7a0f39260fa6b8d662', '\xef1a7d862aefbf6abaaaf0bc46c2e0356f6b1b8b02c9223822ff50a5d49c3924', NULL);
INSERT INTO public.batches OVERRIDING SYSTEM VALUE VALUES (29, '_system', '2027-01-02', '2027-01-02 13:57:00.117671+00', '\x00066416a165aea700066416a165aea7000000003cab579011b0934a7d9888645e5e4290848d4d4e5b825889963129bf43c18ed6', '\xfc6477384a226126011ad70f8000a577426c1da2ca5f0f82443cd9c8a4222acb', NULL);
INSERT INTO public.batches OVERRIDING SYSTEM VALUE VALUES (30, '_system', '2027-01-02', '2027-01-02 13:57:00.12734+00', '\x00066416a165d46c00066416a165d46c0000000015d66ff42ed9f38c04459ee7e8e2c5b614afdaa22301f2e58b324e6ca683be54', '\x4cb4ff1f04b2e5ecdc7a2cc73843d4693bd3f9484253f062c965dd509e6e671a', NULL);
INSERT INTO public.batches OVERRIDING SYSTEM VALUE VALUES (31, '_system', '2027-01-02', '2027-01-02 13:57:00.131+00', '\x00066416a165e2b800066416a165e2b800000000cc1052a6e25e73bee7626eee0dee84e9e82db0706b0e1e5d8e40632f0485f802', '\xeeee8ecc94f58363c66f625ef2eac5cc9134b181a4a90138c5b94ef3eb009f2e', NULL);
INSERT INTO public.batches OVERRIDING SYSTEM VALUE VALUES (32, '_system', '2027-01-02', '2027-01-02 13:57:00.135769+00', '\x00066416a165f55900066416a165f5590000000017b711de71ea34f4e94543ee2d418c0adc604656cb0cce9b4053df5ca1c28a19', '\xb995985fdb8e9ad43a8295d3145465ccb07869ab4667bdd4ff8fe3d4bf0c3a74', NULL);
INSERT INTO public.batches OVERRIDING SYSTEM VALUE VALUES (33, '_system', '2027-01-02', '2027-01-02 13:57:00.140739+00', '\x00066416a16608c300066416a16608c300000000be67f86d474ee69e89f68e32e74322fc60ad397e357c5fbaa3534e16ec923ac3', '\x33ba293bdd2570d822a6393b0b61ad71b62bcdd2ef86b9a5617f44b507f9f069', NULL);
INSERT INTO public.cold_files VALUES ('acme', '2026-03-02', '0-1-PF4WZRUAGWTTJIF6FY5AQQEUZR.parquet', 'live', false, 0, 1, 3, 6195, 0, '\xf12bc0675b941cb1d40055180d71c699ffa20c9db407decb6d9401257d3840c2');
INSERT INTO public.cold_files VALUES ('acme', '2026-03-03', '0-1-KBWM4EDAFU73VEPD5UVGGEE6UQ.parquet', 'live', false, 0, 1, 3, 6201, 0, '\xf55d32c21008930d4706fcb8a445909a8a1ac5abb1f394362d0b7a6931df6a48');
INSERT INTO public.cold_files VALUES ('acme', '2026-03-06', '0-1-R7ZHXOC2JIKIUGJ5X447OUOES5.parquet', 'live', false, 0, 1, 2, 5183, 0, '\x1164f84b36227f52e6c3a68a2a9cb7a798719c616e55e6ea31f4cda476745c58');
INSERT INTO public.downloads VALUES ('01a2d6b0-7a26-7e76-af34-a74ff6755ebc', '01a2d6b0-79c8-7add-ae77-f810639fbe01', 'admin', '01a2d6b0-777c-7ad5-85b7-6556924a83ab', '2027-01-02 13:56:59.5595+00', 0, NULL);
INSERT INTO public.downloads VALUES ('01a2d6b0-7ab4-774e-bbc8-134047671128', '01a2d6b0-7a2b-7545-8db9-d44a797ad96e', 'admin', '01a2d6b0-777c-7ad5-85b7-6556924a83ab', '2027-01-02 13:56:59.70103+00', 0, NULL);
INSERT INTO public.erased_events VALUES ('acme', '2026-03-06 00:00:00+00', '2027-01-02 13:56:59.113943+00', 0, '01a2d6b0-7932-7957-bfd8-36eb2619b425', '\x42f56fc35469da70250be74e0c215431b9cc6e307f326ea004fafcd6fcbb6962', '\xa42231f7798cf69cd037f3ed95ee5b5a', false);
INSERT INTO public.erased_events VALUES ('acme', '2026-03-06 00:00:00.000001+00', '2027-01-02 13:56:59.113943+00', 1, '01a2d6b0-7932-7957-bfd8-36eb2619b425', '\xb3cccf3c3d5ae68baf8a513fddffb2a51cee48c51d4b200facbb281fc8f3a0d3', '\x77b4fc212be5543be0f437e165267f07', false);
INSERT INTO public.erasure_days VALUES ('acme', '2026-03-06', '01a2d6b0-7932-7957-bfd8-36eb2619b425', 2, '\xa7d234f238d9577b2fd604b8fdccdd4ab9f5313cb53d9669654402a7ea6b32d96ec1e2779752752ef5e593ab248417a531fbbc943597cac5ab4f066121faf208', true);
INSERT INTO public.erasures VALUES ('01a2d6b0-7932-7957-bfd8-36eb2619b425', 'acme', '2027-01-02 13:56:59.346728+00', 'admin', 'Request 114', '\xe31a1288a43b6de44a6ef5f5291a5b4d58a08d45b10c63a656307009133c9744', '{}', '{}', false, '{"sinks": [], "unlocked": null, "packages_locked": null, "packages_deleted": null, "packages_downloaded": null, "packages_of_purged_days": []}', '2027-01-02 13:56:59.428728+00', '2027-01-02 13:56:59.430183+00', '00:00:00', NULL, 0, NULL, '', NULL);
INSERT INTO public.events_20260303 VALUES ('2026-03-03 00:01:00+00', '2027-01-02 13:57:00.093178+00', 0, 'acme', 'acme/10', 'auditor@example.com', 'file.read', 'unknown', '', '', '', '', 'password=[REDACTED]', '', '', 'k2:94c64fbf292c95b060983a7b', 'k2:9a1aacd63a2565a8abf587f5', '\x248bb113c5b4fa8832a3a18f193185b9b6e17fcde841095732bd50cdf2ab3f1c', '\x40e1a08b502a5612c988f0b68b45d3ec', '\xead8b087bf7e856510c93e7d781012d8', '{"size":12345678901234567890}');
INSERT INTO public.events_20260303 VALUES ('2026-03-03 00:01:01+00', '2027-01-02 13:57:00.093178+00', 1, 'acme', 'acme/11', 'auditor@example.com', 'file.read', 'unknown', '', '', '', '', 'password=[REDACTED]', '', '', 'k2:94c64fbf292c95b060983a7b', 'k2:9a1aacd63a2565a8abf587f5', '\x315218be2f950b16d8970f026896988ddddeb22d93581b489581671863f981d3', '\x6d12b06f3081e45d991736c7fae9593f', '\xbac9dc71cfb14a78d3a04727960bf544', '{"size":12345678901234567890}');
INSERT INTO public.events_20260303 VALUES ('2026-03-03 00:01:02+00', '2027-01-02 13:57:00.093178+00', 2, 'acme', 'acme/12', 'auditor@example.com', 'file.read', 'unknown', '', '', '', '', 'password=[REDACTED]', '', '', 'k2:94c64fbf292c95b060983a7b', 'k2:9a1aacd63a2565a8abf587f5', '\x046dd7da5a7c8d0add670e7b476064fdf86d02cf5c25cdcb2edcf469dcf7fdf6', '\x327fa775fe928587af8cae74f6034b48', '\xc8cbdd02fc41c8aa179036707d493c1d', '{"size":12345678901234567890}');
INSERT INTO public.exports VALUES ('01a2d6b0-79c8-7add-ae77-f810639fbe01', 'acme', 'ready', '2026-03-02 00:00:00+00', '2026-03-04 00:00:00+00', 'UTC', '{}', 'Access review', '{"format": "csv"}', 'admin', '01a2d6b0-777c-7ad5-85b7-6556924a83ab', '2027-01-02 13:56:59.465918+00', NULL, '\x11644af2df75b01066921a9c86547650', 'iqemhowoognxvq4wq7dow6ib3b', '2027-01-02 13:57:14.506895+00', '2027-01-02 13:56:59.506896+00', '2027-01-02 13:56:59.523797+00', '2126-12-09 13:56:59.523797+00', '{"size": 6270, "sha256": "9be7208554fb164c5016dff9dcbc07759ae9fbc76adda850b2c59cae78cb454a", "cut_off": "2027-01-02T13:56:59.486149Z", "timestamped": true, "record_count": 6, "signer_key_id": "8dce6ff8a54798e636166869e4ed0e19", "manifest_sha256": "a375eeec26feb319abf1ea8cb7dbb987f4e125f994e170f5fc6a7f7367fd3785"}', 'exports/01a2d6b0-79c8-7add-ae77-f810639fbe01/attempts/iqemhowoognxvq4wq7dow6ib3b.zip', '', 4, '00:00:15', '01a2d6b0-777c-7ad5-85b7-6556924a83ab', 1, NULL, '{"last": "2026-03-03", "first": "2026-03-02", "segments": {"2026-03-02": 1, "2026-03-03": 1}}', 6091);
INSERT INTO public.exports VALUES ('01a2d6b0-7a2b-7545-8db9-d44a797ad96e', 'acme', 'ready', '2026-03-02 00:00:00+00', '2026-03-07 00:00:00+00', 'UTC', '{"query": "action:file.read"}', 'Access review', '{"format": "xlsx"}', 'admin', '01a2d6b0-777c-7ad5-85b7-6556924a83ab', '2027-01-02 13:56:59.565332+00', NULL, '\x9b98b7853360eaeff3281f2df9d0cef9', 'ey6mqaaui5oeq4ng72ywjlgavw', '2027-01-02 13:57:14.614922+00', '2027-01-02 13:56:59.614923+00', '2027-01-02 13:56:59.657606+00', '2126-12-09 13:56:59.657606+00', '{"size": 12002, "erased": 2, "sha256": "4d61fe7ed046e1a90c5d5ad085bcd3f18b46425a876f9365b3053984838f9d0a", "cut_off": "2027-01-02T13:56:59.577782Z", "timestamped": true, "record_count": 6, "signer_key_id": "8dce6ff8a54798e636166869e4ed0e19", "manifest_sha256": "8ef6a1feb741b8544ed3d4378d46bd8ceb4f353859a5b4d27a2d00f23bc7fd35"}', 'exports/01a2d6b0-7a2b-7545-8db9-d44a797ad96e/attempts/ey6mqaaui5oeq4ng72ywjlgavw.zip', '', 5, '00:00:15', '01a2d6b0-777c-7ad5-85b7-6556924a83ab', 2, NULL, '{"last": "2026-03-06", "first": "2026-03-02", "segments": {"2026-03-02": 1, "2026-03-03": 1, "2026-03-06": 1}}', 6086);
INSERT INTO public.exports VALUES ('01a2d6b0-7c4a-71d3-b5fb-72d64a2379ed', 'acme', 'queued', '2026-03-02 00:00:00+00', '2026-03-04 00:00:00+00', 'UTC', '{}', 'Access review', '{"format": "csv"}', 'admin', '01a2d6b0-777c-7ad5-85b7-6556924a83ab', '2027-01-02 13:57:00.107034+00', NULL, '\x11644af2df75b01066921a9c86547650', NULL, NULL, NULL, NULL, NULL, NULL, '', '', 8, '01:00:00', '01a2d6b0-777c-7ad5-85b7-6556924a83ab', 1, NULL, NULL, NULL);
INSERT INTO public.feed VALUES (0, 1, 0, 1, 1, 0, '2027-01-02 13:56:59.010811+00', '2027-01-02', '_system');
INSERT INTO public.feed VALUES (1, 2, 1, 2, 2, 0, '2027-01-02 13:56:59.025044+00', '2027-01-02', '_system');
INSERT INTO public.feed VALUES (3, 6, 0, 1, 1, 0, '2027-01-02 13:56:59.121366+00', '2026-03-02', 'acme');
INSERT INTO public.feed VALUES (6, 9, 0, 1, 1, 0, '2027-01-02 13:56:59.121366+00', '2026-03-03', 'acme');
INSERT INTO public.feed VALUES (2, 5, 2, 3, 3, 0, '2027-01-02 13:56:59.375513+00', '2027-01-02', '_system');
INSERT INTO public.feed VALUES (9, 11, 0, 1, 1, 0, '2027-01-02 13:56:59.121366+00', '2026-03-06', 'acme');
INSERT INTO public.feed VALUES (0, 3, 0, 1, 1, 0, '2027-01-02 13:56:59.121366+00', '2026-03-01', 'acme');
INSERT INTO public.feed VALUES (0, 1, 0, 1, 1, 0, '2027-01-02 13:56:59.794585+00', '2026-03-06', 'leaving');
INSERT INTO public.heads VALUES ('default', 0, NULL, false, '', NULL, 0, NULL, 0, 0, NULL, NULL, 0, 0, '2027-01-02 13:56:58.647498+00', '2027-01-02 13:56:58.647498+00', false);
INSERT INTO public.heads VALUES ('acme', 6, '{"days": 4, "root": "bd1681842b4b6e1fd6106d758124660d2797afb32c0fd11f4f1264f53106c545", "as_of": "2027-01-02T13:56:59.852428Z", "tenant": "acme", "previous": "c3dfda2690cabbe0d77b2854ffa37fbc269d10e28f2cac88d51f2d34c5914844", "sequence": 6, "rollbacks": 0, "signature": "2bZ1VPWyKNpIRyVzIl9v3meSrYYtSeu7ePbHUCHP1x9yEacNNna0PF0Nq0L/DB7mAUpOXhTqMicSNNCXu/mcAg==", "public_key": "4xoSiKQ7beRKbvX1KRpbTVigjUWxDGOmVjBwCRM8l0Q="}', true, '', NULL, 6, '2027-01-02 13:56:59.926155+00', 6, 6, NULL, NULL, 0, 6, '2027-01-02 13:56:59.866633+00', '2027-01-02 13:56:59.122034+00', false);
INSERT INTO public.heads VALUES ('leaving', 2, '{"days": 1, "root": "208d984b7da71eac96947019812b5ddec686ad6ac344560a283623bf189898d6", "as_of": "2027-01-02T13:56:59.853567Z", "tenant": "leaving", "previous": "9501beb004fbc038302b3d628ecb97dc50728eb74163947a740d8cb571dbdd58", "sequence": 2, "rollbacks": 0, "signature": "9jNiPIhYnOTx3VWoI/pYQYcF4L7XbFfv6vr6rDuOYhEkf4T3ngdaxasRI/pENzIrXdzgfKPPcr+OEuKX3R3ODA==", "public_key": "4xoSiKQ7beRKbvX1KRpbTVigjUWxDGOmVjBwCRM8l0Q="}', true, '', NULL, 2, '2027-01-02 13:56:59.912933+00', 7, 7, NULL, NULL, 0, 2, '2027-01-02 13:56:59.862533+00', '2027-01-02 13:56:59.796279+00', true);
INSERT INTO public.heads VALUES ('_system', 3, '{"days": 1, "root": "17404a5d33bf91f6426a7cdef2d3a6f89395bafdd0c471bd191190024ee6fec4", "as_of": "2027-01-02T13:56:59.375513Z", "tenant": "_system", "previous": "6862bb721239f5f38de1dbb918a926630fc19d2da099394fbe49f1961a09ccaa", "sequence": 3, "rollbacks": 0, "signature": "l7NLcmHyWnym8B3//40Wa+Eq6U+7K//idmaCHkPf61w5DA+9D0gO/TsYQWByYI4Pca26BYxRoeblbIAjUIbFDw==", "public_key": "4xoSiKQ7beRKbvX1KRpbTVigjUWxDGOmVjBwCRM8l0Q="}', true, '', NULL, 3, '2027-01-02 13:56:59.912401+00', 3, 3, NULL, NULL, 3, 3, '2027-01-02 13:56:59.379344+00', '2027-01-02 13:56:59.012966+00', false);
INSERT INTO public.holds VALUES ('01a2d6b0-7adc-74fe-a0e1-1f2a5e9c802e', 'acme', '2026-03-02 00:00:00+00', '9999-12-31 23:59:59+00', 'Litigation', 'admin', '2027-01-02 13:56:59.740695+00', '', NULL, NULL, false);
INSERT INTO public.installation VALUES (true, 'postgres', '\xe31a1288a43b6de44a6ef5f5291a5b4d58a08d45b10c63a656307009133c9744', '{"\\x6ea681d021b014608794a29e6ffafdcab0dc595cdf0579f2b78f9b7344555197","\\x7593ca6efe72298c05f29de6f869e493c5875421bbdeda0ddb861048d0ff5b7c"}', '\x52edc47bb70e4d34d169a1ff1f659904f6d5416377247c0e58b7087bf24b40d5', '\x952928c370382cd83c8c28bef77af064613fb2d3ab5f73646a96227dae18d293', '2027-01-02 13:56:58.870975+00');
INSERT INTO public.jobs VALUES ('01a2d6b0-79cf-7d43-b622-416f170f4afb', '01a2d6b0-79c8-7add-ae77-f810639fbe01', 'succeeded', 1, 1, 6, 6, '', '', false);
INSERT INTO public.jobs VALUES ('01a2d6b0-7a30-7541-9635-1b3dfced1f8c', '01a2d6b0-7a2b-7545-8db9-d44a797ad96e', 'succeeded', 1, 1, 6, 6, '', '', false);
INSERT INTO public.jobs VALUES ('01a2d6b0-7c52-71ea-b032-88907b45e017', '01a2d6b0-7c4a-71d3-b5fb-72d64a2379ed', 'queued', 0, 1, 0, 0, '', '', false);
INSERT INTO public.ledger_days VALUES ('acme', '2026-03-02', 1, 3, '2027-01-02 13:56:59.096874+00', NULL, '\xe3867ff73bc5263c79c132f3a64ae0876b43e6bb646c4a66f2bdb3f4c35a45f0', '\xe3867ff73bc5263c79c132f3a64ae0876b43e6bb646c4a66f2bdb3f4c35a45f0');
INSERT INTO public.ledger_days VALUES ('acme', '2026-03-03', 1, 3, '2027-01-02 13:56:59.096874+00', NULL, '\x933db2f70ee23a9a94c11526b6851937fe8dac112911ba77b4a3928405a036f6', '\x933db2f70ee23a9a94c11526b6851937fe8dac112911ba77b4a3928405a036f6');
INSERT INTO public.ledger_days VALUES ('_system', '2027-01-02', 3, 5, '2027-01-02 13:56:59.359386+00', NULL, '\xcc3610f47ab5619680c89d93050f95837b0ded4fabedc5e1280d4a008f570480', '\x9b0ce2fec819698ed731d7dfb2fd3f84555946e39719393dbaa5e1e36797378789af70ef6ae2b0f93c5bda7f09b5133048c1f5bb705d6663a35f36b1cef84388');
INSERT INTO public.ledger_days VALUES ('acme', '2026-03-06', 1, 2, '2027-01-02 13:56:59.113943+00', NULL, '\x65bf237d641bbc5a31166e483b28448754d06770526118a43afd4f7a060c537f', '\x65bf237d641bbc5a31166e483b28448754d06770526118a43afd4f7a060c537f');
INSERT INTO public.ledger_days VALUES ('leaving', '2026-03-06', 1, 1, '2027-01-02 13:56:59.726232+00', '2027-01-02 13:56:59.853567+00', '\xb94361a0faefb17430601cc30ffc938e57ac713716f43ef09f92e02f041c77fa', NULL);
INSERT INTO public.ledger_days VALUES ('acme', '2026-03-01', 1, 3, '2027-01-02 13:56:59.096874+00', '2027-01-02 13:56:59.852428+00', '\xd26ba6a4930dc65d5f22e8c8ef5e0bc17f1270012369cea5781babe9463538ab', NULL);
INSERT INTO public.maintenance VALUES (true, '2027-01-02 14:56:59.942814+00', NULL, '2027-01-02 13:57:14.75714+00', '{"errors": [], "purged": [{"day": "2026-03-01", "events": 3, "tenant": "acme"}, {"day": "2026-03-06", "events": 1, "tenant": "leaving"}], "dry_run": false, "storage": {"hot_days": 0, "cold_days": 3, "hot_bytes": 32768, "cold_bytes": 17579, "cold_files": 3, "hot_events": 0, "cold_events": 8}, "days_moved": 0, "started_at": "2027-01-02T13:56:59.757391Z", "days_purged": 2, "finished_at": "2027-01-02T13:56:59.941718Z", "rows_pruned": 0, "days_to_move": 0, "events_purged": 4, "exports_failed": 0, "objects_deleted": 0, "uploads_aborted": 0, "packages_expired": 0}', '00:00:15', '01:00:00', '2027-01-02 13:56:58.911529+00', false);
INSERT INTO public.outbox VALUES ('01a2d6b0-79d1-70e0-9243-ee1c4ee45644', '01a2d6b0-79cf-7d43-b622-416f170f4afb', 1, 'delivered', 1, '2027-01-02 13:57:02.4845+00', NULL, '', '2027-01-02 13:56:59.473582+00', '2027-01-02 13:56:59.487767+00', NULL, '00:00:03', NULL, NULL);
INSERT INTO public.outbox VALUES ('01a2d6b0-7a32-7254-a4b0-f3ac7a7bb86a', '01a2d6b0-7a30-7541-9635-1b3dfced1f8c', 1, 'delivered', 1, '2027-01-02 13:57:02.574456+00', NULL, '', '2027-01-02 13:56:59.570727+00', '2027-01-02 13:56:59.576353+00', NULL, '00:00:03', NULL, NULL);
INSERT INTO public.outbox VALUES ('01a2d6b0-7c54-720d-bcef-deca810354b6', '01a2d6b0-7c52-71ea-b032-88907b45e017', 1, 'pending', 0, '2027-01-02 13:57:00.116916+00', NULL, '', '2027-01-02 13:57:00.116916+00', NULL, NULL, '00:00:00', NULL, NULL);
INSERT INTO public.schedules VALUES ('01a2d6b0-7c64-7700-9641-28f8e3d5afb5', 'acme', 'admin', '2027-01-02 13:57:00.134988+00', '{"tz": "UTC", "every": "day", "query": "action:file.read", "format": "csv", "reason": "Daily evidence", "delay_minutes": 0}', '\x8a169970e7ed012e0c401d03d31d6cc8a37b57b0e973e556843d0e4aac2f7f5c24dfe4f63b5e425cfe6fd185070fa271d7a04e30d7dd02e299fc7d3e83991cffac6c34afd64058311779eef8e53eeb7f0cd8d51352492e279d834f223f5f9fedf06d5c12c054d46aa6f1a5c2dd5bf5bf1402ccf1c34add952dd12d9cded4046217b682dff073d386d3f1ae51f63b6f2e36', true, '2027-01-02 13:57:00.140604+00', '00:00:00', NULL, 0, NULL, '', NULL, 0, NULL, 0, '2026-03-02', NULL, 0, false, '', NULL);
INSERT INTO public.schema_versions VALUES (1, 0, true, '2027-01-02 13:56:58.542566');
INSERT INTO public.schema_versions VALUES (2, 1, true, '2027-01-02 13:56:58.550469');
INSERT INTO public.schema_versions VALUES (3, 2, true, '2027-01-02 13:56:58.558138');
INSERT INTO public.schema_versions VALUES (4, 3, true, '2027-01-02 13:56:58.571371');
INSERT INTO public.schema_versions VALUES (5, 4, true, '2027-01-02 13:56:58.58089');
INSERT INTO public.schema_versions VALUES (6, 5, true, '2027-01-02 13:56:58.597305');
INSERT INTO public.schema_versions VALUES (7, 6, true, '2027-01-02 13:56:58.601702');
INSERT INTO public.schema_versions VALUES (8, 7, true, '2027-01-02 13:56:58.604914');
INSERT INTO public.schema_versions VALUES (9, 8, true, '2027-01-02 13:56:58.609595');
INSERT INTO public.schema_versions VALUES (10, 9, true, '2027-01-02 13:56:58.616078');
INSERT INTO public.schema_versions VALUES (11, 10, true, '2027-01-02 13:56:58.627652');
INSERT INTO public.schema_versions VALUES (12, 11, true, '2027-01-02 13:56:58.637142');
INSERT INTO public.schema_versions VALUES (13, 12, true, '2027-01-02 13:56:58.641433');
INSERT INTO public.schema_versions VALUES (14, 13, true, '2027-01-02 13:56:58.646188');
INSERT INTO public.schema_versions VALUES (15, 14, true, '2027-01-02 13:56:58.647498');
INSERT INTO public.schema_versions VALUES (16, 15, true, '2027-01-02 13:56:58.652205');
INSERT INTO public.schema_versions VALUES (17, 16, true, '2027-01-02 13:56:58.655198');
INSERT INTO public.schema_versions VALUES (18, 17, true, '2027-01-02 13:56:58.656371');
INSERT INTO public.schema_versions VALUES (19, 18, true, '2027-01-02 13:56:58.667655');
INSERT INTO public.schema_versions VALUES (20, 19, true, '2027-01-02 13:56:58.673603');
INSERT INTO public.schema_versions VALUES (21, 20, true, '2027-01-02 13:56:58.676686');
INSERT INTO public.segments VALUES ('_system', '2027-01-02', 0, '2027-01-02 13:56:59.010811+00', 1, '2027-01-02 13:56:58.879581+00', '2027-01-02 13:56:58.879581+00', '2027-01-02 13:56:58.879581+00', '2027-01-02 13:56:58.879581+00', '\xa890941a95fef7d32e55190ac0b3b479b8c42b77e3540977ee83985c244065dd', '\x00066416a152ca5d00066416a152ca5d00000000b037a874efbff5c24a67e878730567783edbd411d9da1f878c8e2f01c151f8cc');
INSERT INTO public.segments VALUES ('_system', '2027-01-02', 1, '2027-01-02 13:56:59.025044+00', 1, '2027-01-02 13:56:59.010666+00', '2027-01-02 13:56:59.010666+00', '2027-01-02 13:56:59.010666+00', '2027-01-02 13:56:59.010666+00', '\x9c51228b3890c8c3aa544884380ab7151396c0ef26560bbf0f6a43b7b2d5ff4e', '\x00066416a154ca6a00066416a154ca6a000000004623a4ad79c971481a92fde12c7f6f86676c64745746b451b4eb19b10de99326');
INSERT INTO public.segments VALUES ('_system', '2027-01-02', 2, '2027-01-02 13:56:59.375513+00', 3, '2027-01-02 13:56:59.027709+00', '2027-01-02 13:56:59.359386+00', '2027-01-02 13:56:59.027709+00', '2027-01-02 13:56:59.359386+00', '\x1c482474979a76321faa2201c1765dacac723f70cd97ec85af43d25bcaafc1dd', '\x00066416a1550cfd00066416a1550cfd00000000d46ff1141b11258ae6e5caf996d5d7757d4749aef0f95ad092e7ffe7e06339b100066416a159fb0400066416a159fb040000000035e10b2ddcaa7db21e17f9e5f560407ecd9649ddfdcb8c4e6bed50ecdb6bfcef00066416a15a1c9a00066416a15a1c9a00000000b83eaad53b2fad18ad91c249182f6afbb2a13b7d9ee8d0a41cca70871004f253');
INSERT INTO public.sinks VALUES ('01a2d6b0-7c5b-7bb0-87a7-a8d671c22e6e', 'acme', 'admin', '2027-01-02 13:57:00.126663+00', '{"url": "http://127.0.0.1:44067/hook", "kind": "webhook", "topic": "events"}', '\x3195178693e0912a2ee842ca2d94721c251b9b1214f1410e5757df71299360f454bb7dc45ed16d8905cf2e605af280c5fc7b898b4d8133c698c09481faff93408e1f2c6e9e42029b43ae7f4cf3a018a8eba45249460cd9ce00740a1c935ffc39df122bddda249dce89af30b5709df8c2c4a357b8ebf942c5005433fda0495178474c511686655fee35ecbb2ef9875c3b5cfc7ae8936a76ca15fa966a7d939a79e2', true, '2027-01-02 13:57:00.130898+00', '00:00:00', NULL, 0, NULL, '', NULL, 0, NULL, 0, 'events', 0, 0, 6, -1);
INSERT INTO public.stream_points VALUES (true, 0);
INSERT INTO public.tenant_days VALUES ('acme', '2026-03-02', 'open', 0, 1, true);
INSERT INTO public.tenant_days VALUES ('acme', '2026-03-06', 'open', 0, 1, true);
INSERT INTO public.tenant_days VALUES ('acme', '2026-03-01', 'purged', 6, 1, true);
INSERT INTO public.tenant_days VALUES ('leaving', '2026-03-06', 'purged', 2, 0, false);
INSERT INTO public.tenant_days VALUES ('acme', '2026-03-03', 'open', 0, 1, false);
INSERT INTO public.tenants VALUES ('default', 180, false, 4, 0, '2027-01-02 13:56:58.554242+00', false, NULL, false, NULL, NULL);
INSERT INTO public.tenants VALUES ('_system', 0, true, 4, 0, '2027-01-02 13:56:58.554632+00', false, NULL, false, NULL, NULL);
INSERT INTO public.tenants VALUES ('leaving', 0, false, 4, 0, '2027-01-02 13:56:59.707948+00', false, NULL, false, '2027-01-02 13:56:59.736539+00', '2027-01-02 13:56:59.933122+00');
INSERT INTO public.tenants VALUES ('acme', 0, true, 4, 0, '2027-01-02 13:56:59.00276+00', true, NULL, false, NULL, NULL);
INSERT INTO public.tokens VALUES ('01a2d6b0-777c-7ad5-85b7-6556924a83ab', '\xd5e3bded38806c8f90e75c368f9cacebfb265eab5f7d91eb978c95a5dd4dc053', 'admin', 'operator', NULL, '2027-01-02 13:56:58.876998+00', NULL, NULL);
INSERT INTO public.trail VALUES ('2027-01-02 13:56:58.879581+00', '2027-01-02 13:56:58.879581+00', 0, '_system', '', 'exhibit:setup', 'token.create', 'success', 'token', '01a2d6b0-777c-7ad5-85b7-6556924a83ab', '', '', 'operator named admin', '', '', '', '', '\x71e92808ee3d4a58b0a07da06e35273fedfb7f54948cafbd04990428f8acf492', '\x9c7c97135481bf530ccbc7fb0c12075a', NULL, '{"role":"operator"}');
INSERT INTO public.trail VALUES ('2027-01-02 13:56:59.010666+00', '2027-01-02 13:56:59.010666+00', 0, '_system', '', 'admin', 'tenant.create', 'success', 'tenant', 'acme', '01a2d6b0-777c-7ad5-85b7-6556924a83ab', '', 'retention_days 0, allow_details false, shards 4, rate_limit 0, keep_addresses false, record_searches false', '', '', '', '', '\xc4a3bfd281aae5cf3e364b41177c1a264b66ba175e8cec36d8e78bb2b9dd4fd9', '\x1719aff3d92ceeee680544c3c9a6a2cd', NULL, '{"role":"operator","tenant":"acme"}');
INSERT INTO public.trail VALUES ('2027-01-02 13:56:59.027709+00', '2027-01-02 13:56:59.027709+00', 0, '_system', '', 'admin', 'tenant.update', 'success', 'tenant', 'acme', '01a2d6b0-777c-7ad5-85b7-6556924a83ab', '', 'retention_days 0, allow_details true, shards 4, rate_limit 0, keep_addresses true, record_searches false', '', '', '', '', '\x10d736df047246f3752ca1427bebe5f90e9552de3df9a48697dd05a2573b2623', '\x5fe6a826ddfda74297c21c15fa60d0c3', NULL, '{"before":"retention_days 0, allow_details false, shards 4, rate_limit 0, keep_addresses false, record_searches false","role":"operator","tenant":"acme"}');
INSERT INTO public.trail VALUES ('2027-01-02 13:56:59.350788+00', '2027-01-02 13:56:59.350788+00', 0, '_system', '', 'admin', 'erasure.plan', 'success', 'erasure', '01a2d6b0-7932-7957-bfd8-36eb2619b425', '01a2d6b0-777c-7ad5-85b7-6556924a83ab', '', '2 events match', '', '', '', '', '\x2a26b0661fd6d05d5166d175daa8ef94467733bae216e1966518210d2464c166', '\xce2e2238884cab290ec7a9be1e152207', NULL, '{"details_shown":"true","role":"operator","tenant":"acme"}');
INSERT INTO public.trail VALUES ('2027-01-02 13:56:59.359386+00', '2027-01-02 13:56:59.359386+00', 0, '_system', '', 'admin', 'erasure.begin', 'success', 'erasure', '01a2d6b0-7932-7957-bfd8-36eb2619b425', '01a2d6b0-777c-7ad5-85b7-6556924a83ab', '', 'Request 114', '', '', '', '', '\xfed8e569d391728fd24688d68523391536c88754ce1d10e79c76ce812c0c05ae', '\x804937dbd07a321dd224942c7c863e9e', NULL, '{"days":"2026-03-06","events":"2","fingerprint":"9229cc327ce7f79cf249acc2e39a86361673332d845389655a5478e2795ad4a3","key_id":"1c00aa02bf611d5bd7767413e101f616","rejects":"0","role":"operator","tenant":"acme"}');
INSERT INTO public.trail VALUES ('2027-01-02 13:56:59.428876+00', '2027-01-02 13:56:59.428876+00', 0, '_system', '', 'exhibit:eraser', 'erasure.complete', 'success', 'erasure', '01a2d6b0-7932-7957-bfd8-36eb2619b425', '', '', 'Request 114', '', '', '', '', '\x087727ed40ed2451e19ff6097462cc2ba32603c349daf92e16b565fb2de4b6a8', '\xf01b90412eca2db8d93da80c10af317c', NULL, '{"days":"2026-03-06","events":"2","fingerprint":"9229cc327ce7f79cf249acc2e39a86361673332d845389655a5478e2795ad4a3","key_id":"1c00aa02bf611d5bd7767413e101f616","rejects":"0","role":"operator","tenant":"acme"}');
INSERT INTO public.trail VALUES ('2027-01-02 13:56:59.474254+00', '2027-01-02 13:56:59.474254+00', 0, '_system', '', 'admin', 'export.request', 'success', 'export', '01a2d6b0-79c8-7add-ae77-f810639fbe01', '01a2d6b0-777c-7ad5-85b7-6556924a83ab', '', 'Access review', '', '', '', '', '\x0d9b7b827e0c8450f098acdec405e1aea2820cd28dc59db00cf245df5c57f1c9', '\xb559353d95b4af1a65016f1744a3e942', NULL, '{"allow_damaged":"false","format":"csv","from":"2026-03-02T00:00:00.000000Z","include_details":"false","role":"operator","tenant":"acme","to":"2026-03-04T00:00:00.000000Z"}');
INSERT INTO public.trail VALUES ('2027-01-02 13:56:59.560183+00', '2027-01-02 13:56:59.560183+00', 0, '_system', '', 'admin', 'export.download', 'success', 'export', '01a2d6b0-79c8-7add-ae77-f810639fbe01', '01a2d6b0-777c-7ad5-85b7-6556924a83ab', '', '', '', '', '', '', '\x4b38d90d68622a62d5dd81ce3d5b19878704cdcd8a9c43cd768059380cd23a66', '\xb7159f58bc165869068b49d290149ddb', NULL, '{"download":"01a2d6b0-7a26-7e76-af34-a74ff6755ebc","offset":"0","role":"operator","sha256":"9be7208554fb164c5016dff9dcbc07759ae9fbc76adda850b2c59cae78cb454a","tenant":"acme"}');
INSERT INTO public.trail VALUES ('2027-01-02 13:56:59.571341+00', '2027-01-02 13:56:59.571341+00', 0, '_system', '', 'admin', 'export.request', 'success', 'export', '01a2d6b0-7a2b-7545-8db9-d44a797ad96e', '01a2d6b0-777c-7ad5-85b7-6556924a83ab', '', 'Access review', '', '', '', '', '\x40a817be9725bc872242e0e2a2186e192d6722329952a82cba2edc0c1f02d149', '\x3851d9b9c3af4e66e0190b856f43a9ee', NULL, '{"allow_damaged":"false","format":"xlsx","from":"2026-03-02T00:00:00.000000Z","include_details":"false","package_version":"2","query":"action:file.read","role":"operator","tenant":"acme","to":"2026-03-07T00:00:00.000000Z"}');
INSERT INTO public.trail VALUES ('2027-01-02 13:56:59.701449+00', '2027-01-02 13:56:59.701449+00', 0, '_system', '', 'admin', 'export.download', 'success', 'export', '01a2d6b0-7a2b-7545-8db9-d44a797ad96e', '01a2d6b0-777c-7ad5-85b7-6556924a83ab', '', '', '', '', '', '', '\x07a30b8426e4000568d765fa4d04bd28fd22f0cf752636245f480765d33cf29f', '\xa8b3a2d933b1e565d3b71171f4458a51', NULL, '{"download":"01a2d6b0-7ab4-774e-bbc8-134047671128","offset":"0","role":"operator","sha256":"4d61fe7ed046e1a90c5d5ad085bcd3f18b46425a876f9365b3053984838f9d0a","tenant":"acme"}');
INSERT INTO public.trail VALUES ('2027-01-02 13:56:59.709952+00', '2027-01-02 13:56:59.709952+00', 0, '_system', '', 'admin', 'tenant.create', 'success', 'tenant', 'leaving', '01a2d6b0-777c-7ad5-85b7-6556924a83ab', '', 'retention_days 0, allow_details false, shards 4, rate_limit 0, keep_addresses false, record_searches false', '', '', '', '', '\xd2868a9cd80291c74234141fbf926b949107f44ed4b3efccb56ecd3d108783c7', '\x1d619758ae8359cb4f0c7c8f5a93c76b', NULL, '{"role":"operator","tenant":"leaving"}');
INSERT INTO public.trail VALUES ('2027-01-02 13:56:59.73715+00', '2027-01-02 13:56:59.73715+00', 0, '_system', '', 'admin', 'tenant.delete', 'success', 'tenant', 'leaving', '01a2d6b0-777c-7ad5-85b7-6556924a83ab', '', 'Contract ended', '', '', '', '', '\x801ac1a7a2b2204b634f268137aefa510e6460b70f9e4fb65b6b03eefb0b8d41', '\x7a6af32f5c57c7eab5332611597c9170', NULL, '{"days":"1","events":"1","locked_packages":"0","packages":"0","role":"operator","schedules":"0","sessions":"0","sinks":"0","tenant":"leaving","tokens":"[REDACTED]"}');
INSERT INTO public.trail VALUES ('2027-01-02 13:56:59.741674+00', '2027-01-02 13:56:59.741674+00', 0, '_system', '', 'admin', 'hold.place', 'success', 'hold', '01a2d6b0-7adc-74fe-a0e1-1f2a5e9c802e', '01a2d6b0-777c-7ad5-85b7-6556924a83ab', '', 'Litigation', '', '', '', '', '\xc6d630f8e0cf264db01522a02b594bb7165e945ce46c6c0e617a0b9c6f03a91c', '\xaeb8e0496102dc927a2184f0f55760ab', NULL, '{"from":"2026-03-02T00:00:00.000000Z","role":"operator","tenant":"acme","to":"9999-12-31T23:59:59.000000Z"}');
INSERT INTO public.trail VALUES ('2027-01-02 13:56:59.744409+00', '2027-01-02 13:56:59.744409+00', 0, '_system', '', 'admin', 'tenant.update', 'success', 'tenant', 'acme', '01a2d6b0-777c-7ad5-85b7-6556924a83ab', '', 'retention_days 1, allow_details true, shards 4, rate_limit 0, keep_addresses true, record_searches false', '', '', '', '', '\xc322dc484c9e1dd2c341c97b59d3e0f26e2e7d676107fe14481c1c727d16d902', '\x1be260d280615bd5fd6f9223ba8015ba', NULL, '{"before":"retention_days 0, allow_details true, shards 4, rate_limit 0, keep_addresses true, record_searches false","role":"operator","tenant":"acme"}');
INSERT INTO public.trail VALUES ('2027-01-02 13:56:59.843278+00', '2027-01-02 13:56:59.843278+00', 0, '_system', '', 'admin', 'day.purge', 'success', 'day', 'acme/2026-03-01', '01a2d6b0-777c-7ad5-85b7-6556924a83ab', '', '3 events, older than the retention of 1 days', '', '', '', '', '\xbf7515dc9287be6f5c2b608eb31fb5a58b6c1a5587d668cb682a5a16df5877fa', '\x20d8c521917c0ef7af5eb80fcffe7cda', NULL, '{"role":"operator","tenant":"acme"}');
INSERT INTO public.trail VALUES ('2027-01-02 13:56:59.847851+00', '2027-01-02 13:56:59.847851+00', 0, '_system', '', 'admin', 'day.purge', 'success', 'day', 'leaving/2026-03-06', '01a2d6b0-777c-7ad5-85b7-6556924a83ab', '', '1 events, of a deleted tenant', '', '', '', '', '\xa654de81ea6070d9f41a2a914076b123761dd67ca31383a06d136dbcf43716d3', '\xfc64e3c031e04d8cff990b52b214a638', NULL, '{"role":"operator","tenant":"leaving"}');
INSERT INTO public.trail VALUES ('2027-01-02 13:56:59.854953+00', '2027-01-02 13:56:59.854953+00', 0, '_system', '', 'exhibit:sealer', 'ledger.tombstone', 'success', 'ledger', 'leaving', '', '', 'head 2 purges 1 days: [2026-03-06]', '', '', '', '', '\xb1f4ac1f41e9e825997bf3d12bfbcc6e01d7db0369d897ab04ee682e40a5134b', '\x7c19372ab15103c441408b54525ec008', NULL, '{"role":"operator","tenant":"leaving"}');
INSERT INTO public.trail VALUES ('2027-01-02 13:56:59.854961+00', '2027-01-02 13:56:59.854961+00', 0, '_system', '', 'exhibit:sealer', 'ledger.tombstone', 'success', 'ledger', 'acme', '', '', 'head 6 purges 1 days: [2026-03-01]', '', '', '', '', '\xbf76810a3736f6fe2dae21a3a35f5693e1eee20de206e249ff33360f96acf504', '\xc130ebf4021f60eff74a5bde955540ed', NULL, '{"role":"operator","tenant":"acme"}');
INSERT INTO public.trail VALUES ('2027-01-02 13:56:59.524012+00', '2027-01-02 13:56:59.887957+00', 0, '_system', '', 'exhibit:worker', 'export.build', 'success', 'export', '01a2d6b0-79c8-7add-ae77-f810639fbe01', '', '', '6 records, sha256 9be7208554fb164c5016dff9dcbc07759ae9fbc76adda850b2c59cae78cb454a', '', '', '', '', '\xc54f7b9515550240753bad99d3899185e7021b37cca2edbdb92b8d0b13c963cb', '\x160bc8ba1a63de1a3348654ffe976bba', NULL, '{"damaged":"false","manifest_sha256":"a375eeec26feb319abf1ea8cb7dbb987f4e125f994e170f5fc6a7f7367fd3785","role":"operator","tenant":"acme"}');
INSERT INTO public.trail VALUES ('2027-01-02 13:56:59.657771+00', '2027-01-02 13:56:59.890536+00', 0, '_system', '', 'exhibit:worker', 'export.build', 'success', 'export', '01a2d6b0-7a2b-7545-8db9-d44a797ad96e', '', '', '6 records, sha256 4d61fe7ed046e1a90c5d5ad085bcd3f18b46425a876f9365b3053984838f9d0a', '', '', '', '', '\xb5271f119426b7e0ea5c9fb21c4266bc57b071edf446e2572849d27a2e1bfb52', '\xb170db84f4c961e73720a009aa34b160', NULL, '{"damaged":"false","manifest_sha256":"8ef6a1feb741b8544ed3d4378d46bd8ceb4f353859a5b4d27a2d00f23bc7fd35","role":"operator","tenant":"acme"}');
INSERT INTO public.trail VALUES ('2027-01-02 13:56:59.933388+00', '2027-01-02 13:56:59.933388+00', 0, '_system', '', 'admin', 'tenant.purge', 'success', 'tenant', 'leaving', '01a2d6b0-777c-7ad5-85b7-6556924a83ab', '', '', '', '', '', '', '\xe70aad938e153b1b682c9f45aa02a4207e1d9152da8049442464f06ddf7ce75b', '\x0e4f91c26a1337fc4fa5256e8cb792bd', NULL, '{"role":"operator","tenant":"leaving"}');
INSERT INTO public.trail VALUES ('2027-01-02 13:56:59.959803+00', '2027-01-02 13:56:59.959803+00', 0, '_system', '', 'admin', 'tenant.update', 'success', 'tenant', 'acme', '01a2d6b0-777c-7ad5-85b7-6556924a83ab', '', 'retention_days 0, allow_details true, shards 4, rate_limit 0, keep_addresses true, record_searches false', '', '', '', '', '\xecd314e43bc1f52d4ef9e76bb792f3fd8eed04b70453d5c18be62cecf2278078', '\x9578c70554ca090646b03521fc67a020', NULL, '{"before":"retention_days 1, allow_details true, shards 4, rate_limit 0, keep_addresses true, record_searches false","role":"operator","tenant":"acme"}');
INSERT INTO public.trail VALUES ('2027-01-02 13:57:00.117671+00', '2027-01-02 13:57:00.117671+00', 0, '_system', '', 'admin', 'export.request', 'success', 'export', '01a2d6b0-7c4a-71d3-b5fb-72d64a2379ed', '01a2d6b0-777c-7ad5-85b7-6556924a83ab', '', 'Access review', '', '', '', '', '\x4f07e80eac8414ba31fd7cd35aaa43a9af69c96216674331b14956c29d44c883', '\x9a5c72c4ab046a21617f7adb32f5725a', NULL, '{"allow_damaged":"false","format":"csv","from":"2026-03-02T00:00:00.000000Z","include_details":"false","role":"operator","tenant":"acme","to":"2026-03-04T00:00:00.000000Z"}');
INSERT INTO public.trail VALUES ('2027-01-02 13:57:00.12734+00', '2027-01-02 13:57:00.12734+00', 0, '_system', '', 'admin', 'sink.create', 'success', 'sink', '01a2d6b0-7c5b-7bb0-87a7-a8d671c22e6e', '01a2d6b0-777c-7ad5-85b7-6556924a83ab', '', 'events by webhook to http://127.0.0.1:44067/hook', '', '', '', '', '\x5d00dffbaf0b923b1ba4a254c563c03445aaf2e9e6d1230692127ef7545724b9', '\x8122834dae6550d246ba71d0ba402dcd', NULL, '{"first_event":"0","include_addresses":"false","include_details":"false","role":"operator","tenant":"acme"}');
INSERT INTO public.trail VALUES ('2027-01-02 13:57:00.131+00', '2027-01-02 13:57:00.131+00', 0, '_system', '', 'admin', 'sink.update', 'success', 'sink', '01a2d6b0-7c5b-7bb0-87a7-a8d671c22e6e', '01a2d6b0-777c-7ad5-85b7-6556924a83ab', '', 'events by webhook to http://127.0.0.1:44067/hook', '', '', '', '', '\xb87fdc16ca3fca718eb3f7ebe114bd5c6eb51e4513a251ed10914891e409d800', '\x7c74581600289d918d253a396ac7547b', NULL, '{"credentials_changed":"false","include_addresses":"false","include_details":"false","paused":"true","role":"operator","tenant":"acme"}');
INSERT INTO public.trail VALUES ('2027-01-02 13:57:00.135769+00', '2027-01-02 13:57:00.135769+00', 0, '_system', '', 'admin', 'schedule.create', 'success', 'schedule', '01a2d6b0-7c64-7700-9641-28f8e3d5afb5', '01a2d6b0-777c-7ad5-85b7-6556924a83ab', '', 'Daily evidence', '', '', '', '', '\x154768468952266e6cefce8c5160897e09945fa1b424a58a09ac398df837e32b', '\x6a9a2d794b535539c02abc94a0a06511', NULL, '{"allow_damaged":"false","deliver_to":"","every":"day","format":"csv","from":"2026-03-02T00:00:00.000000Z","include_details":"false","package_version":"2","query":"action:file.read","role":"operator","tenant":"acme","to":"2026-03-03T00:00:00.000000Z","tz":"UTC"}');
INSERT INTO public.trail VALUES ('2027-01-02 13:57:00.140739+00', '2027-01-02 13:57:00.140739+00', 0, '_system', '', 'admin', 'schedule.update', 'success', 'schedule', '01a2d6b0-7c64-7700-9641-28f8e3d5afb5', '01a2d6b0-777c-7ad5-85b7-6556924a83ab', '', 'paused true', '', '', '', '', '\xcd5bc9eefdc5a33f748e1b6c16ca5d6df8445cd61cf49330fc146bcd5839b797', '\x694e5e7c01f39f378dce7205cc5278f0', NULL, '{"role":"operator","tenant":"acme"}');
INSERT INTO public.witnessed_days VALUES ('_system', '2027-01-02', 3, 3, 5, '2027-01-02 13:56:59.359386+00', NULL, '\xcc3610f47ab5619680c89d93050f95837b0ded4fabedc5e1280d4a008f570480');
INSERT INTO public.witnessed_days VALUES ('acme', '2026-03-01', 6, 1, 3, '2027-01-02 13:56:59.096874+00', '2027-01-02 13:56:59.852428+00', '\xd26ba6a4930dc65d5f22e8c8ef5e0bc17f1270012369cea5781babe9463538ab');
INSERT INTO public.witnessed_days VALUES ('acme', '2026-03-02', 6, 1, 3, '2027-01-02 13:56:59.096874+00', NULL, '\xe3867ff73bc5263c79c132f3a64ae0876b43e6bb646c4a66f2bdb3f4c35a45f0');
INSERT INTO public.witnessed_days VALUES ('acme', '2026-03-03', 6, 1, 3, '2027-01-02 13:56:59.096874+00', NULL, '\x933db2f70ee23a9a94c11526b6851937fe8dac112911ba77b4a3928405a036f6');
INSERT INTO public.witnessed_days VALUES ('acme', '2026-03-06', 6, 1, 2, '2027-01-02 13:56:59.113943+00', NULL, '\x65bf237d641bbc5a31166e483b28448754d06770526118a43afd4f7a060c537f');
INSERT INTO public.witnessed_days VALUES ('leaving', '2026-03-06', 2, 1, 1, '2027-01-02 13:56:59.726232+00', '2027-01-02 13:56:59.853567+00', '\xb94361a0faefb17430601cc30ffc938e57ac713716f43ef09f92e02f041c77fa');
INSERT INTO public.witnesses VALUES ('_system', 3, '2027-01-02 13:56:59.375513+00', '\xe31a1288a43b6de44a6ef5f5291a5b4d58a08d45b10c63a656307009133c9744');
INSERT INTO public.witnesses VALUES ('leaving', 2, '2027-01-02 13:56:59.853567+00', '\xe31a1288a43b6de44a6ef5f5291a5b4d58a08d45b10c63a656307009133c9744');
INSERT INTO public.witnesses VALUES ('acme', 6, '2027-01-02 13:56:59.852428+00', '\xe31a1288a43b6de44a6ef5f5291a5b4d58a08d45b10c63a656307009133c9744');
SELECT pg_catalog.setval('public.batches_id_seq', 33, true);
SELECT pg_catalog.setval('public.export_history_id_seq', 1, false);
SELECT pg_catalog.setval('public.export_outcomes_id_seq', 2, true);
SELECT pg_catalog.setval('public.schema_versions_id_seq', 21, true);
SELECT pg_catalog.setval('public.seal_requests', 8, true);
SELECT pg_catalog.setval('public.stream_parts_id_seq', 1, false);
ALTER TABLE ONLY public.addresses
    ADD CONSTRAINT addresses_pkey PRIMARY KEY (tenant, fingerprint, day);
ALTER TABLE ONLY public.arrivals
    ADD CONSTRAINT arrivals_pkey PRIMARY KEY (tenant);
ALTER TABLE ONLY public.attestations
    ADD CONSTRAINT attestations_pkey PRIMARY KEY (export_id);
ALTER TABLE ONLY public.batches
    ADD CONSTRAINT batches_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.cold_files
    ADD CONSTRAINT cold_files_pkey PRIMARY KEY (tenant, day, name);
ALTER TABLE ONLY public.downloads
    ADD CONSTRAINT downloads_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.erased_events
    ADD CONSTRAINT erased_events_pkey PRIMARY KEY (tenant, "time", received_at, "position", erasure_id);
ALTER TABLE ONLY public.erasure_days
    ADD CONSTRAINT erasure_days_pkey PRIMARY KEY (tenant, day, erasure_id);
ALTER TABLE ONLY public.erasures
    ADD CONSTRAINT erasures_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (tenant, "time", received_at, "position");
ALTER TABLE ONLY public.events_20260303
    ADD CONSTRAINT events_20260303_pkey PRIMARY KEY (tenant, "time", received_at, "position");
ALTER TABLE ONLY public.export_history
    ADD CONSTRAINT export_history_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.export_outcomes
    ADD CONSTRAINT export_outcomes_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.exports
    ADD CONSTRAINT exports_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.exports
    ADD CONSTRAINT exports_tenant_requester_id_idempotency_key_key UNIQUE (tenant, requester_id, idempotency_key);
ALTER TABLE ONLY public.failing_work
    ADD CONSTRAINT failing_work_pkey PRIMARY KEY (kind);
ALTER TABLE ONLY public.feed
    ADD CONSTRAINT feed_pkey PRIMARY KEY (tenant, end_event);
ALTER TABLE ONLY public.heads
    ADD CONSTRAINT heads_pkey PRIMARY KEY (tenant);
ALTER TABLE ONLY public.holds
    ADD CONSTRAINT holds_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.installation
    ADD CONSTRAINT installation_pkey PRIMARY KEY (singleton);
ALTER TABLE ONLY public.intents
    ADD CONSTRAINT intents_pkey PRIMARY KEY (tenant, received_at);
ALTER TABLE ONLY public.item_days
    ADD CONSTRAINT item_days_pkey PRIMARY KEY (tenant, day);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT jobs_export_id_key UNIQUE (export_id);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.ledger_days
    ADD CONSTRAINT ledger_days_pkey PRIMARY KEY (tenant, day);
ALTER TABLE ONLY public.maintenance
    ADD CONSTRAINT maintenance_pkey PRIMARY KEY (singleton);
ALTER TABLE ONLY public.mismatches
    ADD CONSTRAINT mismatches_pkey PRIMARY KEY (tenant, range_from, range_to);
ALTER TABLE ONLY public.outbox
    ADD CONSTRAINT outbox_job_id_generation_key UNIQUE (job_id, generation);
ALTER TABLE ONLY public.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.resends
    ADD CONSTRAINT resends_pkey PRIMARY KEY (batch);
ALTER TABLE ONLY public.rollups
    ADD CONSTRAINT rollups_pkey PRIMARY KEY (destination, tenant, day);
ALTER TABLE ONLY public.schedules
    ADD CONSTRAINT schedules_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.schema_versions
    ADD CONSTRAINT schema_versions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.segments
    ADD CONSTRAINT segments_pkey PRIMARY KEY (tenant, day, index);
ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_pkey PRIMARY KEY (hash);
ALTER TABLE ONLY public.sinks
    ADD CONSTRAINT sinks_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.stream_consumers
    ADD CONSTRAINT stream_consumers_pkey PRIMARY KEY (stream, id);
ALTER TABLE ONLY public.stream_parts
    ADD CONSTRAINT stream_parts_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.stream_points
    ADD CONSTRAINT stream_points_pkey PRIMARY KEY (singleton);
ALTER TABLE ONLY public.stream_shards
    ADD CONSTRAINT stream_shards_pkey PRIMARY KEY (stream, shard);
ALTER TABLE ONLY public.tenant_days
    ADD CONSTRAINT tenant_days_pkey PRIMARY KEY (tenant, day);
ALTER TABLE ONLY public.tenants
    ADD CONSTRAINT tenants_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_hash_key UNIQUE (hash);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.trail
    ADD CONSTRAINT trail_pkey PRIMARY KEY (tenant, "time", received_at, "position");
ALTER TABLE ONLY public.witnessed_days
    ADD CONSTRAINT witnessed_days_pkey PRIMARY KEY (tenant, day, sequence);
ALTER TABLE ONLY public.witnesses
    ADD CONSTRAINT witnesses_pkey PRIMARY KEY (tenant, sequence);
CREATE INDEX addresses_tenant_day_idx ON public.addresses USING btree (tenant, day);
CREATE INDEX batches_tenant_id_idx ON public.batches USING btree (tenant, id) WHERE (refused IS NULL);
CREATE INDEX cold_files_day_tenant_idx ON public.cold_files USING btree (day, tenant) WHERE ((state <> 'live'::text) OR doubled);
CREATE INDEX downloads_export_id_idx ON public.downloads USING btree (export_id);
CREATE INDEX erasure_days_erasure_id_idx ON public.erasure_days USING btree (erasure_id);
CREATE INDEX erasures_tenant_id_idx ON public.erasures USING btree (tenant, id);
CREATE INDEX erasures_tenant_idx ON public.erasures USING btree (tenant) WHERE (completed_at IS NULL);
CREATE INDEX events_fold_ascii_tenant_idx ON ONLY public.events USING btree (public.fold_ascii("left"(action, 200)), tenant);
CREATE INDEX events_20260303_fold_ascii_tenant_idx ON public.events_20260303 USING btree (public.fold_ascii("left"(action, 200)), tenant);
CREATE INDEX events_left_tenant_time_idx ON ONLY public.events USING btree ("left"(actor, 200), tenant, "time") WHERE (actor <> ''::text);
CREATE INDEX events_20260303_left_tenant_time_idx ON public.events_20260303 USING btree ("left"(actor, 200), tenant, "time") WHERE (actor <> ''::text);
CREATE INDEX events_left_tenant_time_idx1 ON ONLY public.events USING btree ("left"(target_id, 200), tenant, "time") WHERE (target_id <> ''::text);
CREATE INDEX events_20260303_left_tenant_time_idx1 ON public.events_20260303 USING btree ("left"(target_id, 200), tenant, "time") WHERE (target_id <> ''::text);
CREATE INDEX events_left_tenant_time_idx2 ON ONLY public.events USING btree ("left"(session_id, 200), tenant, "time") WHERE (session_id <> ''::text);
CREATE INDEX events_20260303_left_tenant_time_idx2 ON public.events_20260303 USING btree ("left"(session_id, 200), tenant, "time") WHERE (session_id <> ''::text);
CREATE INDEX events_tenant_time_hashtext_hashtext1_hashtext2_hashtext3_h_idx ON ONLY public.events USING btree (tenant, "time", hashtext(action), hashtext(status), hashtext(target_type), hashtext(request_id), hashtext(ip_fingerprint));
CREATE INDEX events_20260303_tenant_time_hashtext_hashtext1_hashtext2_ha_idx ON public.events_20260303 USING btree (tenant, "time", hashtext(action), hashtext(status), hashtext(target_type), hashtext(request_id), hashtext(ip_fingerprint));
CREATE UNIQUE INDEX events_tenant_time_identity_idx ON ONLY public.events USING btree (tenant, "time", identity) WHERE (identity IS NOT NULL);
CREATE UNIQUE INDEX events_20260303_tenant_time_identity_idx ON public.events_20260303 USING btree (tenant, "time", identity) WHERE (identity IS NOT NULL);
CREATE INDEX export_history_by_id_at_idx ON public.export_history USING btree (by_id, at) WHERE (change = 'retried'::text);
CREATE INDEX export_history_export_id_idx ON public.export_history USING btree (export_id);
CREATE INDEX exports_requester_id_requested_at_idx ON public.exports USING btree (requester_id, requested_at);
CREATE INDEX exports_status_idx ON public.exports USING btree (status) WHERE (status = ANY (ARRAY['queued'::text, 'processing'::text, 'ready'::text]));
CREATE INDEX exports_tenant_id_idx ON public.exports USING btree (tenant, id);
CREATE INDEX feed_tenant_day_idx ON public.feed USING btree (tenant, day);
CREATE INDEX heads_tenant_idx ON public.heads USING btree (tenant) WHERE (NOT retired);
CREATE INDEX holds_tenant_id_idx ON public.holds USING btree (tenant, id);
CREATE INDEX outbox_sink_id_idx ON public.outbox USING btree (sink_id) WHERE (sink_id IS NOT NULL);
CREATE INDEX outbox_status_due_at_idx ON public.outbox USING btree (status, due_at) WHERE (status <> 'delivered'::text);
CREATE INDEX schedules_tenant_id_idx ON public.schedules USING btree (tenant, id);
CREATE INDEX sessions_expires_at_idx ON public.sessions USING btree (expires_at);
CREATE INDEX sinks_tenant_id_idx ON public.sinks USING btree (tenant, id);
CREATE INDEX stream_parts_accepted_idx ON public.stream_parts USING btree (accepted);
CREATE INDEX stream_parts_shard_last_idx ON public.stream_parts USING btree (shard, last);
CREATE INDEX tenant_days_day_idx ON public.tenant_days USING btree (day);
CREATE INDEX tenant_days_day_tenant_idx ON public.tenant_days USING btree (day, tenant) WHERE ((state = 'open'::text) AND (NOT emptied));
CREATE INDEX tenant_days_tenant_day_idx ON public.tenant_days USING btree (tenant, day) WHERE (state = 'open'::text);
CREATE INDEX tenant_days_tenant_idx ON public.tenant_days USING btree (tenant) WHERE (state = ANY (ARRAY['closed'::text, 'tombstoned'::text]));
CREATE INDEX tenants_name_idx ON public.tenants USING btree (name) WHERE (purged_at IS NULL);
CREATE INDEX trail_fold_ascii_tenant_idx ON public.trail USING btree (public.fold_ascii("left"(action, 200)), tenant);
CREATE INDEX trail_left_tenant_time_idx ON public.trail USING btree ("left"(actor, 200), tenant, "time") WHERE (actor <> ''::text);
CREATE INDEX trail_left_tenant_time_idx1 ON public.trail USING btree ("left"(target_id, 200), tenant, "time") WHERE (target_id <> ''::text);
CREATE INDEX trail_left_tenant_time_idx2 ON public.trail USING btree ("left"(session_id, 200), tenant, "time") WHERE (session_id <> ''::text);
CREATE INDEX trail_tenant_time_hashtext_hashtext1_hashtext2_hashtext3_ha_idx ON public.trail USING btree (tenant, "time", hashtext(action), hashtext(status), hashtext(target_type), hashtext(request_id), hashtext(ip_fingerprint));
CREATE UNIQUE INDEX trail_tenant_time_identity_idx ON public.trail USING btree (tenant, "time", identity) WHERE (identity IS NOT NULL);
ALTER INDEX public.events_fold_ascii_tenant_idx ATTACH PARTITION public.events_20260303_fold_ascii_tenant_idx;
ALTER INDEX public.events_left_tenant_time_idx ATTACH PARTITION public.events_20260303_left_tenant_time_idx;
ALTER INDEX public.events_left_tenant_time_idx1 ATTACH PARTITION public.events_20260303_left_tenant_time_idx1;
ALTER INDEX public.events_left_tenant_time_idx2 ATTACH PARTITION public.events_20260303_left_tenant_time_idx2;
ALTER INDEX public.events_pkey ATTACH PARTITION public.events_20260303_pkey;
ALTER INDEX public.events_tenant_time_hashtext_hashtext1_hashtext2_hashtext3_h_idx ATTACH PARTITION public.events_20260303_tenant_time_hashtext_hashtext1_hashtext2_ha_idx;
ALTER INDEX public.events_tenant_time_identity_idx ATTACH PARTITION public.events_20260303_tenant_time_identity_idx;
CREATE CONSTRAINT TRIGGER legal_pair AFTER INSERT OR UPDATE OF status ON public.exports DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION public.check_export_and_job('id');
CREATE CONSTRAINT TRIGGER legal_pair AFTER INSERT OR UPDATE OF status ON public.jobs DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION public.check_export_and_job('export_id');
CREATE TRIGGER never_changed BEFORE DELETE OR UPDATE OR TRUNCATE ON public.trail FOR EACH STATEMENT EXECUTE FUNCTION public.refuse_change();
CREATE TRIGGER never_updated BEFORE UPDATE ON public.events FOR EACH ROW EXECUTE FUNCTION public.refuse_change();
CREATE TRIGGER only_purged BEFORE DELETE ON public.events FOR EACH ROW WHEN ((current_setting('exhibit.purging'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION public.refuse_change();
CREATE TRIGGER tenant_not_deleted AFTER INSERT ON public.holds FOR EACH ROW EXECUTE FUNCTION public.check_tenant_of_row();
CREATE TRIGGER tenant_not_deleted AFTER INSERT ON public.schedules FOR EACH ROW EXECUTE FUNCTION public.check_tenant_of_row();
CREATE TRIGGER tenant_not_deleted AFTER INSERT ON public.sinks FOR EACH ROW EXECUTE FUNCTION public.check_tenant_of_row();
CREATE TRIGGER tenant_not_deleted AFTER INSERT ON public.tenant_days FOR EACH ROW EXECUTE FUNCTION public.check_tenant_of_row();
CREATE TRIGGER tenant_not_deleted AFTER INSERT ON public.tokens FOR EACH ROW EXECUTE FUNCTION public.check_tenant_of_row();
ALTER TABLE ONLY public.arrivals
    ADD CONSTRAINT arrivals_tenant_fkey FOREIGN KEY (tenant) REFERENCES public.tenants(name);
ALTER TABLE ONLY public.attestations
    ADD CONSTRAINT attestations_export_id_fkey FOREIGN KEY (export_id) REFERENCES public.exports(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.downloads
    ADD CONSTRAINT downloads_export_id_fkey FOREIGN KEY (export_id) REFERENCES public.exports(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.erasure_days
    ADD CONSTRAINT erasure_days_erasure_id_fkey FOREIGN KEY (erasure_id) REFERENCES public.erasures(id);
ALTER TABLE ONLY public.erasures
    ADD CONSTRAINT erasures_tenant_fkey FOREIGN KEY (tenant) REFERENCES public.tenants(name);
ALTER TABLE ONLY public.export_history
    ADD CONSTRAINT export_history_export_id_fkey FOREIGN KEY (export_id) REFERENCES public.exports(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.exports
    ADD CONSTRAINT exports_tenant_fkey FOREIGN KEY (tenant) REFERENCES public.tenants(name);
ALTER TABLE ONLY public.heads
    ADD CONSTRAINT heads_tenant_fkey FOREIGN KEY (tenant) REFERENCES public.tenants(name);
ALTER TABLE ONLY public.holds
    ADD CONSTRAINT holds_tenant_fkey FOREIGN KEY (tenant) REFERENCES public.tenants(name);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT jobs_export_id_fkey FOREIGN KEY (export_id) REFERENCES public.exports(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.mismatches
    ADD CONSTRAINT mismatches_tenant_fkey FOREIGN KEY (tenant) REFERENCES public.tenants(name);
ALTER TABLE ONLY public.outbox
    ADD CONSTRAINT outbox_job_id_fkey FOREIGN KEY (job_id) REFERENCES public.jobs(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.outbox
    ADD CONSTRAINT outbox_sink_id_fkey FOREIGN KEY (sink_id) REFERENCES public.sinks(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.schedules
    ADD CONSTRAINT schedules_tenant_fkey FOREIGN KEY (tenant) REFERENCES public.tenants(name);
ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_token_id_fkey FOREIGN KEY (token_id) REFERENCES public.tokens(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.sinks
    ADD CONSTRAINT sinks_tenant_fkey FOREIGN KEY (tenant) REFERENCES public.tenants(name);
ALTER TABLE ONLY public.tenant_days
    ADD CONSTRAINT tenant_days_tenant_fkey FOREIGN KEY (tenant) REFERENCES public.tenants(name);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_tenant_fkey FOREIGN KEY (tenant) REFERENCES public.tenants(name);
