//! Something new on a project's default branch, for a webhook or a feed.

use itertools::Itertools;
use jiff::Timestamp;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::limits::shorten;
use super::{CommitId, string_enum};

/// Escaped, this still fits in one block of a Slack message.
const MAX_TEXT_CHARACTERS: usize = 500;

string_enum! {
    pub enum EventKind as "kind" {
        Leak = "leak",
        Incident = "incident",
        KernelLost = "kernel-lost",
        TargetSilent = "target-silent",
    }
}

impl EventKind {
    pub fn title(self) -> &'static str {
        match self {
            Self::Leak => "New leak",
            Self::Incident => "New incident",
            Self::KernelLost => "Lost kernel",
            Self::TargetSilent => "Silent target",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub kind: EventKind,
    /// The commit at which it was seen.
    pub commit: CommitId,
    /// One short line, of characters that XML allows.
    pub text: String,
}

pub struct StoredEvent {
    pub id: i64,
    pub found_at: Timestamp,
    pub event: Event,
}

impl Event {
    pub fn new(kind: EventKind, commit: &CommitId, text: &str) -> Self {
        let text = format!("{} at {}: {text}", kind.title(), commit.short());
        let is_unprintable = |character: char| {
            character.is_control() || matches!(character, '\u{fffe}' | '\u{ffff}')
        };
        let text = shorten(&text, MAX_TEXT_CHARACTERS).split(is_unprintable).join(" ");
        Self { kind, commit: commit.clone(), text }
    }

    /// Returns the path of the page with the details.
    pub fn path(&self, project: &str) -> String {
        match self.kind {
            EventKind::Leak => format!("/p/{project}/leaks"),
            EventKind::Incident => format!("/p/{project}"),
            EventKind::KernelLost => {
                let commit = utf8_percent_encode(self.commit.as_str(), NON_ALPHANUMERIC);
                format!("/p/{project}/compare?head={commit}")
            }
            EventKind::TargetSilent => format!("/p/{project}/fleet"),
        }
    }
}
