name: Example firmware

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  qemu:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-node@v6
        with:
          node-version: 22
      - name: Install the compiler and QEMU
        run: |
          sudo apt-get update
          sudo apt-get install --yes --no-install-recommends gcc-arm-none-eabi gdb-multiarch make qemu-system-arm
      - name: Install Benchwire
        run: |
          npm ci
          npm pack
          npm install --global ./benchwire-*.tgz
      - name: Run the suite on the emulated board
        working-directory: examples/cortex-m
        run: benchwire test --port qemu://stm32vldiscovery --command test --times 10 --settle-ms 0 --junit report.xml
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: test-report
          path: examples/cortex-m/report.xml
