//! The envelope fields that a file or the query string states, and how those of several sources
//! combine.

use std::fmt::Display;

use itertools::Itertools;
use jiff::Timestamp;

use super::limits::{self, excerpt};
use super::{
    CommitId, Envelope, Labels, Machine, Mode, Outcome, PartialMachine, Shard, SourceUrl,
    is_web_link,
};
use crate::isa::{Arch, FeatureSet};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PartialEnvelope {
    pub commit: Option<String>,
    /// Commits that the tested tree contains, nearest first.
    pub ancestors: Vec<String>,
    pub branch: Option<String>,
    pub pr: Option<u64>,
    pub run: Option<String>,
    pub shard: Option<Shard>,
    pub key: Option<String>,
    pub url: Option<String>,
    pub source_url: Option<SourceUrl>,
    pub started_at: Option<Timestamp>,
    pub labels: Labels,
    pub machine: PartialMachine,
    pub mode: Option<Mode>,
    pub emulator: Option<String>,
    pub outcome: Option<Outcome>,
}

impl PartialEnvelope {
    /// Sets the field that a query parameter names. `Ok(false)` if there is no such field.
    ///
    /// An empty value states nothing: it is what an unset CI variable expands to.
    pub fn set(&mut self, name: &str, value: &str) -> Result<bool, String> {
        let text = Some(value).filter(|value| !value.trim().is_empty());
        let owned = text.map(str::to_owned);
        match name {
            "commit" => self.commit = owned,
            "branch" => {
                self.branch =
                    text.map(|branch| branch.strip_prefix("refs/heads/").unwrap_or(branch).into())
            }
            "pr" => self.pr = text.filter(|text| *text != "false").map(parse_pr).transpose()?,
            "ancestors" => {
                let commits = value.split(',').map(str::trim).filter(|commit| !commit.is_empty());
                self.ancestors = commits.map(str::to_owned).collect();
            }
            "run" => self.run = owned,
            // Before it had this meaning, jobs could pass their bare number as `shard`, and it was ignored.
            "shard" if text.is_some_and(|text| !text.contains('/')) => return Ok(false),
            "shard" => self.shard = text.map(str::parse).transpose()?,
            "key" => self.key = owned,
            "url" => self.url = owned,
            "source_url" => self.source_url = text.map(str::parse).transpose()?,
            "started_at" => self.started_at = text.map(parse_time).transpose()?,
            "arch" => self.machine.arch = text.map(Arch::named),
            "cpu" => self.machine.cpu = owned,
            "features" => self.machine.features = text.map(|list| FeatureSet::named([list])),
            "disabled" => self.machine.disabled = text.map(|list| FeatureSet::switched_off([list])),
            "mode" => self.mode = text.map(str::parse).transpose()?,
            "emulator" => self.emulator = owned,
            "outcome" => self.outcome = text.map(str::parse).transpose()?,
            _ => {
                let (map, key) = match name.split_once('.') {
                    Some(("label", key)) => (&mut self.labels, key),
                    Some(("fact", key)) => (&mut self.machine.facts, key),
                    _ => return Ok(false),
                };
                map.insert(key.to_owned(), value.to_owned());
            }
        }
        Ok(true)
    }

    /// Combines the envelopes of `parts`, each with its name. The fields of `self` override theirs,
    /// and so resolve their conflicts.
    pub fn merge_over(self, parts: &[(&str, &Self)]) -> Result<Self, String> {
        // A file whose commit is overridden has the ancestors of another commit.
        let is_same_commit = |part: &&Self| {
            part.commit.is_none() || self.commit.is_none() || part.commit == self.commit
        };
        let sources =
            [&self].into_iter().chain(parts.iter().map(|(_, part)| *part).filter(is_same_commit));
        let ancestors = sources.map(|source| &source.ancestors).find(|list| !list.is_empty());
        let parts = Parts(parts);
        Ok(Self {
            ancestors: ancestors.cloned().unwrap_or_default(),
            shard: parts.scalar("shard", self.shard, |part| part.shard.as_ref())?,
            commit: parts.scalar("commit", self.commit, |part| part.commit.as_ref())?,
            branch: parts.scalar("branch", self.branch, |part| part.branch.as_ref())?,
            pr: parts.scalar("pr", self.pr, |part| part.pr.as_ref())?,
            run: parts.scalar("run", self.run, |part| part.run.as_ref())?,
            key: parts.scalar("key", self.key, |part| part.key.as_ref())?,
            url: parts.scalar("url", self.url, |part| part.url.as_ref())?,
            source_url: parts
                .scalar("source_url", self.source_url, |part| part.source_url.as_ref())?,
            started_at: parts
                .scalar("started_at", self.started_at, |part| part.started_at.as_ref())?,
            labels: parts.labels("label", self.labels, |part| &part.labels)?,
            machine: PartialMachine {
                arch: parts.scalar("arch", self.machine.arch, |part| part.machine.arch.as_ref())?,
                cpu: parts.scalar("cpu", self.machine.cpu, |part| part.machine.cpu.as_ref())?,
                detected: if self.machine.features.is_some() {
                    self.machine.detected
                } else {
                    parts.0.iter().any(|(_, part)| part.machine.detected)
                },
                features: self
                    .machine
                    .features
                    .or_else(|| parts.union(|part| &part.machine.features)),
                disabled: self
                    .machine
                    .disabled
                    .or_else(|| parts.union(|part| &part.machine.disabled)),
                facts: parts.labels("fact", self.machine.facts, |part| &part.machine.facts)?,
            },
            mode: parts.scalar("mode", self.mode, |part| part.mode.as_ref())?,
            emulator: parts.scalar("emulator", self.emulator, |part| part.emulator.as_ref())?,
            outcome: parts.scalar("outcome", self.outcome, |part| part.outcome.as_ref())?,
        })
    }

