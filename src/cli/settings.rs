use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use reqwest::Method;

use super::client::Connection;
use crate::model;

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
                let bytes = std::fs::read(&file).with_context(|| file.display().to_string())?;
                let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
                let settings: model::Settings =
                    text.parse().map_err(|why| anyhow!("{}: {why}", file.display()))?;
                connection
                    .open()?
                    .send(&Method::PUT, "settings", |request| request.body(text.to_string()))?;
                settings.warnings().iter().for_each(|warning| super::warn(warning));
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
