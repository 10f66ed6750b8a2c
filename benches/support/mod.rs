//! What the benchmarks share.

/// The most memory that a running process has held, where the system tells.
pub fn peak_kibibytes(process: u32) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    status.split("VmHWM:").nth(1)?.split_whitespace().next()?.parse().ok()
}

pub fn peak_memory(process: u32) -> String {
    let peak = peak_kibibytes(process);
    peak.map_or("not measured here".to_owned(), |kibibytes| format!("{} MiB", kibibytes >> 10))
}
