# The static build, which cannot load SAP's RFC library. See docs/install.md.
FROM golang:1.26 AS build
ARG TAGS=nosdk
ARG VERSION=
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -tags "$TAGS" -ldflags "-s -w -X main.version=$VERSION" -o /image/usr/bin/spile ./cmd/spile
RUN install -d -m 1777 /image/tmp && install -d /data/spile

FROM scratch
COPY --from=build /image/ /
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build --chown=65532:65532 /data/ /var/lib/
USER 65532:65532
ENV SPILE_CONFIG=/etc/spile/spile.yaml HOME=/var/lib/spile
WORKDIR /var/lib/spile
VOLUME /var/lib/spile
ENTRYPOINT ["/usr/bin/spile"]
CMD ["run"]
