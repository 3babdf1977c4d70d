version: "2"
run:
  allow-parallel-runners: true
  timeout: 20m
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/sluice/sluice]
linters:
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, intrange, misspell, modernize, nolintlint, revive, unconvert, usestdlibvars]
  exclusions:
    presets: [comments, std-error-handling]
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      # Imports run one way.
      rules:
        model:
          files: ["**/model/*.go"]
          deny:
            - { pkg: github.com/sluice/sluice/, desc: model is the bottom layer }
        policy:
          files: ["**/scheduler/policy/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/sluice/sluice/model]
        independent:
          files: ["**/ga/**", "**/predictor/**", "**/gates/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/sluice/sluice/gates
            - github.com/sluice/sluice/internal/archive
            - github.com/sluice/sluice/internal/compression
            - github.com/sluice/sluice/internal/textfile
            - github.com/sluice/sluice/model
          deny:
            - { pkg: github.com/sluice/sluice/, desc: these packages import none of the engine }
        engine:
          files: ["**/catalog/**", "**/cleanup/**", "**/executor/**", "**/sensors/**", "**/store/**", "**/transfer/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: github.com/sluice/sluice/scheduler, desc: "the scheduler imports its parts, never the reverse" }
        sql:
          files: ["$all", "!**/store/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: database/sql, desc: all SQL lives in store }
