# docs/development.md describes each target.

export PATH := $(CURDIR)/.tools/bin:$(PATH)

PKG ?= ./...
TESTFLAGS ?=

# The packages that test-quick leaves out: those that need a whole server, a browser or an emulator.
SLOW := test/e2e|test/compat|test/env|cli|server|web/api|web/console|stream|stream/rollup|store/dynamo|store/storetest|store/cold|store/archive|install/local|evidence/verifypage

# The program inside exhibit-verify.html.
WASM := ./internal/evidence/verifypage/wasm

.PHONY: build commands test test-quick lint demo run soak bench peers tools clean

build: commands
	go run ./scripts/verifypage bin/exhibit-verify.html

commands:
	go build -o bin/ ./cmd/...

test: tools
	go test -race -timeout 30m $(TESTFLAGS) $(PKG)

test-quick:
	@scripts/tools.sh servers age zip unzip
	go test $(TESTFLAGS) $$(go list ./... | grep -vE '/internal/($(SLOW))$$')

lint:
	@scripts/tools.sh lint
	go vet -tags soak,bench,peers ./...
	PATH="$(CURDIR)/.tools/bin:$$PATH" golangci-lint run
	GOOS=js GOARCH=wasm go vet $(WASM)
	GOOS=js GOARCH=wasm PATH="$(CURDIR)/.tools/bin:$$PATH" golangci-lint run $(WASM)
	PATH="$(CURDIR)/.tools/bin:$$PATH" docker-compose config --quiet

demo: commands
	@scripts/tools.sh postgres
	@scripts/demo.sh

run: commands
	@scripts/tools.sh postgres
	bin/exhibit serve $(ARGS)

soak:
	@scripts/tools.sh servers
	go test -tags soak -count 1 -timeout 2h -v -run 'Soak|RecoveryTime' ./internal/test/e2e $(TESTFLAGS)

bench:
	@scripts/tools.sh servers zip unzip
	go test -tags bench -count 1 -timeout 2h -v ./internal/test/bench $(TESTFLAGS)

peers:
	@scripts/tools.sh postgres etcd kube-apiserver victoria-logs
	CGO_ENABLED=0 go -C scripts/collector build -buildvcs=false -o "$(CURDIR)/.tools/bin/otelcol" .
	go test -tags peers -count 1 -timeout 30m -v -run '^TestPeer' ./internal/test/e2e $(TESTFLAGS)

tools:
	@scripts/tools.sh test

clean:
	rm -rf bin .demo
