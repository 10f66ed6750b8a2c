-- How many of the project's writes were uploads to another branch or to a pull request, and left the
-- default branch as it was. Cached views outlast those.
ALTER TABLE projects ADD COLUMN side_uploads BIGINT NOT NULL DEFAULT 0;
