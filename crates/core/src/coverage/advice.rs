//! A step that would close a gap in coverage.

use std::fmt;

use itertools::Itertools;

use super::command::{Command, Trace};
use crate::isa::jit::READY_TO_RUN;
use crate::isa::{EmulatorCommand, Feature, FeatureSet, Library, MaskLevel, Setting};
use crate::model::{Labels, TargetList, string_enum};

/// Where a step has a `job`, it is a job that the team already has, and can copy.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Advice {
    /// Hide the features of the siblings that shadow a kernel.
    Mask {
        level: MaskLevel,
        job: Labels,
        trace: Trace,
    },
    /// Run every level that some kernel needs.
    Sweep {
        job: Labels,
        trace: Trace,
    },
    /// Find which of the features that fit a failure decides it.
    Bisect {
        job: Labels,
        trace: Trace,
    },
    /// Steer a library with its own switch.
    SetSwitch {
        setting: &'static Setting,
        job: Labels,
        trace: Trace,
    },
    /// Do without the library's switch that `job` sets.
    ClearSwitch {
        library: &'static Library,
        job: Labels,
        trace: Trace,
    },
    /// Steer a JIT with a variable of its runtime, or without one that `job` sets.
    SetVariable {
        name: String,
        value: Option<&'static str>,
        job: Labels,
        trace: Trace,
    },
    /// Make .NET compile the methods that `job` loads precompiled, so that a trace can watch them.
    WatchPrecompiled {
        job: Labels,
        trace: Trace,
    },
    /// A JIT whose switches are not known avoids a feature on these targets.
    CheckJitSwitches(TargetList),
    /// Switch off the feature of the sibling that shadows a kernel, in a library whose switch is
    /// not known.
    DisableFeature {
        feature: Feature,
        job: Labels,
    },
    /// The sibling needs only what every CPU has, so the library must be told to skip it.
    ForceBaseline {
        job: Labels,
    },
    /// The dispatcher could have picked the kernel, and picked a sibling.
    CheckDispatch(TargetList),
    /// No run would pick the kernel, but its code has run under another name.
    IgnoreTwin,
    /// Enable these features, which `job` has but switches off.
    EnableFeatures {
        features: FeatureSet,
        job: Labels,
    },
    Emulate {
        emulator: EmulatorCommand,
        trace: Trace,
    },
    /// Only an emulated job could run the kernel, and it runs too few tests.
    EmulateMoreTests {
        emulator: Option<String>,
    },
    /// Add a job on any one of these machines.
    AddMachine(Vec<MachineChoice>),
    /// Add a test. `missing` is set if the kernel was entered, but those features did not execute.
    AddTest {
        missing: Option<FeatureSet>,
    },
    /// Only these targets would pick the kernel, and none of their tests gets to it.
    AddTestOn(TargetList),
    /// `trace` is `None` where a trace cannot give the evidence.
    Measure {
        need: Measurement,
        targets: TargetList,
        trace: Option<Trace>,
    },
    UploadResults,
}

/// What the evidence of some targets lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Measurement {
    First,
    Again,
    OnHardware,
    /// Their histograms leave some tests out.
    AllTests,
    /// Their histograms do not list everything that ran.
    Complete,
    /// Their histograms are of a build or a scan without the kernel.
    SameKernels,
    /// Their histograms show only what a JIT emitted.
    Execution,
    /// Their traces leave out methods that may have inlined the others.
    Callers,
    /// Their JIT is one whose code a trace cannot watch.
    AllJitCode,
    /// Their histograms count only within kernels, and so cannot rule a feature out.
    WholeProcess,
}

/// A CPU, with the cloud instances that have it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MachineChoice {
    pub cpu: &'static str,
    pub instances: &'static [&'static str],
}

string_enum! {
    pub enum AdviceKind as "kind" {
        Mask = "mask",
        Sweep = "sweep",
        Bisect = "bisect",
        SetSwitch = "set-switch",
        DisableFeature = "disable-feature",
        ForceBaseline = "force-baseline",
        CheckDispatch = "check-dispatch",
        IgnoreTwin = "ignore-twin",
        EnableFeature = "enable-feature",
        Emulate = "emulate",
        AddMachine = "add-machine",
        AddTest = "add-test",
        Measure = "measure",
        UploadResults = "upload-results",
    }
}

impl Advice {
    pub fn kind(&self) -> AdviceKind {
        match self {
            Self::Mask { .. } => AdviceKind::Mask,
            Self::Sweep { .. } => AdviceKind::Sweep,
            Self::Bisect { .. } => AdviceKind::Bisect,
            Self::SetVariable { value: None, .. } => AdviceKind::EnableFeature,
            Self::SetSwitch { .. } | Self::SetVariable { .. } | Self::CheckJitSwitches(_) => {
                AdviceKind::SetSwitch
            }
            Self::DisableFeature { .. } => AdviceKind::DisableFeature,
            Self::ForceBaseline { .. } => AdviceKind::ForceBaseline,
            Self::CheckDispatch(_) => AdviceKind::CheckDispatch,
            Self::IgnoreTwin => AdviceKind::IgnoreTwin,
            Self::ClearSwitch { .. } | Self::EnableFeatures { .. } => AdviceKind::EnableFeature,
            Self::Emulate { .. } | Self::EmulateMoreTests { .. } => AdviceKind::Emulate,
            Self::AddMachine(_) => AdviceKind::AddMachine,
            Self::AddTest { .. } | Self::AddTestOn(_) => AdviceKind::AddTest,
            Self::Measure { .. } | Self::WatchPrecompiled { .. } => AdviceKind::Measure,
            Self::UploadResults => AdviceKind::UploadResults,
        }
    }

    /// Returns the command that takes the step, unless a person has to change code or CI first.
    pub fn command(&self) -> Option<Command> {
        match self {
            Self::Mask { level, trace, .. } => Some(trace.at(level)),
            Self::Sweep { trace, .. } => Some(trace.sweep()),
            Self::Bisect { trace, .. } => Some(trace.bisect()),
            Self::SetSwitch { setting, trace, .. } => Some(trace.with_setting(setting)),
            Self::ClearSwitch { library, trace, .. } if !library.has_flag() => {
                Some(trace.without_variable(library.switch))
            }
            Self::ClearSwitch { trace, .. } => Some(trace.command()),
            Self::SetVariable { name, value: Some(value), trace, .. } => {
                Some(trace.with_variable(name, value))
            }
            Self::SetVariable { name, trace, .. } => Some(trace.without_variable(name)),
            Self::WatchPrecompiled { trace, .. } => Some(trace.with_variable(READY_TO_RUN, "0")),
            Self::Emulate { emulator, trace } => Some(trace.under(emulator)),
            Self::Measure { trace, .. } => trace.as_ref().map(Trace::command),
            _ => None,
        }
    }

    /// Whether the step has to be taken for each kernel, rather than once for all of them.
    pub fn is_per_kernel(&self) -> bool {
        matches!(
            self.kind(),
            AdviceKind::AddTest | AdviceKind::CheckDispatch | AdviceKind::IgnoreTwin
        ) || matches!(self, Self::EmulateMoreTests { .. })
    }

    /// Returns a rough cost of taking the step once. One more job on a machine that the team has
    /// costs 1.
    pub fn cost(&self) -> usize {
        match self {
            Self::Mask { .. }
            | Self::Bisect { .. }
            | Self::SetSwitch { .. }
            | Self::ClearSwitch { .. }
            | Self::SetVariable { .. }
            | Self::EnableFeatures { .. }
            | Self::Measure { .. }
            | Self::WatchPrecompiled { .. }
            | Self::UploadResults => 1,
            Self::Sweep { .. } => 3,
            Self::Emulate { .. } => 5,
            Self::DisableFeature { .. } | Self::ForceBaseline { .. } => 10,
            // Hardware that no cloud rents out may not be for sale at all.
            Self::AddMachine(choices)
                if choices.iter().all(|choice| choice.instances.is_empty()) =>
            {
                500
            }
            Self::AddMachine(_) => 20,
            Self::CheckDispatch(_) | Self::CheckJitSwitches(_) => 10,
            Self::AddTest { .. } | Self::AddTestOn(_) | Self::EmulateMoreTests { .. } => 20,
            // It covers no new code.
            Self::IgnoreTwin => 1000,
        }
    }
}

