# This workflow has NEVER YET BEEN RUN. What Windows does differently is simulated on Linux, in
# tests/jobs/test_windows.py. Until it has passed once, a failure here does not block a change.
name: Windows and macOS (never yet run)

on:
  workflow_dispatch:
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    continue-on-error: true
    timeout-minutes: 45
    steps:
      - name: Keep the stored files' line endings
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - run: python -m pip install --editable ".[dev]"
      - name: The main job, in the system's own encoding
        run: |
          whatwhere demo -o demo --set tokens=100
          whatwhere export demo --format yolo
      - name: The quick tests, and those of clips
        shell: bash
        run: |
          python -m pytest -m "not slow" --numprocesses auto --dist loadfile
          python -m pytest tests/jobs/test_bursts.py
        env:
          PYTHONUTF8: "1"
