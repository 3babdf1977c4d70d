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
  enable: [bodyclose, copyloopvar, depguard, errorlint, forbidigo, gocritic, intrange, misspell, modernize, nolintlint, revive, unconvert, usestdlibvars]
  exclusions:
    presets: [comments, std-error-handling]
  settings:
    forbidigo:
      forbid:
        - { pattern: '^synctest\.Test$', msg: "use testbed.Bubble, which does not crash the race detector" }
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      # Imports run one way. Each layer lists the packages of this module that it may import.
      rules:
        model:
          files: ["**/model/*.go", "!$test"]
          list-mode: lax
          deny: &the-rest
            - { pkg: github.com/sluice/sluice, desc: "this layer may not import it; see docs/architecture.md" }
        policy:
          files: ["**/scheduler/policy/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/sluice/sluice/model]
        forecasts:
          files: ["**/ga/**", "**/predictor/**", "**/sensors/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/sluice/sluice/model
          deny: *the-rest
        storage:
          files: ["**/store/**", "**/cleanup/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/sluice/sluice/model
          deny: *the-rest
        gates:
          files: ["**/gates/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/sluice/sluice/gates
            - github.com/sluice/sluice/internal/archive
            - github.com/sluice/sluice/internal/compression
            - github.com/sluice/sluice/internal/textfile
            - github.com/sluice/sluice/model
          deny: *the-rest
        transfer:
          files: ["**/transfer/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/sluice/sluice/internal/archive
            - github.com/sluice/sluice/internal/compression
            - github.com/sluice/sluice/internal/delay
            - github.com/sluice/sluice/internal/streams
            - github.com/sluice/sluice/internal/textfile
            - github.com/sluice/sluice/model
            - github.com/sluice/sluice/transfer
          deny: *the-rest
        catalog:
          files: ["**/catalog/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/sluice/sluice/internal/archive
            - github.com/sluice/sluice/internal/atomicfile
            - github.com/sluice/sluice/internal/braces
            - github.com/sluice/sluice/internal/command
            - github.com/sluice/sluice/internal/lists
            - github.com/sluice/sluice/model
            - github.com/sluice/sluice/store
            - github.com/sluice/sluice/transfer
          deny: *the-rest
        executors:
          files: ["**/executor/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/sluice/sluice/cleanup
            - github.com/sluice/sluice/executor
            - github.com/sluice/sluice/gates
            - github.com/sluice/sluice/internal/atomicfile
            - github.com/sluice/sluice/internal/command
            - github.com/sluice/sluice/internal/confine
            - github.com/sluice/sluice/internal/delay
            - github.com/sluice/sluice/internal/executor
            - github.com/sluice/sluice/internal/hostshare
            - github.com/sluice/sluice/internal/node/protocol
            - github.com/sluice/sluice/internal/outputs
            - github.com/sluice/sluice/internal/pipefeed
            - github.com/sluice/sluice/internal/rootedfs
            - github.com/sluice/sluice/model
            - github.com/sluice/sluice/sensors
            - github.com/sluice/sluice/transfer
            - github.com/sluice/sluice/web/api
            - github.com/sluice/sluice/web/client
          deny: *the-rest
        scheduler:
          files: ["**/scheduler/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/sluice/sluice/catalog
            - github.com/sluice/sluice/cleanup
            - github.com/sluice/sluice/executor
            - github.com/sluice/sluice/ga$
            - github.com/sluice/sluice/internal/command
            - github.com/sluice/sluice/internal/delay
            - github.com/sluice/sluice/internal/eta
            - github.com/sluice/sluice/internal/history
            - github.com/sluice/sluice/internal/pipefeed
            - github.com/sluice/sluice/internal/streams
            - github.com/sluice/sluice/internal/tasksearch
            - github.com/sluice/sluice/internal/validate
            - github.com/sluice/sluice/model
            - github.com/sluice/sluice/predictor
            - github.com/sluice/sluice/scheduler
            - github.com/sluice/sluice/sensors
            - github.com/sluice/sluice/store
            - github.com/sluice/sluice/transfer
          deny: *the-rest
        clients:
          files: ["**/web/api/**", "**/web/client/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/sluice/sluice/internal/delay
            - github.com/sluice/sluice/model
            - github.com/sluice/sluice/web/api
          deny: *the-rest
        dashboard:
          files: ["**/web/internal/dashboard/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/sluice/sluice/internal/chart
            - github.com/sluice/sluice/model
            - github.com/sluice/sluice/web/api
          deny: *the-rest
        sql:
          # The test bed fills another program's cache of keys, which is an SQLite file.
          files: ["$all", "!**/store/**", "!**/testbed/scitokens/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: database/sql, desc: all SQL lives in store }
