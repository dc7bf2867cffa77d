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
          files: [$all, "!$test", "!**/internal/postgres/**", "!**/internal/testenv/**", "!**/internal/e2e/**"]
          deny: [{pkg: github.com/jackc/pgx, desc: only internal/postgres talks to Postgres}]
        redis:
          files: [$all, "!$test", "!**/internal/queue/**", "!**/internal/testenv/**", "!**/internal/e2e/**"]
          deny:
            - {pkg: github.com/redis/go-redis, desc: only internal/queue talks to Redis}
            - {pkg: github.com/hibiken/asynq, desc: only internal/queue talks to Redis}
        minio:
          files: [$all, "!$test", "!**/internal/blob/**", "!**/internal/testenv/**", "!**/internal/e2e/**"]
          deny: [{pkg: github.com/minio/minio-go, desc: only internal/blob talks to the object store}]
        dynamodb:
          files: [$all, "!$test", "!**/internal/dynamo/**", "!**/internal/testenv/**"]
          deny: [{pkg: github.com/aws/aws-sdk-go-v2/service/dynamodb, desc: only internal/dynamo talks to DynamoDB}]
        kinesis:
          files: [$all, "!$test", "!**/internal/kinesis/**", "!**/internal/testenv/**"]
          deny: [{pkg: github.com/aws/aws-sdk-go-v2/service/kinesis, desc: only internal/kinesis talks to Kinesis}]
        influx:
          files: [$all, "!$test", "!**/internal/influx/**"]
          deny: [{pkg: github.com/influxdata/influxdb-client-go, desc: only internal/influx talks to InfluxDB}]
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
            - {pkg: exhibit/internal/rollup, desc: neither roles nor adapters import a role}
  exclusions:
    presets: [std-error-handling]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt]
