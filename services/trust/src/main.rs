#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    doorkeep_service::host::main(doorkeep_trust::PROGRAM, env!("CARGO_PKG_DESCRIPTION"))
}
