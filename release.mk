# The steps of a release, which .github/workflows/release.yaml runs on a tag. docs/contributing.md describes them.

# One with the dev extra.
RELEASE_PYTHON ?= .venv/bin/python
HELM ?= $(shell $(RELEASE_PYTHON) -c 'from extender.sandbox.programs import fetch; print(fetch("kubernetes-helm 4.*"))')/helm
DIST ?= dist
# A repository, without a tag.
IMAGE ?= pressure-extender
PLATFORMS ?= linux/amd64,linux/arm64

VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' pyproject.toml)
CHART_PACKAGE = $(DIST)/pressure-extender-$(VERSION).tgz
WHEEL = $(DIST)/pressure_extender-$(VERSION)-py3-none-any.whl

.PHONY: generate release-check wheel chart push-image sign-image push-chart github-release

# After a change to the version, the config's keys, a right, or a file that the chart has a copy of.
generate:
	$(RELEASE_PYTHON) -m charts.generate

release-check:
	@test "$(TAG)" = "v$(VERSION)" || { echo "the tag '$(TAG)' is not v$(VERSION), as in pyproject.toml" >&2; exit 1; }
	$(RELEASE_PYTHON) -m charts.generate --check

wheel:
	$(RELEASE_PYTHON) -m hatchling build --target wheel --directory $(DIST)

# From a copy, whose default image is $(IMAGE).
chart:
	rm -rf $(DIST)/chart
	mkdir -p $(DIST)
	cp -r charts/pressure-extender $(DIST)/chart
	cp LICENSE NOTICE $(DIST)/chart
	sed '/# No image is published/d; s|^  repository: pressure-extender$$|  repository: $(IMAGE)|' \
	  charts/pressure-extender/values.yaml >$(DIST)/chart/values.yaml
	$(HELM) lint --strict $(DIST)/chart
	$(HELM) package $(DIST)/chart --destination $(DIST)
	rm -r $(DIST)/chart

push-image:
	mkdir -p $(DIST)
	docker buildx build --platform $(PLATFORMS) --tag $(IMAGE):$(VERSION) --metadata-file $(DIST)/image.json --push .

# By digest, as a tag can be moved.
sign-image:
	cosign sign --yes --recursive "$(IMAGE)@$$(jq -er '."containerimage.digest"' $(DIST)/image.json)"

# CHART_REGISTRY is oci://HOST/PATH.
push-chart: chart
	$(HELM) push $(CHART_PACKAGE) $(CHART_REGISTRY)

github-release: wheel chart
	gh release create v$(VERSION) --verify-tag --generate-notes $(WHEEL) $(CHART_PACKAGE)
