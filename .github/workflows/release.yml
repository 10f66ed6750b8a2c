# A tag such as v0.2.0 gives a draft release. A run by hand only keeps the files as artifacts.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: windows-2025, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal

      # Zig links against glibc 2.28, whichever the runner has.
      - name: Build the wheel and the programs for Linux
        if: runner.os == 'Linux'
        run: |
          python3 -m venv target/python
          PATH=$PWD/target/python/bin:$PATH
          pip install --requirement packaging/requirements.txt
          pip wheel . --no-build-isolation --wheel-dir dist \
            --config-settings build-args="--zig --compatibility manylinux_2_28"
          pip install dist/*.whl
          isacov --version
          cargo zigbuild --locked --release --bins --target "$TARGET.2.28"
      - name: Build the programs
        if: runner.os != 'Linux'
        run: cargo build --locked --release --bins --target "$TARGET"

      - run: bash packaging/archive.sh "target/$TARGET/release" "$TARGET" dist
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.target }}
          path: dist
          if-no-files-found: error

  release:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          merge-multiple: true
      - run: sha256sum isacov-* > SHA256SUMS
      - uses: actions/upload-artifact@v6
        with:
          name: SHA256SUMS
          path: SHA256SUMS
      - if: github.event_name == 'push'
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes isacov-* SHA256SUMS
