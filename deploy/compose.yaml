# See docs/deploy.md. Secrets come from the environment or from .env beside this file.
name: emend

x-worker: &worker
  build: {context: .., dockerfile: deploy/Dockerfile}
  environment:
    NATS_URL: nats://nats:4222
    NATS_TOKEN: ${NATS_TOKEN:?set it to a long random string}
    EMEND_REVIEW_TOKEN: ${EMEND_REVIEW_TOKEN:?set it to a long random string}
    # These are passed on only if they are set.
    OPENAI_API_KEY:
    OPENAI_BASE_URL:
    OTEL_EXPORTER_OTLP_ENDPOINT:
  volumes:
    - ./emend.yaml:/etc/emend/emend.yaml:ro
    - ./tasks:/etc/emend/tasks:ro
  depends_on:
    nats: {condition: service_healthy}
  stop_grace_period: 330s
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  nats:
    image: nats:2.15.3-alpine
    command: [-c, /etc/nats/server.conf]
    environment:
      # The server parses the value, so quotes keep one such as 12ab a string.
      NATS_TOKEN: '"${NATS_TOKEN:?set it to a long random string}"'
    volumes:
      - ./nats:/etc/nats:ro
      - nats:/var/lib/nats
    ports: ["127.0.0.1:4222:4222"]
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "4222"]
      interval: 5s
      start_period: 5m
    stop_grace_period: 1m
    restart: unless-stopped

  # docker compose up -d --scale worker=4
  worker: *worker

  # One more worker, whose review page has a fixed port.
  review:
    <<: *worker
    ports: ["127.0.0.1:8080:8080"]

  # It has no sign-in, so it has no published port: read it through Grafana.
  prometheus:
    image: prom/prometheus:v3.5.0
    command: [--config.file=/etc/prometheus/prometheus.yaml, --storage.tsdb.path=/prometheus]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it to a long random string}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/emend.json
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/emend.yaml:ro
      - ./grafana/provider.yaml:/etc/grafana/provisioning/dashboards/emend.yaml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/emend.json:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:3000:3000"]
    restart: unless-stopped

volumes:
  nats:
  prometheus:
  grafana:
