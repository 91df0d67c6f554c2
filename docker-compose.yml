# `docker compose up` starts it all; `deploy/doorkeep COMMAND` talks to it. See docs/compose.md.

x-container: &container
  image: ${DOORKEEP_IMAGE:-doorkeep:local}
  pull_policy: never # `init` builds it
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-service: &service
  <<: *container
  restart: unless-stopped
  depends_on:
    init: { condition: service_completed_successfully }
  environment: &environment
    # Jaeger takes no metrics, so only traces have an endpoint by default.
    OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: ${OTEL_EXPORTER_OTLP_TRACES_ENDPOINT-http://jaeger:4317}
    OTEL_EXPORTER_OTLP_METRICS_ENDPOINT:
    DOORKEEP_LOG_FORMAT:
    RUST_LOG:
  tmpfs: ["/tmp:exec,mode=1777"]
  logging: &logging
    driver: json-file
    options: { max-size: 10m, max-file: "3" }

x-health: &health { interval: 3s, timeout: 5s, retries: 3, start_period: 60s }
x-settings: &settings ./deploy/doorkeep.toml:/var/lib/doorkeep/doorkeep.toml:ro
x-public: &public public:/var/lib/doorkeep/public:ro

services:
  # Makes the identity and the tokens at the first start, and exits.
  init:
    <<: *container
    build:
      context: .
      args: [RUST_IMAGE, RUNTIME_IMAGE, CARGO_PROFILE]
    command: [doorkeep, init]
    network_mode: none
    volumes:
      - *settings
      - public:/var/lib/doorkeep/public
      - ingress:/var/lib/doorkeep/ingress
      - operator:/var/lib/doorkeep/operator

  relay:
    <<: *service
    command: [doorkeep-relay]
    healthcheck: { <<: *health, test: [CMD, doorkeep, health, relay] }
    networks: [gate]
    ports: ["127.0.0.1:${DOORKEEP_RELAY_PORT:-7400}:7400"]
    volumes: [*settings, *public, "relay:/var/lib/doorkeep/relay"]

  relay-ingress:
    <<: *service
    command: [doorkeep-relay-ingress]
    environment: # the proxy for a wss:// relay, if your shell or .env has one
      <<: *environment
      HTTPS_PROXY:
      https_proxy:
      NO_PROXY:
      no_proxy:
    stop_grace_period: 15s # it first stores the envelopes in flight
    depends_on:
      relay: { condition: service_healthy }
      trust: { condition: service_healthy }
      session: { condition: service_healthy }
    healthcheck: { <<: *health, test: [CMD, doorkeep, health, ingress] }
    networks: [gate, agents]
    ports: ["127.0.0.1:${DOORKEEP_INGRESS_PORT:-7401}:7401"]
    volumes: [*settings, *public, "ingress:/var/lib/doorkeep/ingress"]

  trust:
    <<: *service
    command: [doorkeep-trust]
    healthcheck: { <<: *health, test: [CMD, doorkeep, health, trust] }
    networks: [gate]
    ports: ["127.0.0.1:${DOORKEEP_TRUST_PORT:-7402}:7402"]
    volumes: [*settings, *public, "trust:/var/lib/doorkeep/trust"]

  session:
    <<: *service
    command: [doorkeep-session]
    environment: # an agent's login, if your shell or .env has one
      <<: *environment
      ANTHROPIC_API_KEY:
      CLAUDE_CODE_OAUTH_TOKEN:
      GEMINI_API_KEY:
    healthcheck: { <<: *health, test: [CMD, doorkeep, health, session] }
    networks: [agents]
    ports: ["127.0.0.1:${DOORKEEP_SESSION_PORT:-7403}:7403"]
    volumes: [*settings, *public, "session:/var/lib/doorkeep/session", "agent-home:/home/doorkeep"]

  # Nothing waits for it. Its traces are kept in memory.
  jaeger:
    image: cr.jaegertracing.io/jaegertracing/jaeger:2.15.0
    restart: unless-stopped
    logging: *logging
    networks: [gate, agents]
    ports: ["127.0.0.1:${DOORKEEP_JAEGER_PORT:-16686}:16686"]

  # The operator's command line, which `up` does not start.
  doorkeep: &operator
    <<: *container
    profiles: [cli]
    entrypoint: [doorkeep]
    command: [--help]
    logging: { driver: none } # it prints tokens and messages
    networks: [gate, agents]
    tmpfs: ["/tmp:mode=1777"]
    volumes: [*settings, *public, "operator:/var/lib/doorkeep/operator"]

  # `deploy/doorkeep restore` fills new volumes from a backup.
  restore:
    <<: *container
    profiles: [cli]
    entrypoint: [doorkeep]
    network_mode: none
    volumes:
      - *settings
      - public:/var/lib/doorkeep/public
      - operator:/var/lib/doorkeep/operator
      - relay:/var/lib/doorkeep/relay
      - ingress:/var/lib/doorkeep/ingress
      - trust:/var/lib/doorkeep/trust
      - session:/var/lib/doorkeep/session

  # `deploy/doorkeep console` runs it. The port is the same inside, so that the link it prints is right.
  console:
    <<: *operator
    command: [console]
    environment:
      DOORKEEP_CONSOLE_LISTEN: 0.0.0.0:${DOORKEEP_CONSOLE_PORT:-7404}
      DOORKEEP_TRACE_URL: http://127.0.0.1:${DOORKEEP_JAEGER_PORT:-16686}/trace/{trace_id}
    ports: ["127.0.0.1:${DOORKEEP_CONSOLE_PORT:-7404}:${DOORKEEP_CONSOLE_PORT:-7404}"]

networks:
  gate:
  agents: # neither trust nor the relay is on it

volumes:
  relay:
  ingress:
  trust:
  session:
  agent-home:
  operator:
  public:
