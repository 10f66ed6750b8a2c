use serde_json::Value;

use crate::service::Upload;

/// What a sample's pages tell a newcomer.
pub struct Guide {
    pub project: &'static str,
    pub story: &'static str,
    /// Whether its data is real or made up.
    pub data: &'static str,
    /// What to look at, each with its address within the project.
    pub tour: &'static [(&'static str, &'static str)],
}

pub struct Sample {
    pub guide: &'static Guide,
    /// The text of its `isacov.toml`.
    pub settings: &'static str,
    pub uploads: Vec<Upload>,
    /// Each known issue's test and URL.
    pub issues: &'static [(&'static str, &'static str)],
}

impl Sample {
    pub fn new(guide: &'static Guide, uploads: Vec<Upload>) -> Self {
        Self { guide, settings: "public = true\n", uploads, issues: &[] }
    }
}

pub fn upload(parameters: &[(&str, &str)], file: Option<Value>) -> Upload {
    Upload {
        parameters: parameters
            .iter()
            .map(|(name, value)| ((*name).to_owned(), (*value).to_owned()))
            .collect(),
        files: Vec::from_iter(
            file.map(|json| ("results.json".to_owned(), json.to_string().into())),
        ),
    }
}
