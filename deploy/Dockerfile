# From the repository's root: docker build -f deploy/Dockerfile -t emend .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.release=$VERSION" -o /emend ./cmd/emend
RUN deploy/licenses.sh /doc/licenses && cp NOTICES.md /doc/

# The base has certificate authorities, and no shell.
FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /emend /usr/local/bin/emend
COPY --from=build /doc /usr/share/doc/emend
USER 65532:65532
WORKDIR /home/nonroot
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/emend"]
CMD ["worker", "--config", "/etc/emend/emend.yaml", "--http", ":8080"]
