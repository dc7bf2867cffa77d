-- +goose Up

ALTER TABLE tokens DROP CONSTRAINT tokens_role_check,
    ADD CONSTRAINT tokens_role_check CHECK (role IN ('writer', 'reader', 'auditor', 'admin', 'operator'));

-- Only operators see a protected hold.
ALTER TABLE holds ADD COLUMN protected boolean NOT NULL DEFAULT false;

-- Who asked for a link that names a person. Both are empty in every other row.
ALTER TABLE sessions
    ADD COLUMN asked_by    text NOT NULL DEFAULT '',
    ADD COLUMN asked_by_id text NOT NULL DEFAULT '';
