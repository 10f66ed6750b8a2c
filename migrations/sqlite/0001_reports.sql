-- Times are Unix microseconds, and booleans are 0 or 1.

CREATE TABLE projects (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    -- Every write raises it. Cached views are keyed by it.
    revision BIGINT NOT NULL DEFAULT 0,
    settings TEXT NOT NULL DEFAULT '',
    -- The default branch, unless the settings name one.
    first_branch TEXT,
    is_sample BIGINT NOT NULL DEFAULT 0
);

-- Test and kernel names, a compressed batch for each upload that brought new ones.
CREATE TABLE names (
    project_id BIGINT NOT NULL REFERENCES projects ON DELETE CASCADE,
    first_id BIGINT NOT NULL,
    -- When the report that brought them started.
    seen_at BIGINT NOT NULL,
    batch BLOB NOT NULL,
    PRIMARY KEY (project_id, first_id)
);

CREATE TABLE targets (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    project_id BIGINT NOT NULL REFERENCES projects ON DELETE CASCADE,
    -- Of its labels, which may be too long for an index.
    hash TEXT NOT NULL,
    -- Its reports up to this revision are not live.
    retired_revision BIGINT NOT NULL DEFAULT 0,
    UNIQUE (project_id, hash)
);

CREATE TABLE reports (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    project_id BIGINT NOT NULL REFERENCES projects ON DELETE CASCADE,
    target_id BIGINT NOT NULL REFERENCES targets ON DELETE CASCADE,
    revision BIGINT NOT NULL,
    withdrawn_revision BIGINT,
    -- Its files and results are gone. Its evidence is not.
    is_expired BIGINT NOT NULL DEFAULT 0,
    -- 'key:…' or 'content:…'. Withdrawing clears it, so that the upload can be sent again.
    upload_key TEXT,
    content_hash TEXT NOT NULL,
    -- 'branch:…', 'pr:…', or '' where the report named neither.
    line TEXT NOT NULL,
    commit_name TEXT NOT NULL,
    run_name TEXT NOT NULL,
    started_at BIGINT NOT NULL,
    -- Of its commit and its run: the earliest started_at, and the revision that first saw it.
    commit_at BIGINT NOT NULL,
    commit_revision BIGINT NOT NULL,
    run_at BIGINT NOT NULL,
    run_revision BIGINT NOT NULL,
    -- The hash of its setup, if it executed something.
    setup TEXT,
    is_test_job BIGINT NOT NULL,
    declares_kernels BIGINT NOT NULL,
    envelope TEXT NOT NULL,
    summary TEXT NOT NULL,
    UNIQUE (project_id, upload_key)
);
CREATE INDEX reports_in_order ON reports (target_id, line, commit_at, commit_revision, run_at, run_revision, id);
CREATE INDEX reports_of_test_jobs ON reports (target_id) WHERE is_test_job = 1;
CREATE INDEX reports_by_commit ON reports (project_id, commit_name, run_name);
CREATE INDEX reports_by_line ON reports (project_id, line, id);
CREATE INDEX reports_by_time ON reports (project_id, started_at);
CREATE INDEX reports_to_expire ON reports (project_id, started_at) WHERE is_expired = 0;

-- A report's statuses, values, notes and evidence, each a versioned blob.
CREATE TABLE report_blobs (
    report_id BIGINT NOT NULL REFERENCES reports ON DELETE CASCADE,
    kind TEXT NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (report_id, kind)
);

-- The files as they were sent, compressed with zstd.
CREATE TABLE uploads (
    report_id BIGINT NOT NULL REFERENCES reports ON DELETE CASCADE,
    part BIGINT NOT NULL,
    name TEXT NOT NULL,
    size BIGINT NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (report_id, part)
);

CREATE TABLE kernel_lists (
    project_id BIGINT NOT NULL REFERENCES projects ON DELETE CASCADE,
    hash TEXT NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (project_id, hash)
);

-- Evidence rolled up by branch and setup, and the kernels declared by branch and target (where
-- setup is ''). Both can be made again from the reports' evidence blobs.
CREATE TABLE rollups (
    target_id BIGINT NOT NULL REFERENCES targets ON DELETE CASCADE,
    line TEXT NOT NULL,
    setup TEXT NOT NULL,
    -- The report that started last, whose envelope describes the setup.
    report_id BIGINT NOT NULL REFERENCES reports ON DELETE CASCADE,
    body BLOB NOT NULL,
    PRIMARY KEY (target_id, line, setup)
);
CREATE INDEX rollups_by_report ON rollups (report_id);
