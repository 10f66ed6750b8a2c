//! The query string.

use std::fmt::Display;
use std::str::FromStr;

use isacov_core::isa::{Arch, Feature};
use isacov_core::model::{
    BinaryName, GitRef, Glob, KernelSelector, LeakSelector, Revision, Search,
};
use serde::{Deserialize, Serialize};

use super::{Problem, Result};
use crate::service::{SelectionQuery, Subject, Topic};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Params(pub Vec<(String, String)>);

impl Params {
    pub fn parse(query: Option<&str>) -> Self {
        Self(form_urlencoded::parse(query.unwrap_or_default().as_bytes()).into_owned().collect())
    }

    /// Returns every value of a parameter, except empty ones, which untouched form fields send.
    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        let pairs =
            self.0.iter().filter(move |(key, value)| key == name && !value.trim().is_empty());
        pairs.map(|(_, value)| value.as_str())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.all(name).last()
    }

    pub fn text(&self, name: &str) -> &str {
        self.get(name).unwrap_or_default()
    }

    pub fn value<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        self.get(name).map(str::parse).transpose().map_err(|why| bad(name, why))
    }

    /// Whether a parameter is given, with any value but `false`.
    pub fn is_on(&self, name: &str) -> bool {
        self.get(name).is_some_and(|value| value != "false")
    }

    pub fn require(&self, name: &str) -> Result<&str> {
        self.get(name).ok_or_else(|| bad(name, "it is required"))
    }

    /// Returns the items of a parameter that may repeat, or be a comma-separated list.
    pub fn list(&self, name: &str) -> Vec<String> {
        let items = self.all(name).flat_map(|list| list.split(',')).map(str::trim);
        items.filter(|item| !item.is_empty()).map(str::to_owned).collect()
    }

    #[must_use]
    pub fn with(mut self, name: &str, value: impl Display) -> Self {
        self.0.retain(|(key, _)| key != name);
        self.0.push((name.to_owned(), value.to_string()));
        self
    }

    #[must_use]
    pub fn keeping(&self, keep: impl Fn(&str) -> bool) -> Self {
        Self(self.0.iter().filter(|(key, value)| keep(key) && !value.is_empty()).cloned().collect())
    }

    /// Returns `path` with these parameters as its query.
    pub fn url(&self, path: &str) -> String {
        let pairs = self.0.iter().filter(|(_, value)| !value.is_empty());
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
        if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") }
    }

    pub fn query(&self) -> Result<SelectionQuery> {
        if let Some(name) =
            ["commit", "branch", "base"].into_iter().find(|name| self.text(name).contains('\0'))
        {
            return Err(bad(name, "it holds a NUL character"));
        }
        let branch = self.get("branch").map(|name| GitRef::Branch(name.to_owned()));
        Ok(SelectionQuery {
            commit: self.get("commit").map(str::to_owned),
            git_ref: self.value("pr")?.map(GitRef::PullRequest).or(branch),
            filter: self.value("where")?,
            revision: self.value("at")?.map(Revision),
            ..SelectionQuery::default()
        })
    }

    pub fn search(&self) -> Search {
        Search::new(self.text("q").trim())
    }

    /// Reads a kernel selector from the parameter called `name`, and from `binary` and `arch`.
    pub fn kernel(&self, name: &str) -> Result<KernelSelector> {
        let (binary, arch) =
            (self.get("binary").map(str::to_owned), self.get("arch").map(Arch::named));
        Ok(KernelSelector { name: self.require(name)?.to_owned(), binary, arch })
    }

    /// Selects the leaks in `function` by the parameters `binary` and `feature`.
    pub fn leaks(&self, function: &str) -> LeakSelector {
        LeakSelector {
            function: Glob::new(function),
            binary: self.get("binary").map(BinaryName::of),
            feature: self.get("feature").map(Feature::named),
        }
    }

    /// Reads an issue's topic from `when`, and `kernel`, `leak` or `test`, which may repeat.
    pub fn topic(&self) -> Result<Topic> {
        let subject = if self.get("kernel").is_some() {
            Subject::Kernel(self.kernel("kernel")?)
        } else if let Some(function) = self.get("leak") {
            Subject::Leaks(self.leaks(function))
        } else {
            self.require("test")?;
            Subject::Tests(self.all("test").map(str::to_owned).collect())
        };
        Ok(Topic { subject, when: self.value("when")? })
    }
}

pub fn bad(name: &str, why: impl Display) -> Problem {
    Problem::bad_request(format!("parameter `{name}`: {why}"))
}
