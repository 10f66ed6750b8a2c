//! What the scans could not see, and what would help them.

use std::cmp::Reverse;

use isacov_core::coverage::{AlikeScans, Coverage};
use isacov_core::model::ScanSummary;
use isacov_core::model::TargetList;
use isacov_core::text::plural;
use itertools::Itertools;

use crate::site::{Link, PageRef, Site};

const MAX_NOTICES: usize = 20;
const MAX_PLACES_PER_REASON: usize = 20;

pub struct ScanNotices {
    pub headline: String,
    pub notices: Vec<ScanNotice>,
    pub left_out: usize,
}

pub struct ScanNotice {
    /// The binary, as a link to the report of its scan.
    pub binary: Link,
    pub targets: String,
    pub is_stripped: bool,
    pub suggested_baseline: Option<String>,
    /// Such as `3 places`, if there are any.
    pub unread: Option<String>,
    /// Each reason, with its first places.
    pub reasons: Vec<(&'static str, Vec<String>)>,
    pub unlisted_count: u64,
}

impl ScanNotices {
    pub fn of(site: &dyn Site, coverage: &Coverage) -> Self {
        let mut scans = coverage.alike_scans();
        scans.retain(|alike| {
            let scan = &alike.newest.summary;
            scan.is_stripped || scan.unread_count > 0 || scan.suggested_baseline.is_some()
        });
        scans.sort_by_key(|alike| Reverse(alike.newest.summary.unread_count));
        let binaries = |is_so: fn(&ScanSummary) -> bool| {
            let found = scans.iter().filter(|alike| is_so(&alike.newest.summary));
            found.map(|alike| &alike.newest.binary).unique().count()
        };
        let findings = [
            (binaries(|scan| scan.is_stripped), "stripped"),
            (binaries(|scan| scan.unread_count > 0), "not read in full"),
            (binaries(|scan| scan.suggested_baseline.is_some()), "built for a higher baseline"),
        ];
        let findings = findings.into_iter().filter(|(count, _)| *count > 0);
        let headline = findings.map(|(count, finding)| match count {
            1 => format!("1 binary is {finding}"),
            _ => format!("{count} binaries are {finding}"),
        });
        let headline = headline.format("; ").to_string();
        Self {
            headline,
            notices: scans
                .iter()
                .take(MAX_NOTICES)
                .map(|alike| ScanNotice::new(site, alike))
                .collect(),
            left_out: scans.len().saturating_sub(MAX_NOTICES),
        }
    }
}

impl ScanNotice {
    fn new(site: &dyn Site, AlikeScans { newest, targets }: &AlikeScans) -> Self {
        let scan = &newest.summary;
        let by_reason = scan.unread.iter().into_group_map_by(|unread| unread.reason);
        let reasons =
            by_reason.into_iter().sorted_by_key(|(reason, _)| *reason).map(|(reason, places)| {
                let places = places.into_iter().take(MAX_PLACES_PER_REASON).map(|unread| {
                    let bytes =
                        format!("{} at 0x{}", plural(unread.size as usize, "byte"), unread.address);
                    unread
                        .function
                        .as_ref()
                        .map_or(bytes.clone(), |name| format!("{name}: {bytes}"))
                });
                (reason.explanation(), places.collect_vec())
            });
        let reasons = reasons.collect_vec();
        let listed_count: usize = reasons.iter().map(|(_, places)| places.len()).sum();
        Self {
            binary: site.link(&newest.binary, PageRef::Report(newest.report.report)),
            targets: TargetList::new(targets).to_string(),
            is_stripped: scan.is_stripped,
            suggested_baseline: scan.suggested_baseline.clone(),
            unread: (scan.unread_count > 0).then(|| plural(scan.unread_count as usize, "place")),
            unlisted_count: scan.unread_count.saturating_sub(listed_count as u64),
            reasons,
        }
    }
}
