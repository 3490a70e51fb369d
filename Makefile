MODULES := . examples clusterprofile
CMPKIT_TOOLS ?= $(HOME)/.cache/cmpkit/tools
export CMPKIT_TOOLS
export PATH := $(CMPKIT_TOOLS)/main/bin:$(CMPKIT_TOOLS)/buf/bin:$(PATH)

each = set -e; for module in $(MODULES); do (cd $$module && $(1)); done

.PHONY: test lint tools generate check-generated fuzz bench soak dist

test: ## Test every module with the race detector, and list what was skipped.
	@go run ./internal/testreport $(MODULES)

lint: ## Vet for every system that we ship to, and lint.
	$(call each,go vet ./...)
	GOOS=darwin go vet ./cmp/... ./cmd/...
	GOOS=windows go build ./cmp/... ./cmd/...
	$(call each,golangci-lint run ./...)

tools: ## Install the programs that the tests run against.
	.ci/install-tools

generate: ## Write the wire code from internal/wire/proto.
	go generate ./internal/wire

check-generated: generate
	git diff --exit-code -- '*.pb.go'

# A count, since Go can report the end of a duration as a failure.
FUZZTIME ?= 60000x
fuzz: ## Fuzz the archive reader and the output splitter.
	go test ./stream -run '^$$' -fuzz FuzzReceive -fuzztime $(FUZZTIME) -fuzzminimizetime 20x
	go test ./stream -run '^$$' -fuzz FuzzMembers -fuzztime $(FUZZTIME) -fuzzminimizetime 20x
	go test ./internal/manifest -run '^$$' -fuzz FuzzSplit -fuzztime $(FUZZTIME) -fuzzminimizetime 20x

bench: ## Measure cmpkit beside stock Argo CD. Pass flags in ARGS.
	go run ./internal/bench $(ARGS)

soak: ## Send 10,000 good and bad requests, and watch answers and memory.
	go run ./internal/soak $(ARGS)

dist: ## Build release archives and checksums in dist/.
	.ci/dist
