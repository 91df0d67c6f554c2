# Debian with Claude Code and Codex, in their makers' own builds. Name it as RUNTIME_IMAGE.
ARG DEBIAN_IMAGE=debian:bookworm-slim
FROM ${DEBIAN_IMAGE}
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates git python3-pip \
    && rm -rf /var/lib/apt/lists/*
# A confined agent can read /usr, so that is where its tools go.
RUN pip install --no-cache-dir --no-deps --target /usr/local/lib/agents \
        claude-agent-sdk==0.2.207 openai-codex-cli-bin==0.173.0 \
    && ln -s /usr/local/lib/agents/claude_agent_sdk/_bundled/claude \
        /usr/local/lib/agents/codex_cli_bin/bin/codex /usr/local/bin
