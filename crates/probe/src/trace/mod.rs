//! Finds out which of a scan's probes execute while a command runs.

#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod go;
pub mod interrupt;
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
#[cfg_attr(target_arch = "aarch64", expect(dead_code, reason = "JITs are watched only on x86-64"))]
mod jit;
#[cfg(target_os = "linux")]
mod launch;
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod ptrace;
#[cfg(target_os = "linux")]
pub mod qemu;
mod record;
mod run;
pub mod watch;

use std::ffi::OsString;
use std::process::{ExitCode, ExitStatus};

use anyhow::Result;
pub use record::Record;
pub use run::{CpuidMask, MaskMethod, Options, Run};
use watch::Watchlist;

use super::{Environment, switches};

pub fn run(
    command: &[OsString],
    options: &Options,
    watchlist: &mut Watchlist,
    record: &mut Record,
) -> Result<Run> {
    #[cfg(target_os = "linux")]
    let mut run = match qemu::Qemu::recognise(command)? {
        Some(_) if options.mask.is_some() => {
            anyhow::bail!("--as and --disable do not work under QEMU; choose a CPU with its -cpu")
        }
        Some(_) if !options.vector_lengths.is_empty() => {
            anyhow::bail!("under QEMU, choose a vector length with its -cpu, as in max,sve256=on")
        }
        Some(_) if options.jit.is_some() => {
            anyhow::bail!("--jit does not work under QEMU; upload the runtime's jitdump instead")
        }
        Some(qemu) => qemu::run(&qemu, options, watchlist, record)?,
        None => run_natively(command, options, watchlist, record)?,
    };
    #[cfg(not(target_os = "linux"))]
    let mut run = run_natively(command, options, watchlist, record)?;
    record.note_exit_status(run.status);

    let env = Environment::of_process().with_assignments(command);
    // What the trace has set or seen itself overrides the environment.
    let mut facts = switches::read(&env, command);
    facts.append(&mut run.envelope.machine.facts);
    run.envelope.machine.facts = facts;
    if options.mask.is_some() {
        for switch in switches::overriding_cpuid(&run.envelope.machine.facts) {
            record
                .warn(format!("{switch} overrides the mask for its library, which may then leak"));
        }
    }
    // The upload gives the warnings, since its flags may settle them.
    switches::apply(&mut run.envelope.machine);
    Ok(run)
}

#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
fn run_natively(
    command: &[OsString],
    options: &Options,
    watchlist: &mut Watchlist,
    record: &mut Record,
) -> Result<Run> {
    use std::cell::RefCell;
    use std::rc::Rc;

    use isacov_core::isa::{Arch, MASK_FACT, Mask, Scalable};
    use isacov_core::model::{Mode, PartialEnvelope};

    use super::host::arm::vectors;

    anyhow::ensure!(
        options.jit.is_none() || cfg!(target_arch = "x86_64"),
        "--jit works only on x86-64; upload the runtime's jitdump instead"
    );
    vectors::set_for_children(&options.vector_lengths)?;
    let lengths = vectors::current().into_iter().chain(options.vector_lengths.clone());
    let lengths = Rc::new(RefCell::new(lengths.collect()));
    let masked = options.mask.as_ref().map(|mask| Mask::of(&Arch::X86_64, &mask.features));
    let log = options.jit.as_ref().map(|_| jit::JitLog::new(command, masked.unwrap_or_default()));
    let log = log.transpose()?.map(|log| Rc::new(RefCell::new(log)));
    let status = ptrace::run(command, options, log.as_ref(), &lengths, watchlist, record)?;
    let mut machine = super::host::describe();
    let emulator = super::host::emulator().map(Into::into);
    if let Some(mask) = &options.mask {
        machine.disabled = Some(mask.features.clone());
        machine.facts.extend([(MASK_FACT.to_owned(), mask.method.name().to_owned())]);
    }
    let features = machine.features.clone().unwrap_or_default();
    let available = features.difference(&machine.disabled.clone().unwrap_or_default());
    record.limit_to_cpu_features(&available);
    for kind in Scalable::ALL {
        match lengths.borrow().get(&kind).filter(|_| available.contains(&kind.feature())) {
            Some(bits) => machine.facts.insert(kind.fact().to_owned(), bits.to_string()),
            None => machine.facts.remove(kind.fact()),
        };
    }
    if let Some((log, filter)) = log.zip(options.jit.as_ref()) {
        machine.facts.append(&mut jit::audit(&log.borrow(), filter, &available, record));
    }
    let mode = emulator.as_ref().map(|_| Mode::Emulated);
    Ok(Run {
        tool: "trace",
        status,
        envelope: PartialEnvelope { machine, mode, emulator, ..PartialEnvelope::default() },
    })
}

#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
fn run_natively(_: &[OsString], _: &Options, _: &mut Watchlist, _: &mut Record) -> Result<Run> {
    anyhow::bail!(
        "tracing needs Linux, and on other CPUs than x86-64 and AArch64 a command that starts with QEMU; \
         `isacov scan` works anywhere"
    )
}

/// Whether the CPU and the kernel offer [`MaskMethod::Faulting`].
pub fn has_cpuid_faulting() -> bool {
    cfg_select! {
        all(target_os = "linux", target_arch = "x86_64") => { ptrace::has_cpuid_faulting() }
        _ => { false }
    }
}

/// Returns the command's exit code. If a signal killed the command, kills this process with it.
pub fn exit_as(status: ExitStatus) -> ExitCode {
    #[cfg(target_os = "linux")]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        launch::die_by_signal(signal);
    }
    ExitCode::from(status.code().and_then(|code| u8::try_from(code).ok()).unwrap_or(u8::MAX))
}
