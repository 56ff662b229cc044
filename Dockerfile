# A server with the module and the tool. docs/installing.md says how to build and run it.

# Any Debian-based image with Rust 1.89 or later, and a glibc no newer than the server image's.
ARG BUILD_IMAGE=rust:1-slim-bookworm
# Any Debian-based image. If it has no redis-server, it gets Debian's.
ARG SERVER_IMAGE=debian:bookworm-slim

FROM ${BUILD_IMAGE} AS build
WORKDIR /ironbloom
COPY Cargo.toml Cargo.lock ./
COPY scripts scripts
COPY src src
RUN scripts/install /opt/ironbloom

FROM ${SERVER_IMAGE}
RUN command -v redis-server || { \
        apt-get update && apt-get install -y --no-install-recommends redis-server && \
        rm -r /var/lib/apt/lists/*; }
RUN mkdir -p /data && chown 999:999 /data
COPY --from=build /opt/ironbloom /usr/local
USER 999:999
WORKDIR /data
VOLUME /data
EXPOSE 6379
# Protected mode would refuse every client outside the container. Further arguments go to the server.
ENTRYPOINT ["redis-server", "--loadmodule", "/usr/local/lib/libironbloom.so", "--appendonly", "yes", "--protected-mode", "no"]
