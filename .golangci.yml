version: "2"

run:
  timeout: 20m
  allow-parallel-runners: true
  build-tags: [soak, bench]

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
        - (io.Closer).Close
        - (io.ReadCloser).Close
    misspell:
      locale: ""
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        domain:
          files: ["**/internal/audit/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd]
        ledger:
          files: ["**/internal/ledger/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, exhibit/internal/audit, github.com/transparency-dev/merkle]
        pgx:
          files: [$all, "!$test", "!**/internal/store/postgres/**", "!**/internal/test/env/**", "!**/internal/test/e2e/**"]
          deny: [{pkg: github.com/jackc/pgx, desc: only internal/store/postgres talks to Postgres}]
        redis:
          files: [$all, "!$test", "!**/internal/store/queue/**", "!**/internal/test/env/**", "!**/internal/test/e2e/**"]
          deny:
            - {pkg: github.com/redis/go-redis, desc: only internal/store/queue talks to Redis}
            - {pkg: github.com/hibiken/asynq, desc: only internal/store/queue talks to Redis}
        minio:
          files: [$all, "!$test", "!**/internal/store/archive/**", "!**/internal/test/env/**", "!**/internal/test/e2e/**"]
          deny: [{pkg: github.com/minio/minio-go, desc: only internal/store/archive talks to the object store}]
        dynamodb:
          files: [$all, "!$test", "!**/internal/store/dynamo/**", "!**/internal/test/env/**"]
          deny: [{pkg: github.com/aws/aws-sdk-go-v2/service/dynamodb, desc: only internal/store/dynamo talks to DynamoDB}]
        kinesis:
          files: [$all, "!$test", "!**/internal/stream/kinesis/**", "!**/internal/test/env/**"]
          deny: [{pkg: github.com/aws/aws-sdk-go-v2/service/kinesis, desc: only internal/stream/kinesis talks to Kinesis}]
        influx:
          files: [$all, "!$test", "!**/internal/stream/influx/**"]
          deny: [{pkg: github.com/influxdata/influxdb-client-go, desc: only internal/stream/influx talks to InfluxDB}]
        roles:
          files:
            - "**/dispatcher/*.go"
            - "**/worker/*.go"
            - "**/internal/{sealer,maintenance,rollup,postgres,dynamo,blob,queue,influx,kinesis}/*.go"
            - "!$test"
          deny:
            - {pkg: exhibit/dispatcher, desc: neither roles nor adapters import a role}
            - {pkg: exhibit/worker, desc: neither roles nor adapters import a role}
            - {pkg: exhibit/internal/sealer, desc: neither roles nor adapters import a role}
            - {pkg: exhibit/internal/maintenance, desc: neither roles nor adapters import a role}
            - {pkg: exhibit/internal/stream/rollup, desc: neither roles nor adapters import a role}
  exclusions:
    presets: [std-error-handling]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt]
