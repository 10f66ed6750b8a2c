//! A file, read while a child writes it.
//!
//! A pipe would block QEMU at every line, and would kill a background child once nobody read it.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::fcntl::{FallocateFlags, fallocate};
use nix::libc;

use crate::trace::launch::Child;

const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// The disk space of what has been read is freed in steps of this size.
const RELEASE_BYTES: i64 = 16 << 20;

pub struct Tail {
    file: File,
    position: i64,
    child: Child,
    /// How the child ended, and how long the file was then.
    end: Option<(ExitStatus, i64)>,
}

impl Tail {
    /// Makes the file, and lets the child start.
    pub fn new(path: &Path, mut child: Child) -> io::Result<Self> {
        let file = File::create_new(path)?;
        child.release();
        Ok(Self { file, position: 0, child, end: None })
    }

    pub fn finish(self) -> Result<ExitStatus> {
        self.child.finish()?;
        self.end.map(|(status, _)| status).context("the command has not ended")
    }

    #[expect(unsafe_code, reason = "nix's `waitpid` fails for a real-time signal")]
    fn check_for_exit(&mut self) -> io::Result<()> {
        let mut status = 0;
        // SAFETY: the pointer is to a local.
        let ended =
            unsafe { libc::waitpid(self.child.pid.as_raw(), &raw mut status, libc::WNOHANG) };
        if Errno::result(ended)? != 0 {
            self.end = Some((ExitStatus::from_raw(status), self.file.metadata()?.len() as i64));
        }
        Ok(())
    }
}

impl Read for Tail {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.end {
                // A background child may write on for ever.
                Some((_, length)) if self.position >= length => return Ok(0),
                Some(_) => {}
                None => self.check_for_exit()?,
            }
            let count = self.file.read(buffer)?;
            let before = self.position;
            self.position += count as i64;
            if before / RELEASE_BYTES < self.position / RELEASE_BYTES {
                let hole =
                    FallocateFlags::FALLOC_FL_PUNCH_HOLE | FallocateFlags::FALLOC_FL_KEEP_SIZE;
                _ = fallocate(&self.file, hole, 0, before);
            }
            if count > 0 || self.end.is_some() {
                return Ok(count);
            }
            std::thread::sleep(POLL_INTERVAL);
        }
    }
}
