ARG GO_IMAGE=golang:1.26
FROM ${GO_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags=-s -o /out/wsrgate ./cmd/wsrgate && mkdir /out/data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/wsrgate /wsrgate
COPY --from=build --chown=65532:65532 /out/data /data
COPY --from=build --chown=65532:65532 /out/data /tmp
USER 65532:65532
VOLUME /data
EXPOSE 8080
ENTRYPOINT ["/wsrgate"]
# WSRGATE_CONFIG names a configuration file. If that or WSRGATE_DATA names a database, /data is not used.
# With no users configured, the first start prints the password of an admin.
CMD ["serve", "--folder", "/data", "--listen", "0.0.0.0:8080"]
