# Runs irt's packages on Core ML itself. A hosted runner is a virtual machine, which may offer no Neural Engine.
name: Core ML on macOS

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  core-ml:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-15, macos-26]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: pip install . pillow
      - name: Try each limit and each model
        shell: bash # This makes the pipe fail if the script does.
        run: python benchmarks/on_a_mac.py | tee "$GITHUB_STEP_SUMMARY"
