-- +goose Up

-- Who is signed in to the console, under the hash of the cookie's secret.
CREATE TABLE sessions (
    hash       bytea PRIMARY KEY,
    -- A link is no session yet: it can be exchanged for one, once.
    link       boolean NOT NULL,
    -- The session ends with this token. Single sign-on has none.
    token_id   text COLLATE "C" REFERENCES tokens ON DELETE CASCADE,
    caller_id  text NOT NULL,
    name       text NOT NULL,
    grants     jsonb NOT NULL,
    expires_at timestamptz NOT NULL
);

CREATE INDEX ON sessions (expires_at);
