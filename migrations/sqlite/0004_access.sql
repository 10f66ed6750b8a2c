-- Secrets are stored as their SHA-256.
CREATE TABLE tokens (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    hash TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL,
    role TEXT NOT NULL,
    -- By name, since a token's first upload may be what makes the project. NULL: all of them.
    project TEXT,
    -- 1 for the admin token that the server made for itself, and else NULL.
    is_first BIGINT UNIQUE,
    created_by TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    used_at BIGINT
);

CREATE TABLE sessions (
    hash TEXT PRIMARY KEY,
    -- The token or the person that signed in, as JSON. Roles are looked up at each request.
    holder TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);

-- Who changed what, apart from uploads.
CREATE TABLE actions (
    project_id BIGINT NOT NULL REFERENCES projects ON DELETE CASCADE,
    revision BIGINT NOT NULL,
    done_at BIGINT NOT NULL,
    who TEXT NOT NULL,
    what TEXT NOT NULL,
    PRIMARY KEY (project_id, revision)
);
