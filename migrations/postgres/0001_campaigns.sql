-- docs/store.md describes this format. A released migration never changes.
-- There are no foreign keys: one process writes, and a check for each block would slow commits.

CREATE TABLE owner (
    epoch BIGINT NOT NULL,
    last_write BIGINT NOT NULL DEFAULT 0,
    n_repeats BIGINT NOT NULL DEFAULT 0,
    contact TEXT
);
INSERT INTO owner (epoch) VALUES (0);

CREATE TABLE campaigns (
    campaign_id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    token BIGINT NOT NULL,
    definition TEXT NOT NULL,
    target TEXT
);

-- Apart from the definition, which may be large, because every commit updates it.
CREATE TABLE progress (
    campaign_id BIGINT PRIMARY KEY,
    state TEXT NOT NULL,
    reason TEXT,
    method TEXT NOT NULL,
    budget BIGINT NOT NULL,
    n_ok BIGINT NOT NULL DEFAULT 0,
    n_failed BIGINT NOT NULL DEFAULT 0,
    n_running BIGINT NOT NULL DEFAULT 0,
    n_slots BIGINT NOT NULL DEFAULT 0,
    utilisation DOUBLE PRECISION NOT NULL DEFAULT 0,
    set_aside TEXT NOT NULL DEFAULT '[]',
    first_success BIGINT,
    n_orphaned BIGINT
);

CREATE TABLE file_chunks (
    hash TEXT NOT NULL,
    position BIGINT NOT NULL,
    content BYTEA NOT NULL,
    PRIMARY KEY (hash, position)
);

CREATE TABLE campaign_files (
    campaign_id BIGINT NOT NULL,
    hash TEXT NOT NULL,
    PRIMARY KEY (campaign_id, hash)
);

CREATE TABLE rounds (
    campaign_id BIGINT NOT NULL,
    first_index BIGINT NOT NULL,
    end_index BIGINT NOT NULL,
    purpose TEXT NOT NULL,
    proposal TEXT NOT NULL,
    n_attempts BIGINT NOT NULL,
    memory TEXT NOT NULL,
    PRIMARY KEY (campaign_id, first_index)
);

CREATE TABLE proposal_blocks (
    campaign_id BIGINT NOT NULL,
    first_index BIGINT NOT NULL,
    end_index BIGINT NOT NULL,
    parameters BYTEA NOT NULL,
    offsets BYTEA NOT NULL,
    PRIMARY KEY (campaign_id, first_index)
);

CREATE TABLE result_blocks (
    campaign_id BIGINT NOT NULL,
    first_index BIGINT NOT NULL,
    end_index BIGINT NOT NULL,
    worker TEXT NOT NULL,
    received_at DOUBLE PRECISION NOT NULL,
    seconds DOUBLE PRECISION NOT NULL,
    statuses BYTEA NOT NULL,
    summaries BYTEA NOT NULL,
    PRIMARY KEY (campaign_id, first_index)
);

CREATE TABLE output_blocks (
    campaign_id BIGINT NOT NULL,
    first_index BIGINT NOT NULL,
    end_index BIGINT NOT NULL,
    layouts TEXT NOT NULL,
    outputs BYTEA NOT NULL,
    PRIMARY KEY (campaign_id, first_index)
);

CREATE TABLE failure_blocks (
    campaign_id BIGINT NOT NULL,
    first_index BIGINT NOT NULL,
    end_index BIGINT NOT NULL,
    failures TEXT NOT NULL,
    PRIMARY KEY (campaign_id, first_index)
);

CREATE TABLE estimators (
    campaign_id BIGINT NOT NULL,
    name TEXT NOT NULL,
    recipe TEXT NOT NULL,
    content BYTEA NOT NULL,
    PRIMARY KEY (campaign_id, name)
);

CREATE TABLE kept_blocks (
    campaign_id BIGINT NOT NULL,
    first_index BIGINT NOT NULL,
    end_index BIGINT NOT NULL,
    kept TEXT NOT NULL,
    PRIMARY KEY (campaign_id, first_index)
);

-- Packed numbers hardly compress, and trying would cost more than writing them.
ALTER TABLE file_chunks ALTER content SET STORAGE EXTERNAL;
ALTER TABLE proposal_blocks ALTER parameters SET STORAGE EXTERNAL, ALTER offsets SET STORAGE EXTERNAL;
ALTER TABLE result_blocks ALTER summaries SET STORAGE EXTERNAL;
ALTER TABLE output_blocks ALTER outputs SET STORAGE EXTERNAL;
ALTER TABLE estimators ALTER content SET STORAGE EXTERNAL;
