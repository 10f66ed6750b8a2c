//! The issues and waivers that take a kernel off the worklist.

use std::collections::HashMap;

use itertools::Itertools;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::Annotated;
use crate::model::settings::{KernelRule, Waiver};
use crate::model::{Kernel, KnownIssue};

pub struct KernelTriage<'a> {
    issues_by_name: HashMap<&'a str, Vec<&'a KnownIssue>>,
    rules: &'a [KernelRule],
    /// The day of the project's newest report.
    today: Date,
}

impl<'a> KernelTriage<'a> {
    pub fn new(selection: &'a Annotated) -> Self {
        let named = |issue: &'a KnownIssue| Some((issue.kernel.as_ref()?.name.as_str(), issue));
        Self {
            issues_by_name: selection.known.issues.iter().filter_map(named).into_group_map(),
            rules: &selection.settings.kernel_rules,
            today: TimeZone::UTC.to_datetime(selection.now).date(),
        }
    }

    /// Returns the kernel's issues, closed ones included.
    pub fn issues(&self, kernel: &Kernel) -> Vec<&'a KnownIssue> {
        let namesakes = self.issues_by_name.get(kernel.name.as_str()).into_iter().flatten();
        namesakes.copied().filter(|issue| issue.is_about_kernel(kernel)).collect()
    }

    /// Returns the kernel's waiver that ends last. It may have ended.
    pub fn waiver(&self, kernel: &Kernel) -> Option<&'a Waiver> {
        let waivers = self.rules.iter().filter_map(|rule| rule.waiver_of(kernel));
        waivers.max_by_key(|waiver| waiver.until)
    }

    pub fn is_in_force(&self, waiver: &Waiver) -> bool {
        waiver.until >= self.today
    }

    /// Whether the kernel has an open issue, or a waiver that is in force.
    pub fn is_triaged(&self, kernel: &Kernel) -> bool {
        self.issues(kernel).iter().any(|issue| !issue.is_closed)
            || self.waiver(kernel).is_some_and(|waiver| self.is_in_force(waiver))
    }
}
