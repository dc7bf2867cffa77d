# Exhibit with one service per role, on Postgres, Redis and MinIO.
#
#   docker compose up --build --wait
#   docker compose exec api exhibit token create --help
#
# Only the API is published, on loopback. Before the first start, put your own
# POSTGRES_PASSWORD, REDIS_PASSWORD and MINIO_PASSWORD (letters and digits) in
# a file .env. The volume "data" holds the keys: back it up with the database.
name: exhibit

x-role: &role
  build: .
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s
  networks: [default, servers]
  environment:
    EXHIBIT_DATABASE_URL: postgres://exhibit:${POSTGRES_PASSWORD:-exhibit-postgres}@postgres/exhibit?sslmode=disable
    EXHIBIT_REDIS_URL: redis://:${REDIS_PASSWORD:-exhibit-redis}@redis:6379/0
    EXHIBIT_ARCHIVE_URL: s3://exhibit?endpoint=http://minio:9000&region=us-east-1
    AWS_ACCESS_KEY_ID: exhibit
    AWS_SECRET_ACCESS_KEY: ${MINIO_PASSWORD:-exhibit-minio}
    AWS_EC2_METADATA_DISABLED: "true"
  volumes:
    - data:/var/lib/exhibit
    - /tmp
  healthcheck:
    test: [CMD, exhibit, health]
    interval: 5s
    timeout: 10s
    start_period: 60s
  # The API's first start makes the keys and the schema.
  depends_on:
    api: {condition: service_healthy}

x-server: &server
  restart: unless-stopped
  networks: [servers]

services:
  api:
    <<: *role
    command: [serve, --roles=api]
    ports: ["127.0.0.1:8470:8470"]
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}
      minio: {condition: service_healthy}

  dispatcher:
    <<: *role
    command: [serve, --roles=dispatcher]

  worker:
    <<: *role
    command: [serve, --roles=worker]
    deploy: {replicas: 2}

  sealer:
    <<: *role
    command: [serve, --roles=sealer]

  maintenance:
    <<: *role
    command: [serve, --roles=maintenance]

  delivery:
    <<: *role
    command: [serve, --roles=delivery]

  postgres:
    <<: *server
    image: postgres:18.6
    command: [postgres, --shared_buffers=256MB, --max_wal_size=4GB, --max_connections=200, --max_locks_per_transaction=512]
    shm_size: 256mb
    environment:
      POSTGRES_USER: exhibit
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-exhibit-postgres}
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      # By TCP: the server that sets up a new volume listens only on a socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=exhibit]
      interval: 2s
      start_period: 60s

  redis:
    <<: *server
    image: redis:8.8.0
    command: [redis-server, --appendonly, "yes", --requirepass, "${REDIS_PASSWORD:-exhibit-redis}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:-exhibit-redis}
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 2s
      start_period: 60s

  minio:
    <<: *server
    build: deploy/minio
    platform: linux/amd64
    command: [server, /data]
    environment:
      MINIO_ROOT_USER: exhibit
      MINIO_ROOT_PASSWORD: ${MINIO_PASSWORD:-exhibit-minio}
      MINIO_UPDATE: "off"
      MINIO_BROWSER: "off"
    volumes: ["minio:/data"]
    healthcheck:
      test: [CMD, /opt/minio/bin/curl, --fail, --silent, "http://127.0.0.1:9000/minio/health/cluster"]
      interval: 2s
      start_period: 60s

networks:
  servers: {internal: true}

volumes:
  data:
  postgres:
  redis:
  minio:
