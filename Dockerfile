FROM golang:1.26.8-bookworm AS build
WORKDIR /src
COPY . .
ARG VERSION
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 go build -trimpath -ldflags="-s -X exhibit/internal/version.linked=$VERSION" -o /out/ ./cmd/exhibit ./cmd/exhibit-verify \
    && mkdir /data

# The image has no Postgres, so it needs EXHIBIT_DATABASE_URL.
FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /out/ /usr/local/bin/
COPY --from=build --chown=65532:65532 /data /var/lib/exhibit
USER 65532:65532
ENV EXHIBIT_DATA=/var/lib/exhibit EXHIBIT_LISTEN=0.0.0.0:8470
VOLUME /var/lib/exhibit
EXPOSE 8470
HEALTHCHECK --interval=5s --timeout=10s --start-period=60s CMD ["exhibit", "health"]
ENTRYPOINT ["exhibit"]
CMD ["serve"]
