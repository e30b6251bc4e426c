---
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0  # the upgrade test installs an earlier release from the history
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Keep Kubernetes and PostgreSQL between runs
        uses: actions/cache@v4
        with:
          path: ~/.cache/statebook
          key: servers-${{ runner.os }}-${{ hashFiles('operator/statebook/local/binaries.py') }}
      - run: .ci/run

  ansible-core:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        core: ["2.18", "2.19", newest]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Keep Kubernetes and PostgreSQL between runs
        uses: actions/cache@v4
        with:
          path: ~/.cache/statebook
          key: servers-${{ runner.os }}-${{ hashFiles('operator/statebook/local/binaries.py') }}
      - run: make matrix
        env:
          CORES: ${{ matrix.core }}

  kind:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: helm/kind-action@v1
        with:
          install_only: true
      - run: pip install '.[test]'
      - run: molecule test --scenario-name kind --destroy never
        env:
          MOLECULE_EPHEMERAL_DIRECTORY: ${{ runner.temp }}/molecule
      - name: Show the objects and the operator's log
        if: failure()
        env:
          KUBECONFIG: ${{ runner.temp }}/molecule/kubeconfig
        run: |
          kubectl get pods --all-namespaces
          kubectl logs deployment/operator --namespace operator --all-containers --tail 300
