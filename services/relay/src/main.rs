use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    doorkeep_runtime::run_standalone(doorkeep_relay::SERVICE, env!("CARGO_PKG_DESCRIPTION"))
}
