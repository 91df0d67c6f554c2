# TLS between all services, with certificates made at the first start. To use it, put this in .env:
#   COMPOSE_FILE=docker-compose.yml:deploy/tls/docker-compose.yml

x-settings: &settings ./deploy/tls/doorkeep.toml:/var/lib/doorkeep/doorkeep.toml:ro

services:
  init:
    command: [sh, -c, doorkeep init && sh /make-certificates]
    tmpfs: ["/tmp:mode=1777"]
    volumes:
      - *settings
      - ./deploy/tls/make-certificates:/make-certificates:ro
      - relay:/var/lib/doorkeep/relay
      - trust:/var/lib/doorkeep/trust
      - session:/var/lib/doorkeep/session
  relay: { volumes: [*settings] }
  relay-ingress: { volumes: [*settings], environment: { NO_PROXY: "relay,${NO_PROXY:-}" } }
  trust: { volumes: [*settings] }
  session: { volumes: [*settings] }
  doorkeep: { volumes: [*settings] }
  console: { volumes: [*settings] }
