use super::limits::excerpt;
use super::{GitRef, Revision, Settings};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ProjectId(pub i64);

/// A project's state at one revision.
#[derive(Clone, Debug)]
pub struct Project {
    pub id: ProjectId,
    pub name: String,
    pub revision: Revision,
    /// Rises with every write, except the uploads to other branches and to pull requests that leave
    /// the default branch as it was.
    pub default_version: i64,
    pub settings: Settings,
    /// The settings as they were written.
    pub settings_text: String,
    /// The first branch that a report named.
    pub first_branch: Option<String>,
    pub is_sample: bool,
}

impl Project {
    pub fn check_name(name: &str) -> Result<(), String> {
        let is_valid = name.len() <= 100
            && name.starts_with(|character: char| character.is_ascii_alphanumeric())
            && name
                .chars()
                .all(|character| character.is_ascii_alphanumeric() || "-_.".contains(character));
        is_valid.then_some(()).ok_or_else(|| {
            format!(
                "`{}` is no project name: use up to 100 letters, digits, `-`, `_` and `.`",
                excerpt(name)
            )
        })
    }

    pub fn default_branch(&self) -> Option<&str> {
        self.settings.default_branch.as_deref().or(self.first_branch.as_deref())
    }

    /// Returns the refs that together make up the default branch.
    pub fn default_refs(&self) -> Vec<GitRef> {
        let named = self.default_branch().map(|branch| GitRef::Branch(branch.to_owned()));
        [GitRef::Unnamed].into_iter().chain(named).collect()
    }
}
