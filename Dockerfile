FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
# For --version, since .git is not copied.
ARG ISACOV_COMMIT
RUN cargo install --locked --path . --root /usr/local

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 8664 --no-create-home --shell /usr/sbin/nologin isacov \
    && install --directory --owner isacov --group isacov /data
COPY --from=build /usr/local/bin/isacov /usr/local/bin/isacov

USER 8664
# Without ISACOV_DATABASE, the data is in /data/isacov.db.
WORKDIR /data
VOLUME /data
ENV ISACOV_LISTEN=0.0.0.0:8664 ISACOV_LOG_FORMAT=json
EXPOSE 8664
HEALTHCHECK --interval=15s --timeout=10s --start-period=60s \
    CMD ["curl", "--fail", "--silent", "http://127.0.0.1:8664/healthz"]
ENTRYPOINT ["isacov"]
CMD ["serve"]
