-- Two daemons may start at once. The lock ends with the statement.
DO $$ BEGIN
PERFORM pg_advisory_xact_lock(hashtext('wherefore'));
IF to_regclass('journal') IS NOT NULL THEN RETURN; END IF;

CREATE TABLE journal (
    id boolean PRIMARY KEY DEFAULT true CHECK (id),
    format integer NOT NULL,
    key_check text NOT NULL,
    history text NOT NULL DEFAULT '',
    head bigint NOT NULL DEFAULT 0,
    head_hash bytea NOT NULL DEFAULT decode(repeat('00', 32), 'hex'),
    start text,
    generation bigint NOT NULL DEFAULT 0,
    cursors_version bigint NOT NULL DEFAULT 0,
    inert_because text,
    origin text,
    term bigint NOT NULL DEFAULT 0,
    process text NOT NULL DEFAULT '',
    holder text,
    address text,
    problems text,
    lease_until timestamptz NOT NULL DEFAULT '1970-01-01Z'
);
CREATE TABLE terms (term bigint NOT NULL, process text NOT NULL, last bigint NOT NULL, is_lost boolean NOT NULL);
CREATE TABLE commits (
    first bigint NOT NULL,
    last bigint PRIMARY KEY,
    term bigint NOT NULL,
    previous_hash bytea NOT NULL,
    last_hash bytea NOT NULL,
    records bytea NOT NULL
);
CREATE TABLE snapshots (
    hash bytea,
    first bigint NOT NULL,
    last bigint,
    previous_hash bytea NOT NULL,
    last_hash bytea NOT NULL,
    records bytea NOT NULL,
    PRIMARY KEY (hash, last)
);
CREATE TABLE sealed (token text PRIMARY KEY, value text NOT NULL, after bigint NOT NULL);
CREATE INDEX ON sealed (after);
CREATE TABLE stand_ins (seq bigint PRIMARY KEY, document bytea NOT NULL);
CREATE TABLE cursors (name text PRIMARY KEY, content bytea NOT NULL);

-- They are compressed already.
ALTER TABLE commits ALTER records SET STORAGE EXTERNAL;
ALTER TABLE snapshots ALTER records SET STORAGE EXTERNAL;

INSERT INTO journal (format, key_check) VALUES ({format}, '{key_check}');
END $$
