#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    doorkeep_runtime::run_standalone(doorkeep_relay_ingress::SERVICE, env!("CARGO_PKG_DESCRIPTION"))
}
