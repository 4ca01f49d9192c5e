# From the repository's root:  docker build -f deploy/Dockerfile .
# With a binary built already: add --build-context binary=FOLDER, where FOLDER holds `longarm`.

FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/src/target \
    cargo build --release --locked && cp target/release/longarm /longarm

FROM scratch AS binary
COPY --from=build /longarm /longarm

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home longarm
COPY --from=binary /longarm /usr/local/bin/longarm
USER 10001
ENV LONGARM_LISTEN=0.0.0.0:8750
EXPOSE 8750
ENTRYPOINT ["longarm"]
CMD ["serve"]
