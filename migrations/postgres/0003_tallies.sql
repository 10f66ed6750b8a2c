-- How many kernels had each verdict at a commit of the default branch, when the next one arrived.
CREATE TABLE tallies (
    project_id BIGINT NOT NULL REFERENCES projects ON DELETE CASCADE,
    commit_name TEXT NOT NULL,
    commit_at BIGINT NOT NULL,
    -- The revision that was judged.
    revision BIGINT NOT NULL,
    counts TEXT NOT NULL,
    PRIMARY KEY (project_id, commit_name)
);
CREATE INDEX tallies_in_order ON tallies (project_id, commit_at);
