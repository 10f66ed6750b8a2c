//! What does not run on every system.

use anyhow::{Result, ensure};

/// Fails where there is no tracer. A command calls this before it starts or writes anything.
pub fn require_linux(command: &str) -> Result<()> {
    let system = match std::env::consts::OS {
        "windows" => "Windows",
        "macos" => "macOS",
        other => other,
    };
    ensure!(
        system == "linux",
        "`{command}` does not run on {system}, so the command was not started. Run it by itself, \
         and give its results and those of `isacov scan` to `isacov upload` or `isacov report`. \
         To prove which kernels execute, use `{command}` in a Linux job."
    );
    Ok(())
}
