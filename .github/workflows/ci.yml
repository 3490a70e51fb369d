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
    timeout-minutes: 75
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # for the released commit, and those that the modules pin
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
          cache-dependency-path: "**/go.sum"
      - uses: mamba-org/setup-micromamba@v2
      - name: Let the tests make user namespaces, which Ubuntu's runner forbids
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      # As root, for cgroups and user 999, who cannot enter the runner's home for the tools.
      - run: sudo --preserve-env env "PATH=$PATH" CMPKIT_TOOLS=/opt/cmpkit-tools .ci/run
