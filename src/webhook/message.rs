//! A message in the form of Slack's incoming webhooks.

use isacov_core::model::Event;
use isacov_core::text::plural;
use serde_json::{Value, json};

/// Slack takes 50 blocks in a message. Each event has two, and the heading one.
pub const MAX_EVENTS: usize = 24;

/// Users' text is only in `plain_text` objects, where Slack reads no mention, link or markup.
pub fn of(origin: &str, project: &str, events: &[&Event]) -> Value {
    let heading =
        format!("{project}: {} on the default branch", plural(events.len(), "new finding"));
    let mut blocks = vec![plain_section(&heading)];
    for event in events {
        let link = format!("<{}|Details>", escape(&format!("{origin}{}", event.path(project))));
        let link = json!({"type": "mrkdwn", "text": link, "verbatim": true});
        blocks.extend([plain_section(&event.text), json!({"type": "context", "elements": [link]})]);
    }
    // Notifications show this, and so do chat servers that know no blocks.
    let text = escape(&format!("{heading}. {origin}/p/{project}"));
    json!({"text": text, "blocks": blocks, "unfurl_links": false})
}

fn plain_section(text: &str) -> Value {
    json!({"type": "section", "text": {"type": "plain_text", "text": escape(text), "emoji": false}})
}

/// Slack decodes these three entities and no others, so HTML's escaping would not do.
fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
