use anyhow::Result;
use isacov_core::model::Role;
use itertools::Itertools;
use jiff::Timestamp;
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use crate::connection::{Connection, ServerError};
use crate::terminal::{printable, warn};

/// The server's tokens. These commands need an admin token.
#[derive(clap::Subcommand)]
pub enum Token {
    /// Make a token and print it. It works only in the --project, if one is named.
    Create {
        /// What will use it.
        #[arg(long)]
        name: String,
        /// read, upload, triage or admin. Each includes those before it.
        #[arg(long)]
        role: Role,
        #[command(flatten)]
        connection: Connection,
    },
    /// List the tokens, without their secrets.
    List {
        #[command(flatten)]
        connection: Connection,
    },
    /// Revoke a token, and end the sessions that it opened.
    Revoke {
        /// From the list.
        id: i64,
        #[command(flatten)]
        connection: Connection,
    },
}

#[derive(Deserialize)]
struct TokenItem {
    id: i64,
    name: String,
    role: String,
    project: Option<String>,
    last_used: Option<Timestamp>,
    #[serde(default)]
    token: String,
    #[serde(default)]
    warnings: Vec<String>,
}

#[derive(Deserialize)]
struct TokenList {
    items: Vec<TokenItem>,
}

impl Token {
    pub fn run(self) -> Result<()> {
        let not_isacov = |_| ServerError::not_isacov();
        match self {
            Self::Create { name, role, connection } => {
                let body = json!({"name": name, "role": role, "project": connection.project()});
                // A second try could leave a token behind whose secret nobody has seen.
                let client = connection.open_server()?.without_retries();
                let created: TokenItem = client
                    .send(&Method::POST, "tokens", |request| request.json(&body))?
                    .json()
                    .map_err(not_isacov)?;
                created.warnings.iter().map(String::as_str).for_each(warn);
                let scope = connection.project().unwrap_or("all projects");
                eprintln!(
                    "Token {} has the role {role} in {scope}. It is shown only this once.",
                    created.id
                );
                println!("{}", printable(&created.token));
            }
            Self::List { connection } => {
                let answer =
                    connection.open_server()?.send(&Method::GET, "tokens", |request| request)?;
                print_table(answer.json::<TokenList>().map_err(not_isacov)?.items);
            }
            Self::Revoke { id, connection } => {
                connection.open_server()?.send(
                    &Method::DELETE,
                    &format!("tokens/{id}"),
                    |request| request,
                )?;
                println!("Token {id} is revoked.");
            }
        }
        Ok(())
    }
}

fn print_table(tokens: Vec<TokenItem>) {
    let rows = tokens.into_iter().map(|token| {
        let used = token
            .last_used
            .map_or("never".to_owned(), |time| time.strftime("%Y-%m-%d %H:%M UTC").to_string());
        [
            token.id.to_string(),
            token.name,
            token.role,
            token.project.unwrap_or_else(|| "(all)".to_owned()),
            used,
        ]
    });
    let rows = [["ID", "NAME", "ROLE", "PROJECT", "LAST USED"].map(String::from)]
        .into_iter()
        .chain(rows)
        .collect_vec();
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: [_; 5] = std::array::from_fn(width);
    for row in &rows {
        let line = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).join("  ");
        println!("{}", printable(line.trim_end()));
    }
}
