//! The calls that `nix` lacks, or supports only for the signals in its enum. That excludes the
//! real-time signals, with which threads are cancelled.

#![expect(unsafe_code, reason = "these system calls have no safe wrapper")]

use nix::errno::Errno;
use nix::sys::ptrace::Request;
use nix::unistd::Pid;
use nix::{Result, libc};

/// Waits for a change in any task, and returns the task and its raw status.
pub fn wait() -> Result<(Pid, i32)> {
    let mut status = 0;
    // SAFETY: the pointer is to a local.
    let task = retry(|| unsafe { libc::waitpid(-1, &raw mut status, libc::__WALL) })?;
    Ok((Pid::from_raw(task), status))
}

/// Waits for a change in one task, and leaves it for [`wait`] to report unless the task is resumed.
/// Returns the signal in the low byte and the event in the next, or `None` if the task has ended.
pub fn peek(task: Pid) -> Result<Option<i32>> {
    let options = libc::WEXITED | libc::WSTOPPED | libc::WNOWAIT | libc::__WALL;
    // SAFETY: all zeros are a valid `siginfo_t`, and `waitid` fills in the fields that are read.
    unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        retry(|| libc::waitid(libc::P_PID, task.as_raw() as libc::id_t, &raw mut info, options))?;
        Ok((info.si_code == libc::CLD_TRAPPED).then(|| info.si_status()))
    }
}

fn retry(mut call: impl FnMut() -> i32) -> Result<i32> {
    loop {
        match Errno::result(call()) {
            Err(Errno::EINTR) => {}
            outcome => return outcome,
        }
    }
}

/// Resumes a task, and delivers `signal` unless that is 0.
pub fn resume(request: Request, task: Pid, signal: i32) -> Result<()> {
    // SAFETY: the requests that resume a task read no memory.
    Errno::result(unsafe { libc::ptrace(request as _, task.as_raw(), 0_usize, signal as usize) })
        .map(drop)
}

/// Sets the signals that a task blocks, and returns the previous mask.
pub fn swap_signal_mask(task: Pid, mask: u64) -> Result<u64> {
    let task = task.as_raw();
    let mut before = 0_u64;
    // SAFETY: both pointers are to locals of the stated size.
    unsafe {
        Errno::result(libc::ptrace(libc::PTRACE_GETSIGMASK, task, 8_usize, &raw mut before))?;
        Errno::result(libc::ptrace(libc::PTRACE_SETSIGMASK, task, 8_usize, &raw const mask))?;
    }
    Ok(before)
}

/// The `arch_prctl` that makes a thread's `cpuid` fault with the argument 0, and work again with 1.
#[cfg(target_arch = "x86_64")]
pub const ARCH_SET_CPUID: u64 = 0x1012;

#[cfg(target_arch = "x86_64")]
pub fn has_cpuid_faulting() -> bool {
    // SAFETY: the call reads no memory. It asks for what is already so, and fails without faulting.
    unsafe { libc::syscall(libc::SYS_arch_prctl, ARCH_SET_CPUID, 1) == 0 }
}

#[cfg(target_arch = "aarch64")]
pub fn is_streaming(task: Pid) -> bool {
    const NT_ARM_SSVE: usize = 0x40b;
    /// The place of the flags in `user_sve_header`. The first is set if the registers are in use.
    const FLAGS: usize = 12;
    let mut header = [0_u8; 16];
    let mut buffer = libc::iovec { iov_base: header.as_mut_ptr().cast(), iov_len: header.len() };
    // SAFETY: Linux writes no more than the buffer's length.
    let result = unsafe {
        libc::ptrace(libc::PTRACE_GETREGSET, task.as_raw(), NT_ARM_SSVE, &raw mut buffer)
    };
    result == 0 && header[FLAGS] & 1 == 1
}
