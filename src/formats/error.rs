use std::fmt::{self, Display};

/// Why a file cannot be read, and where in it.
#[derive(Debug, thiserror::Error)]
pub struct ReadError {
    place: Option<String>,
    cause: String,
}

impl ReadError {
    pub(super) fn new(cause: impl Display) -> Self {
        Self { place: None, cause: cause.to_string() }
    }

    pub(super) fn at(place: impl Display, cause: impl Display) -> Self {
        Self { place: Some(place.to_string()), cause: cause.to_string() }
    }

    pub(super) fn at_line(line: usize, cause: impl Display) -> Self {
        Self::at(format_args!("line {line}"), cause)
    }
}

impl Display for ReadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Some(place) => write!(f, "{place}: {}", self.cause),
            None => f.write_str(&self.cause),
        }
    }
}

impl From<std::io::Error> for ReadError {
    fn from(error: std::io::Error) -> Self {
        Self::new(error)
    }
}
