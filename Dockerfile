# One image holds the command line and the four services. It builds with or without BuildKit.

# Both must be Debian, and the runtime no older than the builder.
ARG RUST_IMAGE=rust:1.100-slim-bookworm
ARG RUNTIME_IMAGE=debian:bookworm-slim

# The manifests, and an empty root for each crate. Editing code does not change the result.
FROM ${RUST_IMAGE} AS skeleton
WORKDIR /src
COPY . .
RUN find . -type f ! -name Cargo.toml ! -name Cargo.lock ! -name build.rs ! -path '*/src/lib.rs' \
        ! -path '*/src/main.rs' ! -path '*/benches/*.rs' -delete \
    && find . -type d -empty -delete \
    && echo 'pub fn main() {}' | tee $(find . -name '*.rs')

FROM ${RUST_IMAGE} AS build
ARG CARGO_PROFILE=release
ENV CARGO_TARGET_DIR=/target CARGO_INCREMENTAL=0
WORKDIR /src
COPY --from=skeleton /src .
RUN cargo build --locked --profile "$CARGO_PROFILE" --workspace --exclude doorkeep-tests --exclude doorkeep-fuzz
COPY . .
# Cargo goes by file times, and the sources may be older than the skeleton's build.
RUN find . -name '*.rs' -exec touch {} + \
    && cargo build --locked --profile "$CARGO_PROFILE" --workspace --exclude doorkeep-tests --exclude doorkeep-fuzz \
    && mkdir /out \
    && find /target -mindepth 2 -maxdepth 2 -type f -name 'doorkeep*' -executable -exec mv -t /out {} + \
    # A process whose program is unreadable cannot be inspected by its own user. That keeps agents
    # from the tokens that callers show to the session service.
    && chmod 711 /out/doorkeep-session

FROM ${RUNTIME_IMAGE}
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates openssl tmux \
    && rm -rf /var/lib/apt/lists/*
ENV DOORKEEP_HOME=/var/lib/doorkeep LANG=C.UTF-8
WORKDIR ${DOORKEEP_HOME}
# A new volume takes its owner from the directory that it is mounted on.
RUN groupadd --gid 10001 doorkeep \
    && useradd --uid 10001 --gid 10001 --create-home --shell /bin/bash doorkeep \
    && install -d -o doorkeep -g doorkeep -m 700 . relay ingress trust session operator public
COPY --from=build /out /usr/local/bin
USER 10001:10001
CMD ["doorkeep", "--help"]
