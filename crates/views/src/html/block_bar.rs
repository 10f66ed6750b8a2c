//! The bar that shows how many blocks of some kernels have run.

use askama::Template;
use isacov_core::coverage::KernelCoverage;
use isacov_core::coverage::blocks::KernelBlocks;

#[derive(Template)]
#[template(path = "block_bar.html")]
pub struct BlockBar {
    executed: usize,
    total: usize,
    /// Whether more may have run unseen.
    is_lower_bound: bool,
}

impl BlockBar {
    /// Adds up the kernels' blocks, unless those of any are not measured.
    pub fn of(kernels: &[&KernelCoverage]) -> Option<Self> {
        let mut bar = Self { executed: 0, total: 0, is_lower_bound: false };
        for kernel in kernels {
            let blocks: &KernelBlocks = kernel.blocks.as_ref()?;
            let best = blocks.counted()?;
            bar.executed += best.executed.len();
            bar.total += best.total();
            bar.is_lower_bound |=
                !blocks.unmeasured.is_empty() && best.executed.len() < best.total();
        }
        Some(bar)
    }

    /// Rounds down, so that only a kernel whose every block ran has 100.
    pub fn percent(&self) -> usize {
        (100 * self.executed).checked_div(self.total).unwrap_or(100)
    }

    /// Describes the share, as `75%` or `≥ 75%`.
    pub fn share(&self) -> String {
        format!("{}{}%", if self.is_lower_bound { "≥ " } else { "" }, self.percent())
    }
}
