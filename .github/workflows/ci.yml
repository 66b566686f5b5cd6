name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  all-tests:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    # The rigs are written for Debian 12, and two need Node 22. Tests of orphaned processes need an init that reaps them.
    container:
      image: node:22-bookworm
      # The tests of a full disk mount one.
      options: --init --cap-add SYS_ADMIN --security-opt apparmor=unconfined
    steps:
      - uses: actions/checkout@v6
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      # Node for Windows comes from conda-forge.
      - uses: mamba-org/setup-micromamba@v3
        with:
          init-shell: none
      - run: npm test
      - run: npm run test:long

  # The rigs exist only for Linux. These tests need none, and skip what their system lacks.
  without-rigs:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        node: [20, 24]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 15
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-node@v6
        with:
          node-version: ${{ matrix.node }}
          cache: npm
      - run: npm ci
      - run: npm run test:fast
      - run: npm pack
      - run: npm install --global ./benchwire-*.tgz
      - name: Run the installed package outside the checkout
        working-directory: ${{ runner.temp }}
        run: |
          benchwire doctor
          benchwire demo
