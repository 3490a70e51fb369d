# Build from this directory: docker build -t argocd-clusterprofile-controller:0.1.0 .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags='-s -w' -o /out/ ./cmd/argocd-clusterprofile-controller

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/argocd-clusterprofile-controller /
USER 65532:65532
EXPOSE 8080 8081
ENTRYPOINT ["/argocd-clusterprofile-controller"]
