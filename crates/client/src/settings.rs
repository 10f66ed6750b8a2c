use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use isacov_core::model;
use reqwest::Method;

use crate::connection::Connection;
use crate::terminal::warn;

/// A project's isacov.toml.
#[derive(clap::Subcommand)]
pub enum Settings {
    /// Check a file, and make it the project's settings.
    Push {
        file: PathBuf,
        #[command(flatten)]
        connection: Connection,
    },
    /// Print the project's settings.
    Show {
        #[command(flatten)]
        connection: Connection,
    },
}

impl Settings {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Push { file, connection } => {
                let (text, _) = read(&file)?;
                let answer = connection
                    .open()?
                    .send(&Method::PUT, "settings", |request| request.body(text.clone()))?;
                let answer: serde_json::Value = answer.json()?;
                let warnings = answer["warnings"].as_array().into_iter().flatten();
                warnings.filter_map(|warning| warning.as_str()).for_each(warn);
                println!("The settings are saved.");
            }
            Self::Show { connection } => {
                let settings = connection
                    .open()?
                    .send(&Method::GET, "settings", |request| request)?
                    .bytes()?;
                std::io::stdout().write_all(&settings)?;
            }
        }
        Ok(())
    }
}

/// Returns the text of a file of settings, and what it says.
pub fn read(file: &Path) -> Result<(String, model::Settings)> {
    let bytes = std::fs::read(file).with_context(|| file.display().to_string())?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    let settings = text.parse().map_err(|why| anyhow!("{}: {why}", file.display()))?;
    Ok((text.into_owned(), settings))
}
