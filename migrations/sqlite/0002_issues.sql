CREATE TABLE known_issues (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    project_id BIGINT NOT NULL REFERENCES projects ON DELETE CASCADE,
    is_closed BIGINT NOT NULL DEFAULT 0,
    body BLOB NOT NULL
);
CREATE INDEX known_issues_by_project ON known_issues (project_id);

-- Each issue that the server has set out to file, so that none is filed twice.
CREATE TABLE filings (
    project_id BIGINT NOT NULL REFERENCES projects ON DELETE CASCADE,
    -- Of the repository, the tests or kernel, and the condition.
    subject_hash TEXT NOT NULL,
    -- Of the title and the body that were last sent.
    text_hash TEXT NOT NULL,
    -- Hidden in the issue's body, to find it again if GitHub's answer was lost.
    marker TEXT NOT NULL,
    started_at BIGINT NOT NULL,
    -- Until then a request is at work on it, and others wait.
    busy_until BIGINT NOT NULL,
    -- Set once it is filed. Forgetting the known issue allows filing it anew.
    known_issue_id BIGINT REFERENCES known_issues ON DELETE CASCADE,
    PRIMARY KEY (project_id, subject_hash)
);