    /// Returns the ancestors without repeats, and without the commit itself.
    pub fn distinct_ancestors(&self, warnings: &mut Vec<String>) -> Vec<CommitId> {
        if let Some(repeated) = self.ancestors.iter().duplicates().next() {
            warnings.push(format!("`ancestors` holds `{}` more than once", excerpt(repeated)));
        }
        let is_own = |commit: &&String| Some(*commit) == self.commit.as_ref();
        if self.ancestors.iter().any(|commit| is_own(&commit)) {
            warnings.push("`ancestors` holds the commit itself, which was left out".to_owned());
        }
        let others = self.ancestors.iter().filter(|commit| !is_own(commit));
        others.unique().cloned().map(CommitId::from).collect()
    }

    /// Validates the fields and fills in the defaults, for a report that arrived at `now`.
    pub fn complete(
        mut self,
        now: Timestamp,
        warnings: &mut Vec<String>,
    ) -> Result<Envelope, String> {
        self.check_limits()?;
        let commit = self.commit.ok_or("`commit` is required: add `?commit=…` to the URL")?;
        let mode = match (self.mode, &self.emulator) {
            (Some(Mode::Native), Some(emulator)) => {
                return Err(format!("`mode` is native, but `emulator` is `{}`", excerpt(emulator)));
            }
            (Some(mode), _) => mode,
            (None, Some(_)) => Mode::Emulated,
            (None, None) if self.machine.is_qemu() => Mode::Emulated,
            (None, None) => Mode::Native,
        };
        warnings.extend(self.machine.reconcile_sve());
        if self.url.as_ref().is_some_and(|url| !is_web_link(url)) {
            warnings.push("`url` is not an http or https link, and was left out".to_owned());
        }
        let machine = Machine::resolve(self.machine, self.emulator.as_deref());
        if let (Some(cpu), None) = (&machine.cpu, &machine.features) {
            warnings.push(format!(
                "the features of `{}` are not known: state `features`",
                excerpt(cpu)
            ));
        }
        Ok(Envelope {
            commit: commit.into(),
            pr: self.pr.or_else(|| pull_request_of(self.branch.as_deref()?)),
            branch: self.branch,
            run: self.run,
            shard: self.shard,
            url: self.url.filter(|url| is_web_link(url)),
            source_url: self.source_url,
            started_at: self.started_at.map_or(now, |stated| stated.min(now)),
            labels: self.labels,
            machine,
            mode,
            emulator: self.emulator,
            outcome: self.outcome.unwrap_or(Outcome::Complete),
        })
    }

