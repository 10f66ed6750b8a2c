//! The warnings that are shown with a selection.

use isacov_core::model::Condition;
use isacov_core::text::plural;
use itertools::Itertools;

use super::Viewing;

const MAX_VALUES: usize = 12;

impl Viewing {
    /// Says why `where` selects nothing, if that is so, with the values that it could ask for.
    pub fn unmatched_filter(&self) -> Option<String> {
        let (filter, reports) = (self.view.query.filter.as_ref()?, &self.view.unfiltered.reports);
        if reports.is_empty() || !self.view.selection.reports.is_empty() {
            return None;
        }
        let hints = filter.keys().into_iter().unique().map(|key| {
            let values = reports.iter().filter_map(|report| report.dimensions.values.value(key));
            match values.sorted().dedup().collect_vec() {
                values if values.is_empty() => format!(" No report has {key}."),
                values if values.len() > MAX_VALUES => {
                    format!(" {key} has {} values, such as {}.", values.len(), values[0])
                }
                values => format!(" The values of {key} are: {}.", values.join(", ")),
            }
        });
        Some(format!("No report matches {filter}.{}", hints.format("")))
    }

    /// Warns of expired results, and of names in the request or the settings that match nothing,
    /// which are most likely typing errors.
    pub fn warnings(&self) -> Vec<String> {
        let known_keys = self.view.unfiltered.dimension_keys();
        let filter_keys =
            self.view.query.filter.iter().flat_map(Condition::keys).map(str::to_owned);
        let requested_keys = self.params.list("cols").into_iter().chain(filter_keys);
        let mut warnings = requested_keys
            .filter(|key| !known_keys.contains(&key.as_str()))
            .unique()
            .map(|key| {
                format!("no report has `{key}`; the dimensions are: {}", known_keys.join(", "))
            })
            .collect_vec();

        let expired = self.view.selection.headers().iter().filter(|header| header.expired).count();
        if expired > 0 {
            let reports = plural(expired, "report");
            warnings
                .push(format!("the results of {reports} have expired, and are shown as missing"));
        }
        warnings.extend(self.view.unfiltered.vacuous.warnings.iter().cloned());
        warnings
    }
}
