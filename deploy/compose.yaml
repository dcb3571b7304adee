# Shows a project's runs in Jaeger, at http://localhost:16686:
#
#   TOUBA_DIR=/path/to/project/.touba TOUBA_USER=$(id -u):$(id -g) docker compose -f deploy/compose.yaml up
name: touba-otel

services:
  touba-otel:
    build: ..
    image: touba-otel:0.1.0
    # The name is only a local tag, and must not be looked up in a registry.
    pull_policy: build
    command: [watch, /journal/traces.sqlite, --backend=jaeger]
    user: ${TOUBA_USER:?the uid and gid that own the journal}
    environment:
      OTEL_EXPORTER_OTLP_ENDPOINT: http://jaeger:4318
    volumes:
      # The folder and not the file, which Touba can replace. Docker must not make it: it would belong to root.
      - type: bind
        source: ${TOUBA_DIR:?the full path of the .touba folder}
        target: /journal
        read_only: true
        bind: { create_host_path: false }
      - state:/var/lib/touba-otel
    ports: ["127.0.0.1:8792:8792"]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    init: true
    stop_grace_period: 30s
    restart: unless-stopped
    # For the order of stopping: the last spans need somewhere to go.
    depends_on: [jaeger]

  # It keeps traces in memory. To fill it again after it has restarted, drop our state with `down --volumes`.
  jaeger:
    image: jaegertracing/jaeger:2.20.0
    ports: ["127.0.0.1:16686:16686"]

volumes:
  state:
