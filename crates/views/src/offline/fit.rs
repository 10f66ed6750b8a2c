//! Cuts a list to a size, and says so.

use askama::{Result, Template};

/// No row is smaller, so a list of a million is not rendered whole just to be measured.
const MIN_ROW_BYTES: usize = 50;

#[derive(Template)]
#[template(path = "offline/fitted.html")]
pub struct Fitted {
    html: String,
    shown: usize,
    total: usize,
    /// What the rows are, in the plural.
    noun: &'static str,
}

impl Fitted {
    /// `render` draws the given number of the `total` rows.
    pub fn new(
        noun: &'static str,
        total: usize,
        max_bytes: usize,
        render: impl Fn(usize) -> Result<String>,
    ) -> Result<Self> {
        let mut shown = total.min(max_bytes / MIN_ROW_BYTES);
        loop {
            let html = render(shown)?;
            if html.len() <= max_bytes {
                return Ok(Self { html, shown, total, noun });
            }
            if shown == 0 {
                return Ok(Self { html: String::new(), shown, total, noun });
            }
            // Rows differ in size, so aim a little short.
            shown = (0.95 * shown as f64 * max_bytes as f64 / html.len() as f64) as usize;
        }
    }
}
