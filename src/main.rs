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

fn main() -> std::process::ExitCode {
    cli::run()
}
