//! The limits that the operating system puts on the process.

use anyhow::Result;

const MAX_CONNECTIONS: u32 = 4096;

/// Raises the limit on open files as far as is useful, and returns how many connections fit in it.
#[cfg(unix)]
pub fn max_connections() -> Result<u32> {
    use nix::sys::resource::{Resource, getrlimit, rlim_t, setrlimit};
    /// For the database, and for connections to other services.
    const RESERVED: u32 = 64;

    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    let wanted = hard.min(rlim_t::from(MAX_CONNECTIONS + RESERVED));
    let is_enough = soft >= wanted || setrlimit(Resource::RLIMIT_NOFILE, wanted, hard).is_ok();
    let files = u32::try_from(if is_enough { wanted } else { soft })?;
    Ok(files - RESERVED.min(files / 2))
}

#[cfg(windows)]
pub fn max_connections() -> Result<u32> {
    Ok(MAX_CONNECTIONS)
}

/// Makes a write beyond `ulimit -f` fail as on a full disk. By default it ends the process.
pub fn survive_file_size_limit() -> Result<()> {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        // Tokio's handler stays when the listener is dropped.
        _ = signal(SignalKind::from_raw(nix::libc::SIGXFSZ))?;
    }
    Ok(())
}
