//! A project's `isacov.toml`.

use std::str::FromStr;

use jiff::{SignedDuration, Timestamp};
use regex::Regex;
use serde::{Deserialize, Deserializer, de};

use super::{Condition, Labels};
use crate::isa::FeatureSet;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub default_branch: Option<String>,
    /// Anyone may read the project.
    pub public: bool,
    /// Features to judge, though no kernel names them.
    pub watch: FeatureSet,
    pub silent_days: Days,
    pub stale_days: Days,
    pub live_days: Days,
    #[serde(rename = "tracker")]
    pub trackers: Vec<Tracker>,
    #[serde(rename = "label_from_name")]
    pub name_patterns: Vec<NamePattern>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            default_branch: None,
            public: false,
            watch: FeatureSet::default(),
            silent_days: Days(8),
            stale_days: Days(30),
            live_days: Days(90),
            trackers: Vec::new(),
            name_patterns: Vec::new(),
        }
    }
}

impl FromStr for Settings {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        toml::from_str(text).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            format!("line {}: {}", before.matches('\n').count() + 1, error.message())
        })
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Days(pub u32);

impl Days {
    /// Whether more than these days lie between `then` and `now`.
    pub fn passed(self, then: Timestamp, now: Timestamp) -> bool {
        now.duration_since(then) > SignedDuration::from_hours(24 * i64::from(self.0))
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "TrackerTable")]
pub struct Tracker {
    pub name: String,
    pub when: Option<Condition>,
    pub kind: TrackerKind,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TrackerKind {
    GitHub {
        repo: String,
    },
    /// A new-issue link that holds `{title}` and `{body}`.
    Link {
        url: String,
    },
}

impl Tracker {
    pub fn github(repo: &str) -> Result<Self, String> {
        Ok(Self { name: repo.to_owned(), when: None, kind: TrackerKind::github(repo)? })
    }
}

impl TrackerKind {
    fn github(repo: &str) -> Result<Self, String> {
        let is_name = |part: &str| {
            part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
                && !part.trim_matches('.').is_empty()
        };
        match repo.split_once('/') {
            Some((owner, name)) if is_name(owner) && is_name(name) => {
                Ok(Self::GitHub { repo: repo.into() })
            }
            _ => Err("`repo` must be `owner/name`".to_owned()),
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TrackerTable {
    name: String,
    kind: String,
    repo: Option<String>,
    url: Option<String>,
    when: Option<Condition>,
}

impl TryFrom<TrackerTable> for Tracker {
    type Error = String;

    fn try_from(table: TrackerTable) -> Result<Self, String> {
        let is_template = |url: &str| {
            (url.starts_with("https://") || url.starts_with("http://"))
                && url.contains("{title}")
                && url.contains("{body}")
        };
        let kind = match (table.kind.as_str(), table.repo, table.url) {
            ("github", Some(repo), None) => TrackerKind::github(&repo)?,
            ("github", ..) => {
                return Err("a `github` tracker needs a `repo`, and takes no `url`".into());
            }
            ("link", None, Some(url)) if is_template(&url) => TrackerKind::Link { url },
            ("link", ..) => {
                return Err(
                    "a `link` tracker needs an http(s) `url` that holds {title} and {body}".into(),
                );
            }
            _ => return Err("a tracker's `kind` is `github` or `link`".into()),
        };
        Ok(Self { name: table.name, when: table.when, kind })
    }
}

/// What it matches leaves a test's name, and its named groups become labels.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NamePattern {
    #[serde(deserialize_with = "with_named_group")]
    pattern: Regex,
}

impl NamePattern {
    pub fn apply(&self, name: &mut String, labels: &mut Labels) {
        let Some(found) =
            self.pattern.captures(name).filter(|it| it.get_match().len() < name.len())
        else {
            return;
        };
        let groups = self.pattern.capture_names().flatten();
        labels.extend(
            groups.filter_map(|key| Some((key.to_owned(), found.name(key)?.as_str().to_owned()))),
        );
        name.replace_range(found.get_match().range(), "");
    }
}

fn with_named_group<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Regex, D::Error> {
    let pattern = Regex::new(&String::deserialize(deserializer)?).map_err(|error| {
        de::Error::custom(format_args!(
            "not a valid pattern: {}",
            error.to_string().lines().last().unwrap_or_default()
        ))
    })?;
    if pattern.capture_names().flatten().next().is_none() {
        return Err(de::Error::custom(
            "the pattern needs a named group, such as `(?<isa>AVX2|AVX3)`",
        ));
    }
    Ok(pattern)
}
