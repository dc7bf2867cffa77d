-- +goose Up

-- A deleted tenant keeps its row, so that its name is never used again.
ALTER TABLE tenants
    ADD deleted_at timestamptz,
    -- When maintenance had removed the last of its days, packages and rejects.
    ADD purged_at  timestamptz CHECK (purged_at IS NULL OR deleted_at IS NOT NULL);

CREATE INDEX ON tenants (name) WHERE purged_at IS NULL;

-- The tenant is purged and its last head is anchored, so sealers and the status pass it by until someone asks for a seal.
ALTER TABLE heads ADD retired boolean NOT NULL DEFAULT false;
CREATE INDEX ON heads (tenant) WHERE NOT retired;

-- A pass is due at once. Unlike due_at, this outlasts the end of a pass that is under way.
ALTER TABLE maintenance ADD wanted boolean NOT NULL DEFAULT false;

-- A deletion locks the tenant's row. So it either waits for this transaction and sees its rows, or makes it fail.
-- +goose StatementBegin
CREATE FUNCTION refuse_deleted_tenant(tenant text) RETURNS void LANGUAGE plpgsql STRICT AS $$
BEGIN
    PERFORM FROM tenants WHERE name = tenant FOR KEY SHARE;
    IF EXISTS (SELECT FROM tenants WHERE name = tenant AND deleted_at IS NOT NULL) THEN
        RAISE EXCEPTION 'tenant % is deleted', tenant USING ERRCODE = 'EX001', DETAIL = tenant;
    END IF;
END $$;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE FUNCTION check_tenant_of_row() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM refuse_deleted_tenant(NEW.tenant);
    RETURN NULL;
END $$;
-- +goose StatementEnd

CREATE TRIGGER tenant_not_deleted AFTER INSERT ON tenant_days FOR EACH ROW EXECUTE FUNCTION check_tenant_of_row();
CREATE TRIGGER tenant_not_deleted AFTER INSERT ON tokens FOR EACH ROW EXECUTE FUNCTION check_tenant_of_row();
CREATE TRIGGER tenant_not_deleted AFTER INSERT ON holds FOR EACH ROW EXECUTE FUNCTION check_tenant_of_row();
CREATE TRIGGER tenant_not_deleted AFTER INSERT ON sinks FOR EACH ROW EXECUTE FUNCTION check_tenant_of_row();
CREATE TRIGGER tenant_not_deleted AFTER INSERT ON schedules FOR EACH ROW EXECUTE FUNCTION check_tenant_of_row();
