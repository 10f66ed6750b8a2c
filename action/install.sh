#!/usr/bin/env bash
# install.sh FOLDER  gets the client, and prints the folder to add to the PATH.
# install.sh --key   prints a key for caching FOLDER, if the client has to be built.
set -euo pipefail
folder=$1
source=$(dirname "$0")/..

if [[ $OSTYPE != linux* ]]; then
  echo "isacov: tracing needs Linux. On this system, run isacov upload or isacov report in a step of its own." >&2
  exit 2
fi

key=
if [[ -z ${ISACOV_WHEEL:-} ]] && ! command -v isacov >/dev/null; then
  sources=$(cd "$source" && find Cargo.* crates -type f -print0 | sort -z | xargs -0 sha256sum | sha256sum)
  key=isacov-$(uname -m)-$(getconf GNU_LIBC_VERSION | tr -d ' ')-${sources:0:16}
fi

if [[ $folder == --key ]]; then
  echo "key=$key"
elif [[ ${ISACOV_WHEEL:-} ]]; then
  python3 -m pip install --no-index --no-deps --upgrade --target "$folder" -- "$ISACOV_WHEEL" >&2
  echo "$folder/bin"
elif [[ -z $key ]]; then
  dirname "$(command -v isacov)"
else
  if [[ ! -x $folder/$key/bin/isacov ]]; then
    rm -rf "$folder"/isacov-*
    # The team's own flags and rust-toolchain.toml are not meant for this build.
    cd "$source"
    env -u RUSTFLAGS -u CFLAGS cargo install --locked --path crates/client --root "$folder/$key" >&2
    mv "$folder/$key"/bin/{isacov-client,isacov}
  fi
  echo "$folder/$key/bin"
fi
