//! A task's files in `/proc`.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;

use nix::unistd::Pid;

use crate::trace::ptrace::mapping::Mapping;
use crate::trace::ptrace::memory::Memory;

/// What Linux appends to the path of a file that is not there.
const DELETED: &[u8] = b" (deleted)";

/// Reads a file of strings that each end with a NUL.
pub fn strings(task: Pid, file: &str) -> io::Result<Vec<String>> {
    let bytes = fs::read(format!("/proc/{task}/{file}"))?;
    Ok(String::from_utf8_lossy(&bytes).split_terminator('\0').map(str::to_owned).collect())
}

/// Looks for a mapping's file among the task's program and its descriptors.
pub fn find_deleted(task: Pid, mapping: &Mapping) -> Option<PathBuf> {
    let descriptors = fs::read_dir(format!("/proc/{task}/fd")).into_iter().flatten().flatten();
    let program = PathBuf::from(format!("/proc/{task}/exe"));
    let name = [mapping.path.as_os_str().as_bytes(), DELETED].concat();
    [program].into_iter().chain(descriptors.map(|entry| entry.path())).find(|link| {
        fs::read_link(link).is_ok_and(|target| target.as_os_str().as_bytes() == name)
            && fs::metadata(link).is_ok_and(|file| file.ino() == mapping.inode)
    })
}

pub fn mappings(task: Pid) -> io::Result<Vec<Mapping>> {
    let maps = fs::read(format!("/proc/{task}/maps"))?;
    Ok(maps.split(|byte| *byte == b'\n').filter_map(parse_mapping).collect())
}

/// Whether a mapping has one of the flags that only `smaps` shows.
#[cfg(target_arch = "aarch64")]
pub fn has_flag(task: Pid, mapping: &Mapping, flag: &str) -> bool {
    let text = fs::read(format!("/proc/{task}/smaps")).unwrap_or_default();
    let is_it = |it: Mapping| it.addresses.contains(&mapping.addresses.start);
    let lines = text.split(|byte| *byte == b'\n');
    let mut lines = lines.skip_while(|line| !parse_mapping(line).is_some_and(is_it));
    let flags = lines.find_map(|line| line.strip_prefix(b"VmFlags:")).unwrap_or_default();
    flags.split(|byte| *byte == b' ').any(|it| it == flag.as_bytes())
}

fn parse_mapping(line: &[u8]) -> Option<Mapping> {
    let mut fields = line.splitn(6, |byte| *byte == b' ');
    let mut next_field = || str::from_utf8(fields.next()?).ok();
    let (start, end) = next_field()?.split_once('-')?;
    let permissions = next_field()?;
    let offset = next_field()?;
    let _device = next_field()?;
    let inode = next_field()?;
    let path = fields.next().unwrap_or_default().trim_ascii_start();
    let hex = |digits| u64::from_str_radix(digits, 16).ok();
    Some(Mapping {
        addresses: hex(start)?..hex(end)?,
        offset: hex(offset)?,
        is_executable: permissions.contains('x'),
        is_writable: permissions.contains('w'),
        inode: inode.parse().ok()?,
        path: OsStr::from_bytes(path.strip_suffix(DELETED).unwrap_or(path)).into(),
        is_deleted: path.ends_with(DELETED),
    })
}

/// The text of `/proc/…/status`.
pub struct Status(String);

impl Status {
    pub fn of(task: Pid) -> io::Result<Self> {
        Ok(Self(String::from_utf8_lossy(&fs::read(format!("/proc/{task}/status"))?).into_owned()))
    }

    fn field(&self, name: &str) -> Option<&str> {
        self.0.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(":\t"))
    }

    pub fn pid(&self, name: &str) -> Option<Pid> {
        self.field(name)?.parse().ok().filter(|pid| *pid != 0).map(Pid::from_raw)
    }

    /// Whether `signal` is pending for this very task, and not blocked.
    pub fn is_deliverable(&self, signal: i32) -> bool {
        let is_in = |name| {
            let mask = self.field(name).and_then(|mask| u64::from_str_radix(mask, 16).ok());
            mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
        };
        is_in("SigPnd") && !is_in("SigBlk")
    }
}

/// `/proc/…/mem`.
pub struct MemoryFile(File);

impl MemoryFile {
    pub fn open(task: Pid) -> io::Result<Self> {
        File::options().read(true).write(true).open(format!("/proc/{task}/mem")).map(Self)
    }
}

impl Memory for MemoryFile {
    fn read_into(&self, address: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.0.read_exact_at(buffer, address)
    }

    fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all_at(bytes, address)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_may_hold_spaces_and_be_deleted() {
        let line = b"7f00-8f00 r-xp 00002000 fe:01 42      /my build/lib a.so (deleted)";
        let mapping = parse_mapping(line).unwrap();
        assert_eq!((mapping.path.to_str(), mapping.inode), (Some("/my build/lib a.so"), 42));
        assert_eq!(mapping.offset_of(0x7f10), Some(0x2010));
        assert_eq!(parse_mapping(b"1000-2000 rw-p 00000000 00:00 0 ").unwrap().inode, 0);
    }
}