impl fmt::Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let naming = |words: &str, job: &Labels| {
            if job.is_empty() { String::new() } else { format!("{words} {job}") }
        };
        match self {
            Self::Mask { level, job, .. } => {
                write!(f, "Run the tests as {level} in a new job{}", naming(", like", job))
            }
            Self::Sweep { job, .. } => {
                write!(f, "Run them at every level in one job{}", naming(", such as", job))
            }
            Self::Bisect { job, .. } => {
                write!(f, "Find the feature that decides{}", naming(", on the machine of", job))
            }
            Self::SetSwitch { setting, job, .. } => {
                write!(f, "Run the tests with {setting} in a new job{}", naming(", like", job))
            }
            Self::ClearSwitch { library, job, .. } => {
                write!(
                    f,
                    "Run the tests without {} in a new job{}",
                    library.switch,
                    naming(", like", job)
                )
            }
            Self::SetVariable { name, value, job, .. } => {
                let change =
                    value.map_or(format!("without {name}"), |it| format!("with {name}={it}"));
                write!(f, "Run the tests {change} in a new job{}", naming(", like", job))
            }
            Self::WatchPrecompiled { job, .. } => {
                write!(
                    f,
                    "Set {READY_TO_RUN}=0{}: precompiled methods are not watched",
                    naming(" on", job)
                )
            }
            Self::CheckJitSwitches(targets) => write!(
                f,
                "Check the runtime's own switches on {targets}, such as DOTNET_PreferredVectorBitWidth"
            ),
            Self::DisableFeature { feature, job } => write!(
                f,
                "Switch {} off on one job{}, if the library has a switch, and upload with --disabled {feature}",
                feature.title(),
                naming(", such as", job)
            ),
            Self::ForceBaseline { job } => write!(
                f,
                "Force the plainest kernels on one job{}: no CPU picks them",
                naming(", such as", job)
            ),
            Self::CheckDispatch(targets) => {
                write!(f, "Check why the dispatcher passes it over on {targets}")
            }
            Self::IgnoreTwin => {
                f.write_str("Remove the twin, or ignore it with a [[kernel]] setting")
            }
            Self::EnableFeatures { features, job } => {
                write!(
                    f,
                    "Leave {} switched on in one job{}",
                    features.titles(),
                    naming(", such as", job)
                )
            }
            Self::Emulate { emulator, .. } => match emulator.min_qemu_version {
                Some(version) => {
                    write!(f, "With QEMU {version} or later, run the tests under {emulator}")
                }
                None => write!(f, "Run the tests under {emulator}"),
            },
            Self::EmulateMoreTests { emulator } => write!(
                f,
                "Run its tests too under {}",
                emulator.as_deref().unwrap_or("the emulator")
            ),
            Self::AddMachine(choices) => {
                write!(f, "Add a job on {}", choices.iter().format(" or "))
            }
            Self::AddTest { missing: None } => f.write_str("Add a test that reaches it"),
            Self::AddTest { missing: Some(features) } => {
                write!(f, "Add a test that reaches its {} code", features.titles())
            }
            Self::AddTestOn(targets) => {
                write!(f, "Run a test that reaches it on {targets}, where nothing shadows it")
            }
            Self::Measure { need, targets, .. } => match need {
                Measurement::First => write!(f, "Upload a histogram of all tests from {targets}"),
                Measurement::Again => write!(f, "Measure it again on {targets}"),
                Measurement::OnHardware => {
                    write!(f, "Prove it on hardware, with a histogram from {targets}")
                }
                Measurement::AllTests => {
                    write!(f, "Measure the tests that the histograms of {targets} leave out")
                }
                Measurement::Complete => {
                    write!(
                        f,
                        "Make the histograms of {targets} complete; the report's warnings may say how"
                    )
                }
                Measurement::SameKernels => {
                    write!(f, "Build and scan it on {targets} too, whose lists of kernels lack it")
                }
                Measurement::Execution => {
                    write!(f, "Trace the tests of {targets}: a dump shows only what was emitted")
                }
                Measurement::Callers => write!(
                    f,
                    "Widen --only or --exclude on {targets}: methods that are left out may have inlined it"
                ),
                Measurement::AllJitCode => write!(
                    f,
                    "Count all instructions on {targets}, as sde -mix does: a trace cannot watch this JIT's code"
                ),
                Measurement::WholeProcess => write!(
                    f,
                    "Count all instructions on {targets}, as sde -mix does: a trace sees only kernels"
                ),
            },
            Self::UploadResults => f.write_str("Upload a test job's results"),
        }
    }
}

impl fmt::Display for MachineChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.instances {
            [] => f.write_str(self.cpu),
            instances => write!(f, "{} ({})", self.cpu, instances.join(", ")),
        }
    }
}
