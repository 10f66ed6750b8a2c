//! A dashboard for ISA coverage. `docs/architecture.md` is the map of these modules.

mod analysis;
mod cli;
mod formats;
mod isa;
mod model;
mod probe;
mod service;
mod store;
#[cfg(test)]
mod testing;
mod tracker;
mod web;

/// Reading results is mostly small allocations, and a server's threads hand large ones to each other.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::run()
}
