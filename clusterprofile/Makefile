PROGRAM := argocd-clusterprofile-controller
CHART := deploy/chart

IMAGE ?= $(PROGRAM)
# The tag that the chart asks for by default.
TAG ?= $(shell sed -n 's/^appVersion: //p' $(CHART)/Chart.yaml)
CONTAINER_TOOL ?= docker

.PHONY: build run image chart-lint chart-schema

build: ## Build the controller in bin/.
	go build -o bin/ ./cmd/$(PROGRAM)

run: ## Run it against the current kubeconfig. Pass flags in ARGS.
	go run ./cmd/$(PROGRAM) $(ARGS)

image: ## Build the image IMAGE:TAG with CONTAINER_TOOL.
	$(CONTAINER_TOOL) build -t '$(IMAGE):$(TAG)' .

chart-lint: ## Lint the chart, with its defaults and with its optional parts.
	helm lint --strict $(CHART)
	helm lint --strict $(CHART) --values testdata/chart-values.yaml

# CI makes a missing helm a failure instead of a skipped test.
chart-schema: ## Check the values schema against values.yaml, the templates and bad values.
	CI=true go test ./e2e -count=1 -run '^TestChart(Schema|RejectsBadValues)'
