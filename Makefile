# docs/development.md describes each target.

export PATH := $(CURDIR)/.tools/bin:$(PATH)

PKG ?= ./...
TESTFLAGS ?=

.PHONY: build test lint demo run soak bench tools clean

build:
	go build -o bin/ ./cmd/...

test: tools
	go test -race -timeout 30m $(TESTFLAGS) $(PKG)

lint:
	@scripts/tools.sh lint
	go vet -tags soak,bench ./...
	PATH="$(CURDIR)/.tools/bin:$$PATH" golangci-lint run
	PATH="$(CURDIR)/.tools/bin:$$PATH" docker-compose config --quiet

demo: build
	@scripts/tools.sh postgres
	@scripts/demo.sh

run: build
	@scripts/tools.sh postgres
	bin/exhibit serve $(ARGS)

soak:
	@scripts/tools.sh servers
	go test -tags soak -count 1 -timeout 2h -v -run 'Soak|RecoveryTime' ./internal/test/e2e $(TESTFLAGS)

bench:
	@scripts/tools.sh servers zip unzip
	go test -tags bench -count 1 -timeout 2h -v ./internal/test/bench $(TESTFLAGS)

tools:
	@scripts/tools.sh test

clean:
	rm -rf bin .demo
