version: "2"

run:
  allow-serial-runners: true
  timeout: 30m
  build-tags: [pod]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    misspell:
      ignore-rules:
        - misspelt
        # Tests misspell these on purpose.
        - enviroment
        - scirpt
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    generated: strict
    presets:
      - std-error-handling

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/cmpkit/cmpkit
