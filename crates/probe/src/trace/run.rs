//! The settings and the outcome of a traced run, for every back end.

use std::process::ExitStatus;

use isacov_core::isa::{FeatureSet, VectorLengths};
use isacov_core::model::PartialEnvelope;

use crate::scan::{Cache, Filter};

#[derive(Default)]
pub struct Options {
    /// Record each test of GoogleTest, Go, Rust's libtest and pytest separately.
    pub per_test: bool,
    /// A process that dies of a signal leaves the trace complete.
    pub allow_killed: bool,
    /// Where copies of large binaries, with their breakpoints set, may be kept.
    pub copies: Option<Cache>,
    pub mask: Option<CpuidMask>,
    /// The lengths to run with, in place of the machine's own.
    pub vector_lengths: VectorLengths,
    /// If set, JITs are watched, and this picks the methods to report.
    pub jit: Option<Filter>,
}

/// Features that are to be hidden from every process of the command.
pub struct CpuidMask {
    pub features: FeatureSet,
    pub method: MaskMethod,
    /// Where the places of `cpuid` instructions may be kept.
    pub cache: Option<Cache>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum MaskMethod {
    /// The CPU raises a fault at each `cpuid`, even in generated code.
    Faulting,
    /// Each `cpuid`, or `mrs` of an ID register, in each file that is loaded gets a breakpoint.
    Breakpoints,
}

impl MaskMethod {
    pub fn name(self) -> &'static str {
        match self {
            Self::Faulting => "faulting",
            Self::Breakpoints => "breakpoints",
        }
    }
}

pub struct Run {
    pub tool: &'static str,
    pub status: ExitStatus,
    /// The machine or emulator that the command ran on.
    pub envelope: PartialEnvelope,
}
