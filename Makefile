# docs/development.md describes each target.

export PATH := $(CURDIR)/.tools/bin:$(PATH)

PKG ?=
TESTFLAGS ?=

# The race detector slows these most. `make test PKG=…` runs one under it.
PLAIN := $(addprefix exhibit/internal/,evidence/verifypage store/storetest importer evidence evidence/verifier evidence/workbook)
# The longest start first, so that no core idles at the end.
LONGEST := $(addprefix exhibit/internal/,test/e2e web/console cli)
RACED = $(LONGEST) $(filter-out $(LONGEST) $(PLAIN),$(shell go list ./...))

# The packages that test-quick leaves out: those that need a whole server, a browser or an emulator.
SLOW := test/e2e|test/compat|test/env|cli|server|web/api|web/console|stream|stream/rollup|store/dynamo|store/storetest|store/cold|store/archive|install/local|evidence/verifypage

# The program inside exhibit-verify.html.
WASM := ./internal/evidence/verifypage/wasm

VERSION = $(shell scripts/version.sh)

PREFIX ?= $(if $(or $(DESTDIR),$(filter 0,$(shell id -u))),/usr/local,$(HOME)/.local)

.PHONY: build commands page install uninstall dist dist-check test test-quick lint demo run soak bench peers tools clean

build: commands page

commands:
	go build -ldflags '-X exhibit/internal/version.linked=$(VERSION)' -o bin/ ./cmd/...

page:
	@mkdir -p bin
	go run ./scripts/verifypage bin/exhibit-verify.html '$(VERSION)'

# Under sudo nothing is built or fetched: root may have no go, and would leave its files in another user's clone.
install:
	@if [ -O . ] && command -v go >/dev/null; then $(MAKE) --no-print-directory build; \
	else echo 'Not building: installing what `make build` left in bin/.'; fi
	@scripts/install.sh install "$(DESTDIR)$(PREFIX)"
	@[ -n "$(DESTDIR)" ] || [ ! -O . ] || scripts/tools.sh postgres || echo 'Only `exhibit serve` in local mode needs Postgres.'

uninstall:
	@scripts/install.sh uninstall "$(DESTDIR)$(PREFIX)"

dist: page
	$(if $(VERSION),,$(error there is no Git history; name the version, as in `make dist VERSION=v2.0.0`))
	@scripts/tools.sh goreleaser
	VERSION='$(VERSION)' PATH="$(CURDIR)/.tools/bin:$$PATH" goreleaser release --snapshot --clean --timeout 2h
	cp bin/exhibit-verify.html dist/
	rm -rf dist/*/ dist/*.json dist/config.yaml

dist-check:
	@scripts/tools.sh postgres
	cd dist && $$(command -v sha256sum || echo shasum -a 256) -c SHA256SUMS
	dir=$$(mktemp -d) && trap 'rm -rf "$$dir"' EXIT && \
	tar -xzf dist/exhibit_*_$$(go env GOHOSTOS)_$$(go env GOHOSTARCH).tar.gz -C "$$dir" && scripts/smoke.sh "$$dir"/*

# Lint has run go vet. One package more than there are cores fills the time that tests spend waiting.
TEST = GOGC=400 go test -vet=off -timeout 30m -p $$(($$(getconf _NPROCESSORS_ONLN) + 1)) $(TESTFLAGS)

test: tools
	$(TEST) -race $(or $(PKG),$(RACED))
	$(if $(PKG),,$(TEST) $(PLAIN))

test-quick:
	@scripts/tools.sh servers vault influxd age zip unzip
	go test $(TESTFLAGS) $$(go list ./... | grep -vE '/internal/($(SLOW))$$')

lint:
	@scripts/tools.sh lint
	go vet -tags soak,bench,peers ./...
	PATH="$(CURDIR)/.tools/bin:$$PATH" golangci-lint run
	GOOS=js GOARCH=wasm go vet $(WASM)
	GOOS=js GOARCH=wasm PATH="$(CURDIR)/.tools/bin:$$PATH" golangci-lint run $(WASM)
	PATH="$(CURDIR)/.tools/bin:$$PATH" docker-compose config --quiet
	PATH="$(CURDIR)/.tools/bin:$$PATH" goreleaser check --quiet

demo: commands
	@scripts/tools.sh postgres
	@scripts/demo.sh

run: commands
	@scripts/tools.sh postgres
	bin/exhibit serve $(ARGS)

soak:
	@scripts/tools.sh servers vault moto_server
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
	rm -rf bin dist .demo
