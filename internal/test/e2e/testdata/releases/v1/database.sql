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
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.arrivals (
    tenant text NOT NULL COLLATE pg_catalog."C",
    received_at timestamp with time zone NOT NULL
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
CREATE TABLE public.downloads (
    id text NOT NULL COLLATE pg_catalog."C",
    export_id text NOT NULL COLLATE pg_catalog."C",
    by_name text NOT NULL,
    by_id text NOT NULL,
    served_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    first_byte bigint NOT NULL,
    confirmed_at timestamp with time zone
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
CREATE TABLE public.events_20260302 (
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
    queued_at timestamp with time zone NOT NULL,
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
    CONSTRAINT exports_check CHECK ((range_from < range_to)),
    CONSTRAINT exports_check1 CHECK (((status <> 'processing'::text) OR ((lease_token IS NOT NULL) AND (lease_until IS NOT NULL)))),
    CONSTRAINT exports_check2 CHECK (((status = ANY (ARRAY['ready'::text, 'expired'::text])) = ((result IS NOT NULL) AND (expires_at IS NOT NULL)))),
    CONSTRAINT exports_status_check CHECK ((status = ANY (ARRAY['queued'::text, 'processing'::text, 'ready'::text, 'expired'::text, 'failed'::text, 'cancelled'::text])))
);
CREATE TABLE public.heads (
    tenant text NOT NULL COLLATE pg_catalog."C",
    sequence bigint DEFAULT 0 NOT NULL,
    head jsonb,
    anchored boolean DEFAULT false NOT NULL,
    drained_at timestamp with time zone,
    wanted_at timestamp with time zone,
    halted text DEFAULT ''::text NOT NULL,
    rollback jsonb,
    kept_sequence bigint DEFAULT 0 NOT NULL,
    kept_at timestamp with time zone
);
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
    CONSTRAINT jobs_status_check CHECK ((status = ANY (ARRAY['queued'::text, 'active'::text, 'succeeded'::text, 'failed'::text, 'cancelled'::text])))
);
CREATE TABLE public.ledger_days (
    tenant text NOT NULL COLLATE pg_catalog."C",
    day date NOT NULL,
    segments bigint NOT NULL,
    count bigint NOT NULL,
    last_received timestamp with time zone NOT NULL,
    purged_at timestamp with time zone,
    root bytea NOT NULL
);
CREATE TABLE public.maintenance (
    singleton boolean DEFAULT true NOT NULL,
    due_at timestamp with time zone NOT NULL,
    lease_token text,
    lease_until timestamp with time zone,
    report jsonb,
    CONSTRAINT maintenance_singleton_check CHECK (singleton)
);
CREATE TABLE public.outbox (
    id text NOT NULL COLLATE pg_catalog."C",
    job_id text NOT NULL COLLATE pg_catalog."C",
    generation integer NOT NULL,
    status text DEFAULT 'pending'::text NOT NULL,
    attempts integer DEFAULT 0 NOT NULL,
    due_at timestamp with time zone NOT NULL,
    failing_since timestamp with time zone,
    last_error text DEFAULT ''::text NOT NULL,
    created_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    delivered_at timestamp with time zone,
    dead_at timestamp with time zone,
    CONSTRAINT outbox_status_check CHECK ((status = ANY (ARRAY['pending'::text, 'processing'::text, 'delivered'::text, 'dead'::text])))
);
CREATE TABLE public.quota_lock (
);
CREATE TABLE public.retention_lock (
);
CREATE TABLE public.rollups (
    destination text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL COLLATE pg_catalog."C",
    day date NOT NULL,
    segments bigint NOT NULL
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
    expires_at timestamp with time zone NOT NULL
);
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
    lease_until timestamp with time zone
);
CREATE TABLE public.tenant_days (
    tenant text NOT NULL COLLATE pg_catalog."C",
    day date NOT NULL,
    state text DEFAULT 'open'::text NOT NULL,
    CONSTRAINT tenant_days_state_check CHECK ((state = ANY (ARRAY['open'::text, 'closed'::text, 'tombstoned'::text, 'purged'::text])))
);
CREATE TABLE public.tenants (
    name text NOT NULL COLLATE pg_catalog."C",
    retention_days integer DEFAULT 180 NOT NULL,
    allow_details boolean DEFAULT false NOT NULL,
    shards integer DEFAULT 4 NOT NULL,
    rate_limit integer DEFAULT 0 NOT NULL,
    created_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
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
    CONSTRAINT tokens_role_check CHECK ((role = ANY (ARRAY['writer'::text, 'reader'::text, 'admin'::text, 'operator'::text])))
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
ALTER TABLE ONLY public.events ATTACH PARTITION public.events_20260302 FOR VALUES FROM ('2026-03-02 00:00:00+00') TO ('2026-03-03 00:00:00+00');
ALTER TABLE ONLY public.events ATTACH PARTITION public.events_20260303 FOR VALUES FROM ('2026-03-03 00:00:00+00') TO ('2026-03-04 00:00:00+00');
INSERT INTO public.batches OVERRIDING SYSTEM VALUE VALUES (2, '_system', '2026-12-25', '2026-12-25 09:31:34.545065+00', '\x00066371fd6dbaa900066371fd6dbaa9000000009369bf85a4e9c35075caf5d31c4329421952e7dae076d9895277f130f806099c', '\x1aeae647ff9c4a58ad198fa41328b09e98b477675c2a2386543bd4192f2840c3', NULL);
INSERT INTO public.batches OVERRIDING SYSTEM VALUE VALUES (6, '_system', '2026-12-25', '2026-12-25 09:31:34.602233+00', '\x00066371fd6e99f900066371fd6e99f900000000127de898d356c5431a9f6efccbdebc1596606125ead1ff9a0cc587ab2e8ed279', '\xae909119c7539bc8bd9078b2dea4a1cd248e7edcbf6fbe029ae7b22a44925c14', NULL);
INSERT INTO public.batches OVERRIDING SYSTEM VALUE VALUES (7, '_system', '2026-12-25', '2026-12-25 09:31:34.689507+00', '\x00066371fd6feee300066371fd6feee300000000f2fafcba963094d7e275441ef90285c1ebfc693141d0b7efeae81155bd88db66', '\x5abb84344077ee9d43c29fc3eadb55ff8218577c60adcdd1baa09c7fa670eef9', NULL);
INSERT INTO public.batches OVERRIDING SYSTEM VALUE VALUES (8, '_system', '2026-12-25', '2026-12-25 09:31:34.701175+00', '\x00066371fd701c7700066371fd701c77000000009da8604dda4fa73e11f08f1cbc7f21ca95db8fd2a2480077d1d80a4d5edd991c', '\x9d12992eaec3ea3e3b713d99423cc2039f2afed11cad562c0131e19fc90e822b', NULL);
INSERT INTO public.batches OVERRIDING SYSTEM VALUE VALUES (9, '_system', '2026-12-25', '2026-12-25 09:31:34.703192+00', '\x00066371fd70245800066371fd70245800000000cc9acd74cf49c83e96e5b95fdbabe4baa16df88071341193f8f2543794e69935', '\xa34bd86099ad4a1eb0928c4ba2ce11087b8c8ded5ddfac873166dc00b26889df', NULL);
INSERT INTO public.batches OVERRIDING SYSTEM VALUE VALUES (10, '_system', '2026-12-25', '2026-12-25 09:31:34.725017+00', '\x00066371fd6f530e00066371fd70799900000000474a69e60948757ae5a98ae18263d86e33a808045c586f731239fd956b790cfc', '\xfd70677d7608b1547c317ce40a5ab1d248291fb3f0d618a0f65b9f85204b245b', NULL);
INSERT INTO public.batches OVERRIDING SYSTEM VALUE VALUES (11, '_system', '2026-12-25', '2026-12-25 09:31:34.734467+00', '\x00066371fd709e8300066371fd709e8300000000eb0a3458a7bf0747710f4f8b6d677b1ad55c7bbf37f80c8e630842fe01cc8721', '\x89dc98f5843d47bd60864a9058089c3bc29bf540210c2eca71540255f8492f78', NULL);
INSERT INTO public.batches OVERRIDING SYSTEM VALUE VALUES (12, '_system', '2026-12-25', '2026-12-25 09:31:34.748779+00', '\x00066371fd70d66b00066371fd70d66b00000000d202586ba7281a79d41b215fb0b40d9e02c035edd46867f6e822f451bf5a5f3b', '\x687705061169206dca7d42c687a9c5f3a5ad75534e2718cc0b3e1d87aa87883f', NULL);
INSERT INTO public.batches OVERRIDING SYSTEM VALUE VALUES (13, '_system', '2026-12-25', '2026-12-25 09:31:34.868791+00', '\x00066371fd72ab3700066371fd72ab37000000000769b122e84a2b2380716ea38b9a95c8a6fdfd4922e6f992960da57ac7598098', '\xc4afe807703cc57c99c1863ca11d7857ec78dfeca0ef6ce944730d0a22414554', NULL);
INSERT INTO public.batches OVERRIDING SYSTEM VALUE VALUES (14, 'acme', '2026-03-03', '2026-12-25 09:31:35.009911+00', '\x00064c136605a70000066371fd74d27700000000dd724ff6e423301f1f6fd3cad6ab49cdb1d9b2718f30a9ac8ce6f41bc30e0bc400064c136614e94000066371fd74d27700000001be35fd787b8f045656346c28a8ba0edbc2d64735e2b78146ac9b82a4176f92ab00064c1366242b8000066371fd74d2770000000287f80aa8dcea2e6caadc15537a38bea7d206f2ca99ceffe2342baff48ea91522', '\x59f9312cfe5c77ae05083063c35621858742d7617eaba0fc9fdf6841f649bc03', NULL);
INSERT INTO public.batches OVERRIDING SYSTEM VALUE VALUES (15, '_system', '2026-12-25', '2026-12-25 09:31:35.0209+00', '\x00066371fd74fd6400066371fd74fd6400000000465b942023841f34335ba621a84290d721792834029d4dfef4c3e3af8ce33234', '\x2357ce051ce756b46d91973bef2848b71f5787818412afbeaaa3b6b5291d56c2', NULL);
INSERT INTO public.downloads VALUES ('01a2ac8a-9b9a-7807-9522-b41810c66bdd', '01a2ac8a-9b42-7cc5-a977-cecb31b3da78', 'admin', '01a2ac8a-9ad0-7743-935c-9fc96e234a4b', '2026-12-25 09:31:34.683075+00', 0, NULL);
INSERT INTO public.events_20260302 VALUES ('2026-03-02 00:00:00+00', '2026-12-25 09:31:34.589785+00', 3, 'acme', 'acme/4', 'auditor@example.com', 'file.read', 'unknown', '', '', '', '', 'password=[REDACTED]', '', '', 'k1:8b17dfb91959c12ebb56fa0f', 'k1:393783812fe2b775cf0741cf', '\x5ce95b0975ed8d12fb6d6a3de3df92fdcb7ea5532c749e946cf665b1371273c8', '\x5528b3d718732012958ce8a189d30e0f', '\x8352774303e8311afd0fcb372fbaf522', '{"size":12345678901234567890}');
INSERT INTO public.events_20260302 VALUES ('2026-03-02 00:00:01+00', '2026-12-25 09:31:34.589785+00', 4, 'acme', 'acme/5', 'auditor@example.com', 'file.read', 'unknown', '', '', '', '', 'password=[REDACTED]', '', '', 'k1:8b17dfb91959c12ebb56fa0f', 'k1:393783812fe2b775cf0741cf', '\x5ddd18780ad1e5999170244ab064fb178032bc20cbf46a2cda6ac9679bfb5d24', '\x04b9f08a7914ab520610ba624b1d14db', '\xcb9d489efc095508fe8d7c09b0ab5dd6', '{"size":12345678901234567890}');
INSERT INTO public.events_20260302 VALUES ('2026-03-02 00:00:02+00', '2026-12-25 09:31:34.589785+00', 5, 'acme', 'acme/6', 'auditor@example.com', 'file.read', 'unknown', '', '', '', '', 'password=[REDACTED]', '', '', 'k1:8b17dfb91959c12ebb56fa0f', 'k1:393783812fe2b775cf0741cf', '\x4b6f6405dc4d9d39c5dec06716e3a526f243e843821a0b5ee13a7b9641ae83c0', '\x791e4ae73f7bf0b9f0d162f2ef8ef165', '\x2b62369f129289694baf2fd6879ac8cf', '{"size":12345678901234567890}');
INSERT INTO public.events_20260303 VALUES ('2026-03-03 00:00:00+00', '2026-12-25 09:31:34.589785+00', 6, 'acme', 'acme/7', 'auditor@example.com', 'file.read', 'unknown', '', '', '', '', 'password=[REDACTED]', '', '', 'k1:8b17dfb91959c12ebb56fa0f', 'k1:393783812fe2b775cf0741cf', '\xadbcad8bddc381494953d04424d65f3e1c9cc5393a6aca591d32315fd5b53ad1', '\x0bd91d3042c71c23ce52c0e03663e540', '\x709d33c92cd6a228927ec5920eedb129', '{"size":12345678901234567890}');
INSERT INTO public.events_20260303 VALUES ('2026-03-03 00:00:01+00', '2026-12-25 09:31:34.589785+00', 7, 'acme', 'acme/8', 'auditor@example.com', 'file.read', 'unknown', '', '', '', '', 'password=[REDACTED]', '', '', 'k1:8b17dfb91959c12ebb56fa0f', 'k1:393783812fe2b775cf0741cf', '\x932ca607ae231e5935e38220ba40f050843967186393537ccb5d94cd2818f2bd', '\x5f40d959b7fd5671e3a99f1a1521f986', '\xc7c8aa149fc375a4f8a66811cbb83b4d', '{"size":12345678901234567890}');
INSERT INTO public.events_20260303 VALUES ('2026-03-03 00:00:02+00', '2026-12-25 09:31:34.589785+00', 8, 'acme', 'acme/9', 'auditor@example.com', 'file.read', 'unknown', '', '', '', '', 'password=[REDACTED]', '', '', 'k1:8b17dfb91959c12ebb56fa0f', 'k1:393783812fe2b775cf0741cf', '\x692d0a8b5f34659d904a3e89e4c4fb1e1ff406fcab82a7897244406c549ec219', '\xbb297cf8c5e6a6ee828f39ff8a4f275e', '\x89f4d3bc98b3cc4df6e6d877c9624c03', '{"size":12345678901234567890}');
INSERT INTO public.events_20260303 VALUES ('2026-03-03 00:01:00+00', '2026-12-25 09:31:35.009911+00', 0, 'acme', 'acme/10', 'auditor@example.com', 'file.read', 'unknown', '', '', '', '', 'password=[REDACTED]', '', '', 'k2:00beb031259a38668853bc0f', 'k2:1653fbfbcc79cf7386b519fd', '\x7dda4cc03be7ce053d0a213f6ae4f68455da2ebe892fcba355d5d63164ddef58', '\xcd779ab2a8e94db08fdf4ce30a8103e1', '\xcac0e24c827bf00f7c385a5bbe0c0bca', '{"size":12345678901234567890}');
INSERT INTO public.events_20260303 VALUES ('2026-03-03 00:01:01+00', '2026-12-25 09:31:35.009911+00', 1, 'acme', 'acme/11', 'auditor@example.com', 'file.read', 'unknown', '', '', '', '', 'password=[REDACTED]', '', '', 'k2:00beb031259a38668853bc0f', 'k2:1653fbfbcc79cf7386b519fd', '\x2ae96be89977b8a48a7b7fa29cfcd20ec29b593076b8cb3ce0a099a99887e5a4', '\x8046c4da76444aa22c88bb4c933d4a77', '\x2cb50ffba919326398a5725942211796', '{"size":12345678901234567890}');
INSERT INTO public.events_20260303 VALUES ('2026-03-03 00:01:02+00', '2026-12-25 09:31:35.009911+00', 2, 'acme', 'acme/12', 'auditor@example.com', 'file.read', 'unknown', '', '', '', '', 'password=[REDACTED]', '', '', 'k2:00beb031259a38668853bc0f', 'k2:1653fbfbcc79cf7386b519fd', '\x8aa9ed51174c28bec0e195c7b21b71285850b2b4f1a3fe8fa3ba9b9bfce428e1', '\xaeddf72c2a883c2ed4a043fc79627cc0', '\x098ce9abf11f77b7a6bfa0ee15101b07', '{"size":12345678901234567890}');
INSERT INTO public.exports VALUES ('01a2ac8a-9b42-7cc5-a977-cecb31b3da78', 'acme', 'ready', '2026-03-02 00:00:00+00', '2026-03-04 00:00:00+00', 'UTC', '{}', 'Access review', '{"format": "csv"}', 'admin', '01a2ac8a-9ad0-7743-935c-9fc96e234a4b', '2026-12-25 09:31:34.59543+00', '2026-12-25 09:31:34.59543+00', NULL, '\x453c336061181b8c331185eb29e9eff5', 'u475qbqmysvgk25hih6iocezsb', '2026-12-25 09:31:49.630991+00', '2026-12-25 09:31:34.630991+00', '2026-12-25 09:31:34.64943+00', '2126-12-01 09:31:34.64943+00', '{"size": 4981, "sha256": "e44645dc327aad53d2603ccae7780a8ac5a2c5833f5d67fd89c31cebf53ef62f", "cut_off": "2026-12-25T09:31:34.612299Z", "record_count": 6, "signer_key_id": "d9bd557ad513a68074f1055b958f226c", "manifest_sha256": "e76b871daf87b6bfb7d7b53ee4a8f7334f7f3c3c5260a0199c3468f91facbf17"}', 'exports/01a2ac8a-9b42-7cc5-a977-cecb31b3da78/attempts/u475qbqmysvgk25hih6iocezsb.zip', '');
INSERT INTO public.exports VALUES ('01a2ac8a-9ce5-785b-86d8-e47e909f3885', 'acme', 'queued', '2026-03-02 00:00:00+00', '2026-03-04 00:00:00+00', 'UTC', '{}', 'Access review', '{"format": "csv"}', 'admin', '01a2ac8a-9ad0-7743-935c-9fc96e234a4b', '2026-12-25 09:31:35.014106+00', '2026-12-25 09:31:35.014106+00', NULL, '\x453c336061181b8c331185eb29e9eff5', NULL, NULL, NULL, NULL, NULL, NULL, '', '');
INSERT INTO public.heads VALUES ('default', 0, NULL, false, NULL, NULL, '', NULL, 0, NULL);
INSERT INTO public.heads VALUES ('_system', 1, '{"days": 1, "root": "769921bc4fecb4c33bd7576f7ce191b7ecdee9230b5713495dfd52c6458e159a", "as_of": "2026-12-25T09:31:34.545019Z", "tenant": "_system", "previous": "0000000000000000000000000000000000000000000000000000000000000000", "sequence": 1, "rollbacks": 0, "signature": "wRliA98vHL1ovIYRrduZT4UUnT8yS7fn1Cb7RKLv6drI7rEnzqql7Y2aSlSyTLuiBFAlNdBJWFTZVVzt9K2XAw==", "public_key": "Lg5ocBoJODKHSCQiaoznnwtHvjHtG8mM7pM4WHPxtkI="}', true, '2026-12-25 09:31:34.513509+00', NULL, '', NULL, 0, NULL);
INSERT INTO public.heads VALUES ('acme', 3, '{"days": 3, "root": "d4a9001ad8df5703a79cbde25cfbe53752c01ca88c0c60baa28b81cf933eabf2", "as_of": "2026-12-25T09:31:34.747327Z", "tenant": "acme", "previous": "a1fcd4c2a75b9e3895d55b08486641c487a3b3ea179dbc84499f08187b42c34e", "sequence": 3, "rollbacks": 0, "signature": "yYNAGWs7KgKmAFl+2M5cJOQcT1pA+XgwLcGfvtMP4utbtBzipxV2QdNyxBqhTehBI9U3uM2PKM8YzS4ykuvgBg==", "public_key": "Lg5ocBoJODKHSCQiaoznnwtHvjHtG8mM7pM4WHPxtkI="}', true, '2026-12-25 09:31:34.744289+00', '2026-12-25 09:31:34.711525+00', '', NULL, 0, NULL);
INSERT INTO public.holds VALUES ('01a2ac8a-9bac-7385-b207-3cd43a2343b3', 'acme', '2026-03-02 00:00:00+00', '9999-12-31 23:59:59+00', 'Litigation', 'admin', '2026-12-25 09:31:34.700569+00', '', NULL);
INSERT INTO public.installation VALUES (true, 'postgres', '\x2e0e68701a093832874824226a8ce79f0b47be31ed1bc98cee93385873f1b642', '{"\\x749f4c8f8d07c352b48d1c0e460b43975811929e1ef41809ef2356dff5bbf548","\\xf006bbb2aca2326a65a07ffdce116522ed7ddeda1003a3dcf645a832ef481584"}', '\xc8ef96ba437bdb6a7dad92065a424f9f870a13411ddc5fcc46869fc4c8c7a768', '\x8da173f4162a82c6258b4a0f2456ac8eb721326490614e950924adc66c718ed2', '2026-12-25 09:31:34.477136+00');
INSERT INTO public.jobs VALUES ('01a2ac8a-9b46-7b91-b9df-b182a3c2df44', '01a2ac8a-9b42-7cc5-a977-cecb31b3da78', 'succeeded', 1, 1, 6, 6, '', '');
INSERT INTO public.jobs VALUES ('01a2ac8a-9cea-74e9-9473-ff87387eb902', '01a2ac8a-9ce5-785b-86d8-e47e909f3885', 'queued', 0, 1, 0, 0, '', '');
INSERT INTO public.ledger_days VALUES ('_system', '2026-12-25', 1, 1, '2026-12-25 09:31:34.481517+00', NULL, '\x75ce22dbc34dafc7f04a4d6e9dc9f25809ec9ba7e9250a02026d9cc99e9823c6');
INSERT INTO public.ledger_days VALUES ('acme', '2026-03-02', 1, 3, '2026-12-25 09:31:34.589785+00', NULL, '\x20e4c7d8ea4252566945b3add495f78687a9548502086695bd7d693a4a7de2b4');
INSERT INTO public.ledger_days VALUES ('acme', '2026-03-03', 1, 3, '2026-12-25 09:31:34.589785+00', NULL, '\x7080ce570547dc4ff3f155a43c1fd013acf5bb685122e9952e2d5b6256c006ec');
INSERT INTO public.ledger_days VALUES ('acme', '2026-03-01', 1, 3, '2026-12-25 09:31:34.589785+00', '2026-12-25 09:31:34.747327+00', '\xefb0a6cabf67c6b91a7754ec343fbee77ddfa02c5e349ccd5bf0b4c068af8c76');
INSERT INTO public.maintenance VALUES (true, '2026-12-25 10:31:34.867988+00', NULL, '2026-12-25 09:31:49.704487+00', '{"errors": [], "purged": [{"day": "2026-03-01", "events": 3, "tenant": "acme"}], "dry_run": false, "started_at": "2026-12-25T09:31:34.704685Z", "days_purged": 1, "finished_at": "2026-12-25T09:31:34.867455Z", "rows_pruned": 0, "events_purged": 3, "exports_failed": 0, "objects_deleted": 0, "uploads_aborted": 0, "packages_expired": 0}');
INSERT INTO public.outbox VALUES ('01a2ac8a-9b48-7622-8307-4be0c5ceac2d', '01a2ac8a-9b46-7b91-b9df-b182a3c2df44', 1, 'delivered', 1, '2026-12-25 09:31:37.608065+00', NULL, '', '2026-12-25 09:31:34.601308+00', '2026-12-25 09:31:34.61192+00', NULL);
INSERT INTO public.outbox VALUES ('01a2ac8a-9ceb-776c-8c22-1f0b81335da4', '01a2ac8a-9cea-74e9-9473-ff87387eb902', 1, 'pending', 0, '2026-12-25 09:31:35.020324+00', NULL, '', '2026-12-25 09:31:35.020324+00', NULL, NULL);
INSERT INTO public.schema_versions VALUES (1, 0, true, '2026-12-25 09:31:34.399802');
INSERT INTO public.schema_versions VALUES (2, 1, true, '2026-12-25 09:31:34.406065');
INSERT INTO public.schema_versions VALUES (3, 2, true, '2026-12-25 09:31:34.41119');
INSERT INTO public.schema_versions VALUES (4, 3, true, '2026-12-25 09:31:34.420971');
INSERT INTO public.schema_versions VALUES (5, 4, true, '2026-12-25 09:31:34.428563');
INSERT INTO public.schema_versions VALUES (6, 5, true, '2026-12-25 09:31:34.441127');
INSERT INTO public.schema_versions VALUES (7, 6, true, '2026-12-25 09:31:34.444849');
INSERT INTO public.schema_versions VALUES (8, 7, true, '2026-12-25 09:31:34.446754');
INSERT INTO public.schema_versions VALUES (9, 8, true, '2026-12-25 09:31:34.449885');
INSERT INTO public.segments VALUES ('_system', '2026-12-25', 0, '2026-12-25 09:31:34.545019+00', 1, '2026-12-25 09:31:34.481517+00', '2026-12-25 09:31:34.481517+00', '2026-12-25 09:31:34.481517+00', '2026-12-25 09:31:34.481517+00', '\xee5b1c2115d7cc51cc0f3ad8956562419c6e0ebddc95fb9e1cfae3d2f510b8f7', '\x00066371fd6cc26d00066371fd6cc26d0000000033a7fdd901b5e3da07ab3610e5bd71f161f7643b9bbf2fa2c376f93cad3e9369');
INSERT INTO public.segments VALUES ('acme', '2026-03-02', 0, '2026-12-25 09:31:34.612299+00', 3, '2026-03-02 00:00:00+00', '2026-03-02 00:00:02+00', '2026-12-25 09:31:34.589785+00', '2026-12-25 09:31:34.589785+00', '\x04acc93b6c9ab37565dc6591bad044c1480239b4e31341a757e0c1c5058d1a35', '\x00064bff449ac00000066371fd6e69590000000363c1b517c18f2135db439fe9ce613fd5f4c1e8498ec32ea9b4e00791cc48525900064bff44aa024000066371fd6e69590000000448775aec268300333036af9792f429848435c9ce99d626a8c4a82376b26b4b9300064bff44b9448000066371fd6e69590000000563b1f4db4fd64261422d13d751d625b0320f76e346f1e2282d80603e6dbb8699');
INSERT INTO public.segments VALUES ('acme', '2026-03-03', 0, '2026-12-25 09:31:34.612299+00', 3, '2026-03-03 00:00:00+00', '2026-03-03 00:00:02+00', '2026-12-25 09:31:34.589785+00', '2026-12-25 09:31:34.589785+00', '\x2af0f12f6eebf510a76a2a9c8775fe8c554c56e01665694ee9204d520bede911', '\x00064c136272200000066371fd6e695900000006f577f0d6d5d8b30203d43eb4f20055680e0b5d8498c95e3e20a2d9ef404d904500064c136281624000066371fd6e695900000007ae871c97fc9f955e8a34ac785e1f0463a0d992754da9c51fd7d4e179ac5a022000064c136290a48000066371fd6e695900000008a77899eaf655595797be51cb6a145c3359b04e0ff42e2f044b9a6fc9cbd09dce');
INSERT INTO public.stream_points VALUES (true, 0);
INSERT INTO public.tenant_days VALUES ('acme', '2026-03-02', 'open');
INSERT INTO public.tenant_days VALUES ('acme', '2026-03-03', 'open');
INSERT INTO public.tenant_days VALUES ('acme', '2026-03-01', 'purged');
INSERT INTO public.tenants VALUES ('default', 180, false, 4, 0, '2026-12-25 09:31:34.408781+00');
INSERT INTO public.tenants VALUES ('_system', 0, true, 4, 0, '2026-12-25 09:31:34.408977+00');
INSERT INTO public.tenants VALUES ('acme', 0, false, 4, 0, '2026-12-25 09:31:34.539646+00');
INSERT INTO public.tokens VALUES ('01a2ac8a-9ad0-7743-935c-9fc96e234a4b', '\x6f54a5ee43ebac63b8fd3ff6f2751590b84338bb9f321afd26c6b70cc4caae56', 'admin', 'operator', NULL, '2026-12-25 09:31:34.480838+00', NULL, NULL);
INSERT INTO public.trail VALUES ('2026-12-25 09:31:34.481517+00', '2026-12-25 09:31:34.481517+00', 0, '_system', '', 'exhibit:setup', 'token.create', 'success', 'token', '01a2ac8a-9ad0-7743-935c-9fc96e234a4b', '', '', 'operator named admin', '', '', '', '', '\x164f3dc2df31a4e6151b0d252a41fabe1c5a89c25d715d579ca547b3b9fee778', '\x745ac4995b19ced3199ccc251bd17907', NULL, '{"role":"operator"}');
INSERT INTO public.trail VALUES ('2026-12-25 09:31:34.545065+00', '2026-12-25 09:31:34.545065+00', 0, '_system', '', 'admin', 'tenant.create', 'success', 'tenant', 'acme', '01a2ac8a-9ad0-7743-935c-9fc96e234a4b', '', 'retention_days 0, allow_details false, shards 4, rate_limit 0', '', '', '', '', '\x4c35ed4589b6899019724018dffdd02ff488c86ad97216d535c3ea75e31e743a', '\xe38243f21aeaf108f5439861772b8de8', NULL, '{"role":"operator","tenant":"acme"}');
INSERT INTO public.trail VALUES ('2026-12-25 09:31:34.602233+00', '2026-12-25 09:31:34.602233+00', 0, '_system', '', 'admin', 'export.request', 'success', 'export', '01a2ac8a-9b42-7cc5-a977-cecb31b3da78', '01a2ac8a-9ad0-7743-935c-9fc96e234a4b', '', 'Access review', '', '', '', '', '\x1c8ad3ef0b51876e41f5a66a9200a24948e3b7caebd7a96c2ab33d910dfff6a2', '\x20f6b4add7e412ba79a56f3b359617e9', NULL, '{"allow_damaged":"false","format":"csv","from":"2026-03-02T00:00:00.000000Z","include_details":"false","role":"operator","tenant":"acme","to":"2026-03-04T00:00:00.000000Z"}');
INSERT INTO public.trail VALUES ('2026-12-25 09:31:34.689507+00', '2026-12-25 09:31:34.689507+00', 0, '_system', '', 'admin', 'export.download', 'success', 'export', '01a2ac8a-9b42-7cc5-a977-cecb31b3da78', '01a2ac8a-9ad0-7743-935c-9fc96e234a4b', '', '', '', '', '', '', '\x343384a57737230e07860f2f8ca89a5c4d0d1fd8ced8b143d181abd790ac9f3d', '\xa05604ab324b548f65f007a89212892f', NULL, '{"download":"01a2ac8a-9b9a-7807-9522-b41810c66bdd","offset":"0","role":"operator","sha256":"e44645dc327aad53d2603ccae7780a8ac5a2c5833f5d67fd89c31cebf53ef62f","tenant":"acme"}');
INSERT INTO public.trail VALUES ('2026-12-25 09:31:34.701175+00', '2026-12-25 09:31:34.701175+00', 0, '_system', '', 'admin', 'hold.place', 'success', 'hold', '01a2ac8a-9bac-7385-b207-3cd43a2343b3', '01a2ac8a-9ad0-7743-935c-9fc96e234a4b', '', 'Litigation', '', '', '', '', '\x3de8eeb571dcbb66ac83f4b6b30b8de103ed9b0091ca0a6b572c8b10f8c97907', '\x1099d5bbc0aa7c70549f72cde5398ca7', NULL, '{"from":"2026-03-02T00:00:00.000000Z","role":"operator","tenant":"acme","to":"9999-12-31T23:59:59.000000Z"}');
INSERT INTO public.trail VALUES ('2026-12-25 09:31:34.703192+00', '2026-12-25 09:31:34.703192+00', 0, '_system', '', 'admin', 'tenant.update', 'success', 'tenant', 'acme', '01a2ac8a-9ad0-7743-935c-9fc96e234a4b', '', 'retention_days 1, allow_details false, shards 4, rate_limit 0', '', '', '', '', '\xd1fd958876676eefffcc64518307db02d36aeefde6bb47f2cf9357418025dca8', '\xc60587ab88815ad1c7ca5efcacaa89c9', NULL, '{"before":"retention_days 0, allow_details false, shards 4, rate_limit 0","role":"operator","tenant":"acme"}');
INSERT INTO public.trail VALUES ('2026-12-25 09:31:34.649614+00', '2026-12-25 09:31:34.725017+00', 0, '_system', '', 'exhibit:worker', 'export.build', 'success', 'export', '01a2ac8a-9b42-7cc5-a977-cecb31b3da78', '', '', '6 records, sha256 e44645dc327aad53d2603ccae7780a8ac5a2c5833f5d67fd89c31cebf53ef62f', '', '', '', '', '\x9fd3df6926cc49266ba1000353faefc6bdd31fb692c41f977a9198200a0fcd58', '\x33ab90374cef38391cceba2e6a6fab92', NULL, '{"damaged":"false","manifest_sha256":"e76b871daf87b6bfb7d7b53ee4a8f7334f7f3c3c5260a0199c3468f91facbf17","role":"operator","tenant":"acme"}');
INSERT INTO public.trail VALUES ('2026-12-25 09:31:34.734467+00', '2026-12-25 09:31:34.734467+00', 0, '_system', '', 'admin', 'day.purge', 'success', 'day', 'acme/2026-03-01', '01a2ac8a-9ad0-7743-935c-9fc96e234a4b', '', '3 events, older than the retention of 1 days', '', '', '', '', '\x63e01497f23da63a24d5a134ff35c28c16908ed9e3bdb463f8823fffcc025399', '\xb386e27345390aa52f67a053d94e6692', NULL, '{"role":"operator","tenant":"acme"}');
INSERT INTO public.trail VALUES ('2026-12-25 09:31:34.748779+00', '2026-12-25 09:31:34.748779+00', 0, '_system', '', 'exhibit:sealer', 'ledger.tombstone', 'success', 'ledger', 'acme', '', '', 'head 3 purges 1 days: [2026-03-01]', '', '', '', '', '\x8a32baf76d7593b66e3285f6fb81a94fbd2a519711a8465ef2298f96ea446780', '\x932ddf4a399d34d1f524ab96d0fa625c', NULL, '{"role":"operator","tenant":"acme"}');
INSERT INTO public.trail VALUES ('2026-12-25 09:31:34.868791+00', '2026-12-25 09:31:34.868791+00', 0, '_system', '', 'admin', 'tenant.update', 'success', 'tenant', 'acme', '01a2ac8a-9ad0-7743-935c-9fc96e234a4b', '', 'retention_days 0, allow_details false, shards 4, rate_limit 0', '', '', '', '', '\xed570fbfa05aacebbdadd2cd7a56a28b2910b7d2f8578bf0f2237edeba2125ca', '\x1ba174b1c95d3ef239b8ed2287de429b', NULL, '{"before":"retention_days 1, allow_details false, shards 4, rate_limit 0","role":"operator","tenant":"acme"}');
INSERT INTO public.trail VALUES ('2026-12-25 09:31:35.0209+00', '2026-12-25 09:31:35.0209+00', 0, '_system', '', 'admin', 'export.request', 'success', 'export', '01a2ac8a-9ce5-785b-86d8-e47e909f3885', '01a2ac8a-9ad0-7743-935c-9fc96e234a4b', '', 'Access review', '', '', '', '', '\x2cad8ef390a1765c19de821c1635bfdeb76d9ff66d70a2ed021464b24d5e3c9c', '\x092b1cc9388cb9dec28743d7f3abe6da', NULL, '{"allow_damaged":"false","format":"csv","from":"2026-03-02T00:00:00.000000Z","include_details":"false","role":"operator","tenant":"acme","to":"2026-03-04T00:00:00.000000Z"}');
SELECT pg_catalog.setval('public.batches_id_seq', 15, true);
SELECT pg_catalog.setval('public.export_outcomes_id_seq', 1, true);
SELECT pg_catalog.setval('public.schema_versions_id_seq', 9, true);
SELECT pg_catalog.setval('public.stream_parts_id_seq', 1, false);
ALTER TABLE ONLY public.arrivals
    ADD CONSTRAINT arrivals_pkey PRIMARY KEY (tenant);
ALTER TABLE ONLY public.batches
    ADD CONSTRAINT batches_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.downloads
    ADD CONSTRAINT downloads_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (tenant, "time", received_at, "position");
ALTER TABLE ONLY public.events_20260302
    ADD CONSTRAINT events_20260302_pkey PRIMARY KEY (tenant, "time", received_at, "position");
ALTER TABLE ONLY public.events_20260303
    ADD CONSTRAINT events_20260303_pkey PRIMARY KEY (tenant, "time", received_at, "position");
ALTER TABLE ONLY public.export_outcomes
    ADD CONSTRAINT export_outcomes_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.exports
    ADD CONSTRAINT exports_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.exports
    ADD CONSTRAINT exports_tenant_requester_id_idempotency_key_key UNIQUE (tenant, requester_id, idempotency_key);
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
ALTER TABLE ONLY public.outbox
    ADD CONSTRAINT outbox_job_id_generation_key UNIQUE (job_id, generation);
ALTER TABLE ONLY public.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.rollups
    ADD CONSTRAINT rollups_pkey PRIMARY KEY (destination, tenant, day);
ALTER TABLE ONLY public.schema_versions
    ADD CONSTRAINT schema_versions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.segments
    ADD CONSTRAINT segments_pkey PRIMARY KEY (tenant, day, index);
ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_pkey PRIMARY KEY (hash);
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
CREATE INDEX batches_tenant_id_idx ON public.batches USING btree (tenant, id) WHERE (refused IS NULL);
CREATE INDEX downloads_export_id_idx ON public.downloads USING btree (export_id);
CREATE INDEX events_left_tenant_time_idx ON ONLY public.events USING btree ("left"(actor, 200), tenant, "time") WHERE (actor <> ''::text);
CREATE INDEX events_20260302_left_tenant_time_idx ON public.events_20260302 USING btree ("left"(actor, 200), tenant, "time") WHERE (actor <> ''::text);
CREATE INDEX events_left_tenant_time_idx1 ON ONLY public.events USING btree ("left"(target_id, 200), tenant, "time") WHERE (target_id <> ''::text);
CREATE INDEX events_20260302_left_tenant_time_idx1 ON public.events_20260302 USING btree ("left"(target_id, 200), tenant, "time") WHERE (target_id <> ''::text);
CREATE INDEX events_left_tenant_time_idx2 ON ONLY public.events USING btree ("left"(session_id, 200), tenant, "time") WHERE (session_id <> ''::text);
CREATE INDEX events_20260302_left_tenant_time_idx2 ON public.events_20260302 USING btree ("left"(session_id, 200), tenant, "time") WHERE (session_id <> ''::text);
CREATE INDEX events_tenant_time_hashtext_hashtext1_hashtext2_hashtext3_h_idx ON ONLY public.events USING btree (tenant, "time", hashtext(action), hashtext(status), hashtext(target_type), hashtext(request_id), hashtext(ip_fingerprint));
CREATE INDEX events_20260302_tenant_time_hashtext_hashtext1_hashtext2_ha_idx ON public.events_20260302 USING btree (tenant, "time", hashtext(action), hashtext(status), hashtext(target_type), hashtext(request_id), hashtext(ip_fingerprint));
CREATE UNIQUE INDEX events_tenant_time_identity_idx ON ONLY public.events USING btree (tenant, "time", identity) WHERE (identity IS NOT NULL);
CREATE UNIQUE INDEX events_20260302_tenant_time_identity_idx ON public.events_20260302 USING btree (tenant, "time", identity) WHERE (identity IS NOT NULL);
CREATE INDEX events_20260303_left_tenant_time_idx ON public.events_20260303 USING btree ("left"(actor, 200), tenant, "time") WHERE (actor <> ''::text);
CREATE INDEX events_20260303_left_tenant_time_idx1 ON public.events_20260303 USING btree ("left"(target_id, 200), tenant, "time") WHERE (target_id <> ''::text);
CREATE INDEX events_20260303_left_tenant_time_idx2 ON public.events_20260303 USING btree ("left"(session_id, 200), tenant, "time") WHERE (session_id <> ''::text);
CREATE INDEX events_20260303_tenant_time_hashtext_hashtext1_hashtext2_ha_idx ON public.events_20260303 USING btree (tenant, "time", hashtext(action), hashtext(status), hashtext(target_type), hashtext(request_id), hashtext(ip_fingerprint));
CREATE UNIQUE INDEX events_20260303_tenant_time_identity_idx ON public.events_20260303 USING btree (tenant, "time", identity) WHERE (identity IS NOT NULL);
CREATE INDEX exports_requester_id_queued_at_idx ON public.exports USING btree (requester_id, queued_at);
CREATE INDEX exports_status_idx ON public.exports USING btree (status) WHERE (status = ANY (ARRAY['queued'::text, 'processing'::text, 'ready'::text]));
CREATE INDEX exports_tenant_id_idx ON public.exports USING btree (tenant, id);
CREATE INDEX holds_tenant_id_idx ON public.holds USING btree (tenant, id);
CREATE INDEX outbox_status_due_at_idx ON public.outbox USING btree (status, due_at) WHERE (status <> 'delivered'::text);
CREATE INDEX sessions_expires_at_idx ON public.sessions USING btree (expires_at);
CREATE INDEX stream_parts_accepted_idx ON public.stream_parts USING btree (accepted);
CREATE INDEX stream_parts_shard_last_idx ON public.stream_parts USING btree (shard, last);
CREATE INDEX tenant_days_day_idx ON public.tenant_days USING btree (day);
CREATE INDEX tenant_days_tenant_idx ON public.tenant_days USING btree (tenant) WHERE (state = ANY (ARRAY['closed'::text, 'tombstoned'::text]));
CREATE INDEX trail_left_tenant_time_idx ON public.trail USING btree ("left"(actor, 200), tenant, "time") WHERE (actor <> ''::text);
CREATE INDEX trail_left_tenant_time_idx1 ON public.trail USING btree ("left"(target_id, 200), tenant, "time") WHERE (target_id <> ''::text);
CREATE INDEX trail_left_tenant_time_idx2 ON public.trail USING btree ("left"(session_id, 200), tenant, "time") WHERE (session_id <> ''::text);
CREATE INDEX trail_tenant_time_hashtext_hashtext1_hashtext2_hashtext3_ha_idx ON public.trail USING btree (tenant, "time", hashtext(action), hashtext(status), hashtext(target_type), hashtext(request_id), hashtext(ip_fingerprint));
CREATE UNIQUE INDEX trail_tenant_time_identity_idx ON public.trail USING btree (tenant, "time", identity) WHERE (identity IS NOT NULL);
ALTER INDEX public.events_left_tenant_time_idx ATTACH PARTITION public.events_20260302_left_tenant_time_idx;
ALTER INDEX public.events_left_tenant_time_idx1 ATTACH PARTITION public.events_20260302_left_tenant_time_idx1;
ALTER INDEX public.events_left_tenant_time_idx2 ATTACH PARTITION public.events_20260302_left_tenant_time_idx2;
ALTER INDEX public.events_pkey ATTACH PARTITION public.events_20260302_pkey;
ALTER INDEX public.events_tenant_time_hashtext_hashtext1_hashtext2_hashtext3_h_idx ATTACH PARTITION public.events_20260302_tenant_time_hashtext_hashtext1_hashtext2_ha_idx;
ALTER INDEX public.events_tenant_time_identity_idx ATTACH PARTITION public.events_20260302_tenant_time_identity_idx;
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
ALTER TABLE ONLY public.arrivals
    ADD CONSTRAINT arrivals_tenant_fkey FOREIGN KEY (tenant) REFERENCES public.tenants(name);
ALTER TABLE ONLY public.downloads
    ADD CONSTRAINT downloads_export_id_fkey FOREIGN KEY (export_id) REFERENCES public.exports(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.exports
    ADD CONSTRAINT exports_tenant_fkey FOREIGN KEY (tenant) REFERENCES public.tenants(name);
ALTER TABLE ONLY public.heads
    ADD CONSTRAINT heads_tenant_fkey FOREIGN KEY (tenant) REFERENCES public.tenants(name);
ALTER TABLE ONLY public.holds
    ADD CONSTRAINT holds_tenant_fkey FOREIGN KEY (tenant) REFERENCES public.tenants(name);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT jobs_export_id_fkey FOREIGN KEY (export_id) REFERENCES public.exports(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.outbox
    ADD CONSTRAINT outbox_job_id_fkey FOREIGN KEY (job_id) REFERENCES public.jobs(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_token_id_fkey FOREIGN KEY (token_id) REFERENCES public.tokens(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.tenant_days
    ADD CONSTRAINT tenant_days_tenant_fkey FOREIGN KEY (tenant) REFERENCES public.tenants(name);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_tenant_fkey FOREIGN KEY (tenant) REFERENCES public.tenants(name);