    fn check_limits(&self) -> Result<(), String> {
        let Self { commit, branch, run, key, url, labels, machine, emulator, .. } = self;
        let error_at = |name: &str, why: String| format!("`{}` is {why}", excerpt(name));
        limits::check(self.ancestors.len(), limits::MAX_ANCESTORS, "commits")
            .map_err(|why| error_at("ancestors", why))?;
        let identifiers = [("commit", commit), ("branch", branch), ("run", run), ("key", key)];
        let identifiers =
            identifiers.into_iter().filter_map(|(name, text)| Some((name, text.as_ref()?)));
        for (name, text) in
            identifiers.chain(self.ancestors.iter().map(|commit| ("ancestors", commit)))
        {
            limits::check_identifier(text).map_err(|why| format!("`{name}` {why}"))?;
        }
        for (name, map) in [("labels", labels), ("facts", &machine.facts)] {
            limits::check(map.len(), limits::MAX_LABELS, "entries")
                .map_err(|why| error_at(name, why))?;
            if map.contains_key("") {
                return Err(format!("`{name}` has an entry without a key"));
            }
        }
        for (name, set) in [("features", &machine.features), ("disabled", &machine.disabled)] {
            let count = set.as_ref().map_or(0, FeatureSet::len);
            limits::check(count, limits::MAX_FEATURES, "features")
                .map_err(|why| error_at(name, why))?;
        }
        let texts = [("url", url), ("cpu", &machine.cpu), ("emulator", emulator)];
        let texts = texts.into_iter().filter_map(|(name, text)| Some((name, text.as_ref()?)));
        let entries =
            labels.iter().chain(machine.facts.iter()).map(|(key, text)| (key.as_str(), text));
        texts.chain(entries).try_for_each(|(name, text)| {
            limits::check(name.len() + text.len(), limits::MAX_LABEL_BYTES, "bytes")
                .map_err(|why| error_at(name, why))
        })
    }
}

/// Returns the pull request that a ref belongs to: an entry of GitHub's merge queue, a ref of
/// GitHub or GitLab for a request, or a patch set of Gerrit.
pub fn pull_request_of(git_ref: &str) -> Option<u64> {
    let git_ref = git_ref.strip_prefix("refs/heads/").unwrap_or(git_ref);
    let number = match git_ref.split('/').collect_vec()[..] {
        ["gh-readonly-queue", .., entry] => entry.strip_prefix("pr-")?.split('-').next()?,
        ["refs", "pull" | "merge-requests", number, _] | ["refs", "changes", _, number, _] => {
            number
        }
        _ => return None,
    };
    number.parse().ok()
}

fn parse_pr(text: &str) -> Result<u64, String> {
    text.trim().parse().map_err(|_| format!("`{}` is not a pull request's number", excerpt(text)))
}

fn parse_time(text: &str) -> Result<Timestamp, String> {
    // In a query string that nobody encoded, the `+` of an offset arrives as a space.
    let with_plus = text.rsplit_once(' ').map(|(time, offset)| format!("{time}+{offset}"));
    let parsed = text.parse().ok().or_else(|| with_plus?.parse().ok());
    parsed.ok_or_else(|| format!("`{}` is not a time such as 2026-12-25T10:00:00Z", excerpt(text)))
}

/// The envelopes of an upload's files, each with its file's name.
struct Parts<'a>(&'a [(&'a str, &'a PartialEnvelope)]);

impl Parts<'_> {
    fn scalar<T: Clone + PartialEq + Display>(
        &self,
        name: &str,
        overriding: Option<T>,
        field: impl Fn(&PartialEnvelope) -> Option<&T>,
    ) -> Result<Option<T>, String> {
        if overriding.is_some() {
            return Ok(overriding);
        }
        let mut values = self.0.iter().filter_map(|(part, stated)| Some((part, field(stated)?)));
        let Some((first_part, first)) = values.next() else { return Ok(None) };
        match values.find(|(_, value)| *value != first) {
            None => Ok(Some(first.clone())),
            Some((part, value)) => Err(format!(
                "`{name}` is `{}` in {first_part} but `{}` in {part}: upload them apart, or state `{name}`",
                excerpt(&first.to_string()),
                excerpt(&value.to_string()),
            )),
        }
    }

    fn labels(
        &self,
        prefix: &str,
        mut merged: Labels,
        field: fn(&PartialEnvelope) -> &Labels,
    ) -> Result<Labels, String> {
        for key in self.0.iter().flat_map(|(_, stated)| field(stated).keys()).unique() {
            let name = format!("{prefix}.{key}");
            let value =
                self.scalar(&name, merged.get(key).cloned(), |part| field(part).get(key))?;
            merged.extend(value.map(|value| (key.clone(), value)));
            limits::check(merged.len(), limits::MAX_LABELS, &format!("{prefix}s"))?;
        }
        Ok(merged)
    }

    fn union(&self, field: fn(&PartialEnvelope) -> &Option<FeatureSet>) -> Option<FeatureSet> {
        let mut sets = self.0.iter().filter_map(|(_, stated)| field(stated).as_ref()).peekable();
        sets.peek().is_some().then(|| sets.flatten().cloned().collect())
    }
}
