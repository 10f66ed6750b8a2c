//! The addresses within the file. Each page is a section, which its fragment makes visible.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use isacov_core::model::{Kernel, NameId, string_enum};
use isacov_core::summary::standalone::Analysis;
use isacov_core::summary::worklist::Subject;

use crate::filter::KernelFilter;
use crate::site::{DraftRef, PageRef, Site};

/// How every link within the file begins. Users' text cannot hold it, since its quotes are escaped.
const LINK_START: &str = " href=\"#";
/// The fragment of a page that the file never has.
const NOWHERE: &str = "nowhere";

string_enum! {
    /// The pages that the navigation offers.
    pub enum Tab as "tab" {
        Compare = "compare",
        Worklist = "worklist",
        Tests = "tests",
        Kernels = "kernels",
        Leaks = "leaks",
        Files = "files",
    }
}

/// A page that the file has only if something links to it, and there is room.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Detail {
    Kernels(Box<KernelFilter>),
    /// An index into the coverage.
    Kernel(usize),
    Test(NameId),
}

pub struct Anchors<'a> {
    analysis: &'a Analysis<'a>,
    /// The details that have been linked to. The fragment of each is its index.
    details: RefCell<Vec<Detail>>,
    indices: RefCell<HashMap<Detail, usize>>,
}

impl<'a> Anchors<'a> {
    pub fn new(analysis: &'a Analysis<'a>) -> Self {
        Self { analysis, details: RefCell::default(), indices: RefCell::default() }
    }

    pub fn detail(&self, index: usize) -> Detail {
        self.details.borrow()[index].clone()
    }

    fn index_of(&self, detail: Detail) -> usize {
        *self.indices.borrow_mut().entry(detail).or_insert_with_key(|detail| {
            let mut details = self.details.borrow_mut();
            details.push(detail.clone());
            details.len() - 1
        })
    }

    fn kernel(&self, kernel: &Kernel) -> Option<Detail> {
        let kernels = &self.analysis.coverage.kernels;
        let first = kernels.partition_point(|judged| *judged.id().name < *kernel.name);
        let namesakes = kernels[first..].iter().map(|judged| judged.id());
        let mut namesakes = namesakes.take_while(|id| *id.name == *kernel.name);
        let binary = kernel.binary_name();
        let offset = namesakes.position(|id| id.binary == binary && id.arch == kernel.arch)?;
        Some(Detail::Kernel(first + offset))
    }
}

impl Site for Anchors<'_> {
    fn url(&self, page: PageRef) -> String {
        let tab = |tab: Tab| format!("#{tab}");
        let detail = match page {
            // The features of a JIT are in that tab's table.
            PageRef::Kernels(filter)
                if filter == KernelFilter::default()
                    || self.analysis.coverage.kernels.is_empty() =>
            {
                return tab(Tab::Kernels);
            }
            PageRef::Kernels(filter) => Some(Detail::Kernels(filter.into())),
            PageRef::Kernel(kernel) | PageRef::Blocks(kernel) => self.kernel(kernel),
            PageRef::Test(name) => self.analysis.selection.test(name).map(Detail::Test),
            PageRef::VanishedKernels => return tab(Tab::Kernels),
            PageRef::Line(item) => match item.subject {
                Subject::Tests(_) => None,
                Subject::Leaks { .. } => return tab(Tab::Leaks),
                _ => {
                    let members = Some(item.members.clone());
                    Some(Detail::Kernels(
                        KernelFilter { members, ..KernelFilter::default() }.into(),
                    ))
                }
            },
            PageRef::Leaks(_) => return tab(Tab::Leaks),
            PageRef::Fleet | PageRef::Reports(_) | PageRef::Report(_) => return tab(Tab::Files),
            PageRef::Methods(_)
            | PageRef::TestsWhere(_)
            | PageRef::Section(_)
            | PageRef::Issue(_) => None,
        };
        match detail {
            Some(detail) => format!("#{}", self.index_of(detail)),
            None => format!("#{NOWHERE}"),
        }
    }

    fn draft_url(&self, _: DraftRef) -> Option<String> {
        None
    }

    fn is_offline(&self) -> bool {
        true
    }
}

/// Returns the details that `html` links to, in its order.
pub fn linked_details(html: &str) -> impl Iterator<Item = usize> {
    html.split(LINK_START).skip(1).filter_map(|rest| rest.split_once('"')?.0.parse().ok())
}

/// Removes the address of each link that leads to none of `pages`, which leaves its text.
pub fn without_dead_links(html: &str, pages: &HashSet<String>) -> String {
    let mut pieces = html.split(LINK_START);
    let mut kept = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.split_once('"') {
            Some((fragment, rest)) if !pages.contains(fragment) => kept += rest,
            _ => kept.extend([LINK_START, piece]),
        }
    }
    kept
}
