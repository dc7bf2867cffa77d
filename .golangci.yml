version: "2"

run:
  timeout: 20m
  allow-parallel-runners: true
  build-tags: [soak, bench, peers]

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
      # The import rules of docs/architecture.md. Tests and their helpers are exempt: see exclusions.
      rules:
        standard-library-only:
          files: ["**/internal/{audit,retry,version}/*.go"]
          list-mode: strict
          allow: [$gostd, github.com/go-json-experiment/json/jsontext]
        ledger:
          files: ["**/internal/ledger/*.go"]
          list-mode: strict
          allow: [$gostd, exhibit/internal/audit, github.com/transparency-dev/merkle]
        wire:
          files: ["**/internal/wire/**"]
          list-mode: strict
          allow: [$gostd, exhibit/internal/audit, exhibit/internal/ledger]
        no-storage:
          files: ["**/internal/{ledger,evidence,intake,importer/formats,importer/otlp,cli/client}/**"]
          list-mode: lax
          allow:
            - exhibit/internal/audit
            - exhibit/internal/retry
            - exhibit/internal/version
            - exhibit/internal/wire
            - exhibit/internal/ledger
            - exhibit/internal/evidence
            - exhibit/internal/intake/redact
          deny: [{pkg: exhibit/, desc: this package reaches no storage and no role}]
        verifier:
          files: ["**/internal/evidence/*.go", "**/internal/evidence/{verifier,verifycmd,verifypage,workbook,tsa/token}/**", "**/cmd/exhibit-verify/**"]
          list-mode: lax
          allow:
            - exhibit/internal/audit
            - exhibit/internal/version
            - exhibit/internal/ledger$
            - exhibit/internal/evidence$
            - exhibit/internal/evidence/verif
            - exhibit/internal/evidence/workbook
            - exhibit/internal/evidence/tsa/token
          deny:
            - {pkg: exhibit/, desc: the verifier links neither the writer nor any storage}
            - {pkg: net/http, desc: the verifier needs no network}
        adapters:
          files: ["**/internal/store/**", "**/internal/delivery/mirror/**", "**/internal/stream/{kinesis,influx}/**"]
          list-mode: lax
          allow:
            - exhibit/migrations
            - exhibit/internal/audit
            - exhibit/internal/retry
            - exhibit/internal/ledger
            - exhibit/internal/intake/redact
            - exhibit/internal/store
          deny: [{pkg: exhibit/, desc: an adapter imports nothing that uses it}]
        background-work:
          files: ["**/{dispatcher,worker}/*.go", "**/internal/{sealer,maintenance,eraser,stream}/**"]
          deny:
            - {pkg: exhibit/dispatcher, desc: &role background work imports no server role}
            - {pkg: exhibit/worker, desc: *role}
            - {pkg: exhibit/internal/sealer, desc: *role}
            - {pkg: exhibit/internal/maintenance, desc: *role}
            - {pkg: exhibit/internal/service, desc: *role}
            - {pkg: exhibit/internal/web, desc: *role}
        web:
          files: ["**/internal/web/**"]
          deny:
            - {pkg: exhibit/internal/store, desc: &web routes and pages reach storage only through the service}
            - {pkg: exhibit/internal/install, desc: *web}
        router:
          files: [$all, "!**/internal/{install,cli,importer/teleport}/*.go"]
          deny: [{pkg: exhibit/internal/store/dynamo, desc: reach events through store.Router}]
        pgx:
          files: [$all, "!**/internal/store/{postgres,dynamo}/**", "!**/internal/importer/relay/**"]
          deny: [{pkg: github.com/jackc/pgx, desc: "only store/postgres, store/dynamo and importer/relay talk to Postgres"}]
        redis:
          files: [$all, "!**/internal/store/queue/**"]
          deny:
            - {pkg: github.com/redis/go-redis, desc: only store/queue talks to Redis}
            - {pkg: github.com/hibiken/asynq, desc: only store/queue talks to Redis}
        minio:
          files: [$all, "!**/internal/store/archive/**"]
          deny: [{pkg: github.com/minio/minio-go, desc: only store/archive talks to the object store}]
        dynamodb:
          files: [$all, "!**/internal/{store/dynamo,importer/teleport}/**"]
          deny: [{pkg: github.com/aws/aws-sdk-go-v2/service/dynamodb, desc: only store/dynamo and importer/teleport talk to DynamoDB}]
        parquet:
          files: [$all, "!**/internal/store/cold/**"]
          deny: [{pkg: github.com/parquet-go, desc: only store/cold reads and writes Parquet}]
        kinesis:
          files: [$all, "!**/internal/stream/kinesis/**"]
          deny: [{pkg: github.com/aws/aws-sdk-go-v2/service/kinesis, desc: only stream/kinesis talks to Kinesis}]
        key-services:
          files: [$all, "!**/internal/install/keys/keyservice/**"]
          deny:
            - {pkg: github.com/aws/aws-sdk-go-v2/service/kms, desc: &keyservice only install/keys/keyservice talks to AWS KMS and Vault}
            - {pkg: github.com/hashicorp/vault, desc: *keyservice}
        influx:
          files: [$all, "!**/internal/stream/influx/**"]
          deny: [{pkg: github.com/influxdata/influxdb-client-go, desc: only stream/influx talks to InfluxDB}]
        tests:
          files: [$all]
          deny:
            - {pkg: exhibit/internal/test, desc: &tests only tests import their helpers}
            - {pkg: exhibit/internal/delivery/sink/sinktest, desc: *tests}
            - {pkg: exhibit/internal/evidence/evidencetest, desc: *tests}
            - {pkg: exhibit/internal/evidence/tsa/tsatest, desc: *tests}
            - {pkg: exhibit/internal/evidence/verifypage/pagetest, desc: *tests}
            - {pkg: exhibit/internal/install/installtest, desc: *tests}
            - {pkg: exhibit/internal/install/keys/keyservice/keyservicetest, desc: *tests}
            - {pkg: exhibit/internal/ledger/ledgertest, desc: *tests}
            - {pkg: exhibit/internal/server/servertest, desc: *tests}
            - {pkg: exhibit/internal/store/dynamo/dynamotest, desc: *tests}
            - {pkg: exhibit/internal/store/postgres/postgrestest, desc: *tests}
            - {pkg: exhibit/internal/store/storetest, desc: *tests}
            - {pkg: exhibit/internal/stream/influx/influxtest, desc: *tests}
  exclusions:
    presets: [std-error-handling]
    rules:
      - {linters: [depguard], path: '_test\.go$|test/'}

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt]
