//! The machine that this process runs on.

pub mod arm;
mod cpuinfo;
mod riscv;
#[cfg(any(target_arch = "x86_64", target_os = "linux"))]
pub mod x86;

use std::env::consts::{ARCH, OS};
use std::fs;
use std::path::Path;

use isacov_core::isa::Arch;
use isacov_core::model::PartialMachine;

use super::output_of;

/// Describes this machine. Where the system reports only some features, none are given, since a short
/// list would cause false `never` verdicts.
pub fn describe() -> PartialMachine {
    let arch = Arch::named(ARCH);
    let file = |path| fs::read_to_string(path).unwrap_or_default();
    let machine = match (&arch, OS) {
        #[cfg(target_arch = "x86_64")]
        (Arch::X86_64, _) => x86::describe(),
        (Arch::Aarch64, "linux") => {
            arm::from_linux(&file("/proc/cpuinfo"), &arm::vectors::current())
        }
        (Arch::Aarch64, "macos") => arm::from_macos(
            &output_of("sysctl", &["hw.optional", "machdep.cpu"]).unwrap_or_default(),
        ),
        (Arch::Riscv64, "linux") => riscv::from_linux(&file("/proc/cpuinfo"), riscv::vector_bits),
        _ => PartialMachine::default(),
    };
    PartialMachine { arch: Some(arch), detected: machine.features.is_some(), ..machine }
}

/// Returns the emulator that this process runs under, where it shows. On AArch64, a named model in the
/// user mode of a recent QEMU cannot be told from the real CPU.
pub fn emulator() -> Option<&'static str> {
    let is_qemu = match Arch::named(ARCH) {
        #[cfg(target_arch = "x86_64")]
        Arch::X86_64 => x86::is_qemu(),
        arch => {
            cpuinfo::shows_qemu(&arch, &fs::read_to_string("/proc/cpuinfo").unwrap_or_default())
                || (arch == Arch::Aarch64 && arm::is_qemu_machine(Path::new("/proc/device-tree")))
        }
    };
    is_qemu.then_some("qemu")
}
