//! `bench-toolrack`, with the allocator that `toolrack-server` has.

#[path = "../../toolrack/src/main.rs"]
mod server;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    server::main()
}
