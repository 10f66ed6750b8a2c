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

    /// Returns only the line or the address, for a narrow cell. A line is shown only as a link.
    pub fn short(kernel: &KernelCoverage) -> Option<Self> {
        let (location, href) = (&kernel.kernel().location, kernel.entry.source_link());
        let text = match (&href, location.line) {
            (Some(_), Some(line)) => format!("line {line}"),
            (Some(_), None) => "source".to_owned(),
            (None, _) => format!("0x{}", location.address.filter(|_| location.file.is_none())?),
        };
        Some(Self { text, href })
    }
}
