FROM rust:1.95-slim-trixie AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --package toolrack-server

FROM debian:trixie-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/target/release/toolrack-server /usr/local/bin/
# For a volume, should the workbench keep a SQLite file.
RUN useradd --uid 10001 --user-group --create-home --home-dir /data toolrack
USER 10001:10001
WORKDIR /data
ENV HOST=0.0.0.0 LOG_FORMAT=json
EXPOSE 3000
# The image has bash and grep, but no curl.
HEALTHCHECK --interval=30s --timeout=5s --start-period=10s \
  CMD ["bash", "-c", "exec 3<>/dev/tcp/127.0.0.1/${PORT:-${MCP_PORT:-3000}} && printf 'GET /health HTTP/1.0\\r\\n\\r\\n' >&3 && grep -q '^HTTP/1.. 200' <&3"]
ENTRYPOINT ["toolrack-server"]
