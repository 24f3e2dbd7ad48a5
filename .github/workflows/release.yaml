# This has not been run. actionlint checks it, and docs/contributing.md says which of its steps are tested.
name: release

on:
  push:
    tags: ["v*"]

permissions: {}

concurrency:
  group: release

jobs:
  test:
    runs-on: ubuntu-24.04
    container: python:3.11-trixie # .ci/run needs Debian, and root
    timeout-minutes: 45
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: .ci/run test
      - run: make -f release.mk release-check
        env:
          TAG: ${{ github.ref_name }}

  publish:
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: write # the release
      packages: write # the image and the chart
      id-token: write # the signature's certificate
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make .venv/.dev
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - uses: sigstore/cosign-installer@v3
      # Helm and cosign use Docker's login.
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - name: Name the repositories, in lower case as registries demand
        run: |
          {
            echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}"
            echo "CHART_REGISTRY=oci://ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts"
          } >>"$GITHUB_ENV"
      - run: make -f release.mk push-image
      - run: make -f release.mk sign-image
      - run: make -f release.mk push-chart
      - run: make -f release.mk github-release
        env:
          GH_TOKEN: ${{ github.token }}
