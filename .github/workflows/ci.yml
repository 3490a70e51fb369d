name: ci

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
          cache-dependency-path: "**/go.sum"
      - uses: mamba-org/setup-micromamba@v2
      - run: sudo apt-get update
      - name: Let the fault tests make user namespaces
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: make tools
      - run: make check-generated
      - run: make lint
      - run: make test
