-- How far each project has been checked for events.
CREATE TABLE event_checks (
    project_id BIGINT PRIMARY KEY REFERENCES projects ON DELETE CASCADE,
    revision BIGINT NOT NULL,
    open_problems BLOB NOT NULL,
    -- Until then one server is posting the project's events, and the others leave them.
    posting_until BIGINT NOT NULL DEFAULT 0
);

CREATE TABLE events (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    project_id BIGINT NOT NULL REFERENCES projects ON DELETE CASCADE,
    found_at BIGINT NOT NULL,
    kind TEXT NOT NULL,
    commit_id TEXT NOT NULL,
    text TEXT NOT NULL,
    -- 1 until a webhook has accepted it, if the project has one.
    is_pending BIGINT NOT NULL
);
CREATE INDEX events_by_project ON events (project_id, id);
