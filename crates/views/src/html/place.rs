//! Where a kernel or a leak is, as pages show it.

use isacov_core::coverage::KernelCoverage;

pub struct Place {
    pub text: String,
    /// A link to the source.
    pub href: Option<String>,
}

impl Place {
    pub fn of(kernel: &KernelCoverage) -> Option<Self> {
        Some(Self { text: kernel.kernel().place()?, href: kernel.entry.source_link() })
    }
}
