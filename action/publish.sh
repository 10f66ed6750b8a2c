#!/usr/bin/env bash
# publish.sh FOLDER  renders the reports that test.sh left there. With a server, it uploads and checks them.
set -euo pipefail
output=$1
status=0

reports=("$output"/reports/*.json)
if [[ ! -e ${reports[0]} ]]; then
  echo "isacov: the tests left no report" >&2
  exit 2
fi

flags=(--html "$output/report.html" --markdown "$output/summary.md")
[[ -z ${ISACOV_BASE:-} ]] || flags+=("--base=$ISACOV_BASE")
[[ ! -f isacov.toml ]] || flags+=(--settings isacov.toml)
isacov report "${flags[@]}" "${reports[@]}" || status=$?
if [[ ${GITHUB_STEP_SUMMARY:-} && -s $output/summary.md ]]; then
  cat "$output/summary.md" - <<<"" >>"$GITHUB_STEP_SUMMARY"
fi

[[ ${ISACOV_SERVER:-} ]] || exit $status
for report in "${reports[@]}"; do
  isacov upload "$report"
done

is_pull_request=${GITHUB_BASE_REF:-}${CI_MERGE_REQUEST_IID:-}
[[ ${GITHUB_EVENT_NAME:-} != merge_group ]] || is_pull_request=yes
if [[ $is_pull_request && ${ISACOV_CHECK:-} != false ]]; then
  isacov check --comment ${GITLAB_CI:+"--code-quality=$output/code-quality.json"}
fi
exit $status
