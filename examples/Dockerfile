# Build from the repository's root:
#
#   docker build -f examples/Dockerfile -t cmpkit-plugin .
#
# PACKAGE picks the program, such as examples/envsubst/cmd/envsubst-plugin or
# cmd/cmp-server. BASE replaces the empty base, for a plugin that runs tools.
ARG BASE=minimal

FROM --platform=$BUILDPLATFORM golang:1.26 AS build
ARG PACKAGE=examples/all
ARG VERSION
ARG TARGETOS
ARG TARGETARCH
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS="$TARGETOS" GOARCH="$TARGETARCH" go build -C "$PACKAGE" -trimpath \
    -ldflags="-s -w -X github.com/cmpkit/cmpkit/internal/buildinfo.version=$VERSION" -o /out/sidecar .
RUN install -d -m 1777 /rootfs/tmp && install -D -m 644 -t /rootfs/etc/ssl/certs /etc/ssl/certs/ca-certificates.crt

FROM scratch AS minimal
COPY --from=build /rootfs/ /

FROM $BASE
COPY --from=build /out/sidecar /sidecar
# The repo server's user: it must be able to open the sockets.
USER 999:999
ENTRYPOINT ["/sidecar"]
