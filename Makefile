LINT_VERSION := v2.15.0
TOOLS := $(CURDIR)/.tools
LINT := $(TOOLS)/golangci-lint-$(LINT_VERSION)

PYTHON_BIN := $(or $(SLUICE_TEST_SERVERS),/var/tmp/sluice-test-servers)/python/bin

.PHONY: build test soak lint servers dist python-tools lint-python test-python

build:
	go build -buildvcs=auto -o bin/ ./cmd/...

# SLUICE_TEST_ALL turns on the tests that are too slow for a plain `go test`.
test: lint servers test-python
	SLUICE_TEST_ALL=1 go test -race -timeout 30m ./...

# The tests of faults at length: 10,000 simulations, hundreds of kills, 20 minutes of a busy daemon, and a clock that jumps
# (without the protocols whose certificates or signatures rightly fail under one, or recalls, which then seem years old).
soak: servers
	SLUICE_TEST_ALL=1 SLUICE_SOAK=1 go test -timeout 2h -run 'Chaos|Kill|Soak|PromisesHold|OneWholeVersion' ./...
	SLUICE_TEST_ALL=1 scripts/jumping-clock.sh -run 'Kill|Lease|Partial|Stall|Restart|FullDisk' -skip 'Recall|/(s3|davs|ftps|gsiftp)' ./cmd/sluice

dist:
	scripts/dist.sh

lint: $(LINT) lint-python
	go vet ./...
	$(LINT) run

lint-python: python-tools
	$(PYTHON_BIN)/ruff check .
	$(PYTHON_BIN)/ruff format --check --exclude '*.md' .
	$(PYTHON_BIN)/mypy

test-python: python-tools
	PATH="$(PYTHON_BIN):$$PATH" pytest -q

python-tools:
	bash scripts/install-python.sh

# A server that cannot be installed makes its tests skip, or fail if CI=true.
servers:
	@for script in scripts/install-*.sh; do bash $$script || echo "$$script failed: its tests cannot run"; done

$(LINT):
	GOBIN=$(TOOLS) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)
	mv $(TOOLS)/golangci-lint $@
