#!/usr/bin/env bash
# test.sh FOLDER  runs ISACOV_COMMAND under a sweep or a trace, and leaves its reports in FOLDER/reports.
set -euo pipefail
output=$1

fail() {
  echo "isacov: $1" >&2
  exit 2
}

# xargs honours quotes as a shell does, and expands nothing.
words() { xargs --no-run-if-empty printf '%s\0' <<<"${1//$'\r'/}"; }
lines() { sed 's/^\s*//; s/\s*$//; /^$/d' <<<"$1"; }

rm -rf "$output"
mkdir -p "$output/reports"

mapfile -d '' command < <(words "${ISACOV_COMMAND:-}")
wait $! || fail "the command has an open quote"
mapfile -d '' flags < <(words "${ISACOV_FLAGS:-}")
wait $! || fail "the flags have an open quote"
mapfile -t results < <(lines "${ISACOV_RESULTS:-}")
mapfile -t labels < <(lines "${ISACOV_LABELS:-}")
labels=("${labels[@]/#/--label=}")

# A second command would silently become arguments of the first.
advice="No shell reads the command. Put it in a script, or on one line after bash -c."
[[ $(lines "${ISACOV_COMMAND:-}") != *$'\n'* ]] || fail "$advice"
for word in "${command[@]}"; do
  [[ ! $word =~ ^(&&?|\|\|?|\;|[0-9]?\>.*|\<)$ ]] || fail "$advice"
done

case ${ISACOV_MODE:-sweep} in
  sweep)
    isacov sweep -o "$output/reports" "${labels[@]}" "${results[@]/#/--results=}" "${flags[@]}" -- "${command[@]}"
    ;;
  trace)
    status=0
    isacov trace -o "$output/trace.json" "${flags[@]}" -- "${command[@]}" || status=$?
    [[ -s $output/trace.json ]] || exit $status
    merge() { isacov upload --dry-run "${labels[@]}" "$@" -- "$output/trace.json" "${results[@]}" >"$output/merged.json"; }
    if ((status == 0)); then
      merge
    elif ((status > 128)) || ! merge 2>/dev/null; then
      # The tests died of a signal, or before they wrote their results.
      merge --outcome crashed
    fi
    mv "$output/merged.json" "$output/reports/trace.json"
    rm "$output/trace.json"
    exit $status
    ;;
  *) fail "the mode must be sweep or trace" ;;
esac
