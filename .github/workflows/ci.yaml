name: ci
on:
  push:
    branches: [main]
  pull_request:
  workflow_call:
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
    - uses: actions/checkout@v4
    - run: rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt && rustup default 1.95
    - uses: actions/setup-go@v5
      with: {go-version: stable, cache: false}
    # Without it the Kubernetes servers are built from source.
    - uses: mamba-org/setup-micromamba@v2
    - uses: Swatinem/rust-cache@v2
    - run: .ci/run
