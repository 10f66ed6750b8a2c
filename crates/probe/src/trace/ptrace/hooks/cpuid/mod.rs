//! Answers each question about the CPU's features as a CPU without the masked ones would.

#[cfg(target_arch = "aarch64")]
mod arm;
mod breakpoints;
#[cfg(target_arch = "x86_64")]
mod faulting;
#[cfg(target_arch = "aarch64")]
mod proc_files;
#[cfg(target_arch = "x86_64")]
mod x86;

#[cfg(target_arch = "aarch64")]
use arm::MaskedCpu;
use breakpoints::Breakpoints;
#[cfg(target_arch = "x86_64")]
use x86::MaskedCpu;

use crate::trace::CpuidMask;
use crate::trace::ptrace::hook::Hook;
use crate::trace::ptrace::linux::Linux;

pub fn hooks(mask: &CpuidMask) -> Vec<Box<dyn Hook<Linux>>> {
    let cpu = MaskedCpu::without(mask.features.clone());
    #[cfg(target_arch = "x86_64")]
    if mask.method == crate::trace::MaskMethod::Faulting {
        return vec![Box::new(faulting::Faulting(cpu))];
    }
    vec![
        Box::new(Breakpoints::new(cpu, mask.cache.clone())),
        #[cfg(target_arch = "aarch64")]
        Box::new(super::calls::CallHook::<proc_files::ProcFiles>::default()),
    ]
}
