//! A dashboard for ISA coverage.

/// Reading results is mostly small allocations, and a server's threads hand large ones to each other.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    isacov::run(isacov_version::version!())
}
