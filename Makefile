# Each target sets up what it needs. `cargo run` and `cargo test` work too, once tmux is installed.

TOOLS := $(CURDIR)/target/tools
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo)
AGENTS := $(CURDIR)/target/agents
PEER_ENV := $(CURDIR)/target/peer-env
CONSOLE_TOOLS := $(CURDIR)/target/console-tools
FUZZ := $(CURDIR)/target/fuzz
FUZZ_TARGETS ?= $(notdir $(wildcard tests/fuzz/seeds/*))
FUZZ_SECONDS ?= 600

.PHONY: demo test bench soak fuzz tmux bubblewrap faketime binaries
.PHONY: lint lint-dependencies lint-protos lint-scripts lint-console lint-workflows
.PHONY: test-trials test-confinement test-agents test-vectors test-smoke test-grpcurl test-newer-tmux
.PHONY: test-console test-install test-compose

demo: tmux
	cargo run --quiet -- demo

# Most tests wait on other processes, so more of them run at once than there are cores.
test: tmux
	RUST_TEST_THREADS=$$(($$(nproc) * 3)) cargo test --workspace

bench: tmux bubblewrap
	cargo build --release --workspace
	target/release/bench

# The trials mount small disks, so they run in a namespace of their own.
TRIALS := unshare --map-root-user --mount cargo test --workspace --test trials

test-trials: binaries faketime
	$(TRIALS) -- --ignored --test-threads 4

soak: tmux faketime
	cargo build --release --workspace
	DOORKEEP_SOAK=1 $(TRIALS) --release -- --include-ignored --test-threads 1 --nocapture

# Cargo has warnings of its own, such as for an unused dependency.
lint:
	cargo fmt --all --check
	CARGO_BUILD_WARNINGS=deny cargo clippy --workspace --all-targets --features doorkeep-fuzz/targets -- -D warnings

# An input that fails is kept in tests/fuzz/artifacts.
fuzz: $(FUZZ)/bin/cargo-fuzz
	cd tests/fuzz && for target in $(FUZZ_TARGETS); do \
	    mkdir -p $(FUZZ)/corpus/$$target && \
	    $< run --fuzz-dir . --target-dir $(FUZZ) --features run --dev --sanitizer none $$target \
	        $(FUZZ)/corpus/$$target seeds/$$target -- -max_total_time=$(FUZZ_SECONDS) || exit; \
	done

# Installs the last commit from git and from the packaged crates, and runs the demo from each.
test-install: tmux
	scripts/test-install

# The targets below need micromamba, for tools from conda-forge.

lint-dependencies: $(TOOLS)/.complete
	$(TOOLS)/bin/cargo-deny --locked check licenses bans sources

lint-protos: $(TOOLS)/.complete
	cd proto && $(TOOLS)/bin/buf lint
	cd proto && $(TOOLS)/bin/buf breaking --against ../tests/fixtures/released-protos.binpb

lint-scripts: $(TOOLS)/.complete
	$(TOOLS)/bin/shellcheck .ci/run $$(git grep -l '^#!/bin/sh' -- ':!docs')

lint-console: $(CONSOLE_TOOLS)/.complete
	cd services/console && micromamba run --prefix $(CONSOLE_TOOLS) sh -c 'biome ci --error-on-warnings && tsc'
	cd tests && $(CONSOLE_TOOLS)/bin/ruff check --no-cache && $(CONSOLE_TOOLS)/bin/ruff format --check --no-cache

lint-workflows: $(TOOLS)/.complete
	PATH="$(TOOLS)/bin:$$PATH" actionlint

# Tests the console in Chromium.
test-console: binaries $(TOOLS)/.complete $(CONSOLE_TOOLS)/.complete
	scripts/install-program chromium
	PATH="$$PATH:$(TOOLS)/bin" $(CONSOLE_TOOLS)/bin/python -B -m pytest -p no:cacheprovider tests/console

# Runs the manual's grpcurl examples.
test-grpcurl: binaries $(TOOLS)/.complete
	PATH="$$PATH:$(TOOLS)/bin" cargo test --workspace --test interfaces -- --ignored

test-newer-tmux: binaries $(TOOLS)/.complete
	PATH="$(TOOLS)/bin:$$PATH" cargo test --workspace --test sessions

# Needs user namespaces, and Linux 6.12 or later.
test-confinement: binaries bubblewrap
	cargo test --workspace --test sessions -- --ignored

# Runs Claude Code, Codex and the Python MCP client, cut off from the network.
test-agents: binaries bubblewrap $(AGENTS)/.complete
	scripts/install-program ip iproute2
	cargo test --workspace --test agents --config 'target."cfg(unix)".runner = "$(CURDIR)/scripts/offline"' -- --ignored $(ONLY)

# Needs Docker. Where no image can be pulled, run it through scripts/with-standin-images.
test-compose: tmux $(TOOLS)/.complete
	PATH="$(TOOLS)/bin:$$PATH" cargo test --workspace --test compose -- --ignored

# DOORKEEP_VECTORS names a directory of data recorded from instar.
test-vectors: binaries
	$(if $(DOORKEEP_VECTORS),,$(error set DOORKEEP_VECTORS to the directory of recorded vectors))
	cargo test --workspace --test gate --test wire --test relay --test gateway -- --ignored

# DOORKEEP_PEER names a directory with an independent Python client and its smoke.py.
test-smoke: binaries
	$(if $(DOORKEEP_PEER),,$(error set DOORKEEP_PEER to the directory of the Python peer))
	python3 -m venv $(PEER_ENV)
	$(PEER_ENV)/bin/pip install --quiet --disable-pip-version-check -r $(DOORKEEP_PEER)/requirements.txt
	$(PEER_ENV)/bin/python -B $(DOORKEEP_PEER)/smoke.py target/debug/doorkeep

tmux:
	@scripts/install-program tmux

faketime:
	@command -v faketime >/dev/null || { $(AS_ROOT) apt-get update -qq && $(AS_ROOT) apt-get install -y -qq faketime; }

bubblewrap:
	@scripts/install-program bwrap bubblewrap

binaries: tmux
	cargo build --workspace

$(FUZZ)/bin/cargo-fuzz:
	cargo install --locked --debug --root $(FUZZ) cargo-fuzz

$(TOOLS)/.complete: Makefile
	rm -rf $(TOOLS) && mkdir -p target
	micromamba create --yes --quiet --prefix $(TOOLS) --channel conda-forge actionlint buf cargo-deny docker-compose grpcurl shellcheck tmux
	touch $@

$(CONSOLE_TOOLS)/.complete: tests/console/requirements.txt
	rm -rf $(CONSOLE_TOOLS) && mkdir -p target
	micromamba create --yes --quiet --prefix $(CONSOLE_TOOLS) --channel conda-forge biome=2.4 typescript=5.9 python pip
	$(CONSOLE_TOOLS)/bin/pip install --quiet --disable-pip-version-check --root-user-action ignore -r $<
	touch $@

$(AGENTS)/.complete: tests/tests/agents/requirements.txt
	python3 -m venv $(AGENTS)
	$(AGENTS)/bin/pip install --quiet --disable-pip-version-check -r $<
	cd $(AGENTS)/bin && ln -sf ../lib/*/site-packages/claude_agent_sdk/_bundled/claude ../lib/*/site-packages/codex_cli_bin/bin/codex .
	touch $@
