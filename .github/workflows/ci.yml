name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu

jobs:
  check:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        include:
          - {python: "3.11", torch: torch==2.11.0}
          - {python: "3.12", torch: torch==2.13.0}
          - {python: "3.13", torch: torch==2.13.0}
    env:
      TORCH: ${{ matrix.torch }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      - run: make smoke  # first, while no extra is installed
      - run: make lint
      - run: make test
      - run: make test-games
      - run: make test-learners
      - run: make test-sweeps
      - run: make test-physics
      - run: make test-gpu-simulated
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0  # for a network namespace
      - run: make test-cluster
      - run: make test-trackers

  lowest:
    runs-on: ubuntu-latest
    env:
      TORCH: torch
      PIP_CONSTRAINT: ${{ github.workspace }}/lowest.txt
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: .ci/lowest | tee lowest.txt
        shell: bash
      - run: make smoke
      - run: make test
      - run: make test-games
      - run: make test-learners
      - run: make test-sweeps
      - run: make test-physics
      - run: make test-gpu-simulated
