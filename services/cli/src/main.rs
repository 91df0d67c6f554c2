//! The `doorkeep` binary.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    doorkeep_session::dispatch_internal_subcommand().unwrap_or_else(doorkeep::run_command_line)
}
