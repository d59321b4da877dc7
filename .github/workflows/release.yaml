name: Release

on:
  push:
    tags: ["v*"]

permissions: {}

defaults:
  run:
    shell: bash

jobs:
  check:
    runs-on: ubuntu-24.04
    container: python:3.11-bookworm # The tests take Prometheus from Debian's archive.
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: The tag names the version
        run: diff <(echo "$GITHUB_REF_NAME") <(echo "v$(make version)")
      # The runner's user owns the checkout, and the container's is root.
      - run: git config --global --add safe.directory "$PWD"
      - run: .ci/run

  publish:
    needs: check
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: write # The release and its files.
      packages: write
      id-token: write # Keyless signing.
    env:
      REGISTRY: ghcr.io
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: docker/setup-qemu-action@v4
      - uses: docker/setup-buildx-action@v4
      - uses: sigstore/cosign-installer@v4.1.2
      # Helm and cosign use this login too.
      - uses: docker/login-action@v4
        with:
          registry: ${{ env.REGISTRY }}
          username: ${{ github.actor }}
          password: ${{ github.token }}

      - name: Name the image
        id: name
        run: |
          echo "image=$REGISTRY/${GITHUB_REPOSITORY,,}" >> "$GITHUB_OUTPUT"
          echo "version=$(make version)" >> "$GITHUB_OUTPUT"
      - name: Build the packages
        env:
          IMAGE: ${{ steps.name.outputs.image }}
        run: make dist RUNBOOKS="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/$GITHUB_REF_NAME/docs/runbooks"

      - name: Push the image
        id: image
        uses: docker/build-push-action@v7
        with:
          context: .
          file: deploy/Dockerfile
          platforms: linux/amd64,linux/arm64
          push: true
          tags: ${{ steps.name.outputs.image }}:${{ steps.name.outputs.version }}
          labels: |
            org.opencontainers.image.source=${{ github.server_url }}/${{ github.repository }}
            org.opencontainers.image.revision=${{ github.sha }}
            org.opencontainers.image.version=${{ steps.name.outputs.version }}
      - name: Sign it, then push and sign the chart
        env:
          IMAGE: ${{ steps.name.outputs.image }}
          DIGEST: ${{ steps.image.outputs.digest }}
        run: |
          cosign sign --yes "$IMAGE@$DIGEST"
          helm push dist/*.tgz "oci://$IMAGE/charts" 2>&1 | tee pushed.txt
          cosign sign --yes "$IMAGE/charts/kube-resize-exporter@$(sed -n 's/^Digest: //p' pushed.txt)"

      - name: Publish the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --generate-notes
