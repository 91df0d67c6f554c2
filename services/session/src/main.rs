#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    doorkeep_session::dispatch_internal_subcommand().unwrap_or_else(|| {
        doorkeep_runtime::run_standalone(doorkeep_session::SERVICE, env!("CARGO_PKG_DESCRIPTION"))
    })
}
