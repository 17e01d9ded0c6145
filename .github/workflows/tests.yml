name: tests

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "0 5 * * 1"

permissions:
  contents: read

jobs:
  readme:
    if: github.event_name != 'schedule'
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.x"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - if: runner.os == 'macOS'
        name: Install the OpenMP library that LightGBM loads
        run: brew install libomp
      - if: runner.os != 'Windows'
        run: python3 -m venv .venv && .venv/bin/pip install -e ".[tests]" && .venv/bin/pytest -n auto
      - if: runner.os == 'Windows'
        shell: cmd
        run: python -m venv .venv && .venv\Scripts\pip install -e ".[tests]" && .venv\Scripts\pytest -n auto

  nightly:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.x"
      - run: pip install -e ".[tests]"
      - run: >-
          pip install --upgrade --pre --only-binary :all:
          --extra-index-url https://pypi.anaconda.org/scientific-python-nightly-wheels/simple
          numpy scipy scikit-learn pandas
      - run: pytest -n auto
