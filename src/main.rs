//! A dashboard for ISA coverage.

#[global_allocator]
static ALLOCATOR: isacov::Allocator = isacov::Allocator;

fn main() -> std::process::ExitCode {
    isacov::run(isacov_version::version!())
}
