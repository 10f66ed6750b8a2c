#!/usr/bin/env bash
# The steps of action.yml, for a job that extends gitlab.yml.
set -euo pipefail
scripts=$(dirname "$0")
output=$CI_PROJECT_DIR/isacov-report
status=0

client=$(bash "$scripts/install.sh" "$CI_PROJECT_DIR/.isacov-client")
PATH=$client:$PATH
bash "$scripts/test.sh" "$output" || status=$?
# GitLab shows a merge request's findings only if the target branch has such a report too.
echo '[]' >"$output/code-quality.json"
bash "$scripts/publish.sh" "$output" || status=$?
exit $status
