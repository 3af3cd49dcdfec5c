# The static build, which cannot load SAP's RFC library. See docs/install.md.
FROM golang:1.26 AS build
ARG TAGS=nosdk
ARG VERSION=
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -tags "$TAGS" -ldflags "-s -w -X main.version=$VERSION" -o /image/spile ./cmd/spile

# password_command, on_publish and the demo need a shell.
FROM busybox:stable
COPY --from=build /image/spile /usr/bin/spile
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
RUN mkdir -p /var/lib/spile && chown 65532:65532 /var/lib/spile
USER 65532:65532
ENV SPILE_CONFIG=/etc/spile/spile.yaml HOME=/var/lib/spile
WORKDIR /var/lib/spile
VOLUME /var/lib/spile
ENTRYPOINT ["/usr/bin/spile"]
CMD ["run"]
