services:
  session:
    volumes:
      - ./tests/tests/compose/confined/doorkeep.toml:/var/lib/doorkeep/doorkeep.toml:ro
      - ./tests/tests/compose/confined/agent:/usr/local/bin/agent:ro
