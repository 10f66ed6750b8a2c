//! A list of kernels, each with its verdict and the cause.

use askama::Template;
use isacov_core::coverage::{Coverage, KernelCoverage, KernelState, VerdictCause};
use isacov_core::model::Kernel;

use crate::html::block_bar::BlockBar;
use crate::html::place::Place;
use crate::site::{Link, PageRef, Site};

#[derive(Template)]
#[template(path = "members.html")]
pub struct KernelTable {
    members: Vec<KernelRow>,
}

struct KernelRow {
    link: Link,
    place: Option<Place>,
    requires: String,
    state: KernelState,
    cause: String,
    bar: Option<BlockBar>,
}

impl KernelTable {
    /// Puts the team's own kernels first, and then those most in need of attention.
    pub fn sort(kernels: &mut [&KernelCoverage]) {
        kernels.sort_by_key(|&judged| {
            let Kernel { location, minor, .. } = judged.kernel();
            (location.is_external, *minor, judged.state(), &judged.headline, location.address)
        });
    }

    pub fn new(site: &dyn Site, coverage: &Coverage, kernels: &[&KernelCoverage]) -> Self {
        Self {
            members: kernels.iter().map(|kernel| KernelRow::new(site, coverage, kernel)).collect(),
        }
    }
}

impl KernelRow {
    fn new(site: &dyn Site, coverage: &Coverage, kernel_coverage: &KernelCoverage) -> Self {
        let kernel = kernel_coverage.kernel();
        Self {
            link: site.link(kernel_coverage.title(), PageRef::Kernel(kernel)),
            place: Place::of(kernel_coverage),
            requires: kernel.required().reduced().titles(),
            state: kernel_coverage.state(),
            cause: cause(coverage, kernel_coverage),
            bar: BlockBar::of(&[kernel_coverage]),
        }
    }
}

pub fn cause(coverage: &Coverage, kernel: &KernelCoverage) -> String {
    let cause = VerdictCause::of_kernel(coverage, kernel);
    match kernel.current.as_ref().filter(|_| kernel.same_code_ran_in.is_none()) {
        Some(current) => format!("today's code is {}: {cause}", current.verdict),
        None => cause.to_string(),
    }
}
