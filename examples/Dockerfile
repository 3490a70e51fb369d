# Build from the repository's root:
#
#   docker build -f examples/Dockerfile -t cmpkit-plugin .
#
# PACKAGE picks the program, such as cmd/cmp-server, stages/cmd/helm-kustomize-plugin
# or stages/cmd/secrets-plugin. BASE replaces the empty base, for a plugin that runs tools.
ARG BASE=minimal

FROM --platform=$BUILDPLATFORM golang:1.26 AS build
ARG PACKAGE=examples/all
ARG VERSION
ARG TARGETOS
ARG TARGETARCH
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS="$TARGETOS" GOARCH="$TARGETARCH" go build -C "$PACKAGE" -trimpath -tags grpcnotrace \
    -ldflags="-s -w -X github.com/cmpkit/cmpkit/internal/buildinfo.version=$VERSION" -o /out/sidecar .
RUN install -d -m 1777 /rootfs/tmp && install -D -m 644 -t /rootfs/etc/ssl/certs /etc/ssl/certs/ca-certificates.crt

FROM scratch AS minimal
COPY --from=build /rootfs/ /

# Names minimal outright: buildah 1.28 skips a stage that only BASE's default names.
FROM minimal AS program
COPY --from=build /out/sidecar /sidecar

FROM $BASE
COPY --from=program /sidecar /sidecar
# The repo server's user: it must be able to open the sockets.
USER 999:999
ENTRYPOINT ["/sidecar"]
