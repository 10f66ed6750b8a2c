#!/usr/bin/env bash
# Packs both programs and the licences. Usage: archive.sh PROGRAMS_FOLDER TARGET OUTPUT_FOLDER
set -euo pipefail
programs=$1 target=$2 output=$3

suffix=
[[ $target != *windows* ]] || suffix=.exe
version=$("$programs/isacov$suffix" --version | cut -d ' ' -f 2)
name=isacov-$version-$target

mkdir -p "$output/$name"
cp "$programs"/isacov{,-client}"$suffix" "$(dirname "$0")"/../LICENSE-* "$output/$name"
cd "$output"
if [[ $suffix ]]; then
  7z a "$name.zip" "$name"
else
  tar czf "$name.tar.gz" "$name"
fi
rm -r "$name"
