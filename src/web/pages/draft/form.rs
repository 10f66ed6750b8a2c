//! The fields of a draft, and what they remember of the page that they were last shown on.

use isacov_core::model::{digest, digest_json};
use itertools::Itertools;

use crate::web::drafting::Drafted;
use crate::web::params::Params;

/// The hidden fields that name a kernel or leaks.
const SUBJECT: [&str; 5] = ["kernel", "leak", "binary", "arch", "feature"];
/// Hidden hashes: of the tests and the condition that were previewed, and of the generated text.
const PREVIEWED: &str = "previewed";
const GENERATED_TITLE: &str = "generated_title";
const GENERATED_BODY: &str = "generated_body";

pub struct DraftForm {
    pub fields: Params,
    /// Whether the tests or the condition differ from those of the last preview.
    pub has_new_scope: bool,
    /// Whether they do, and the text could not follow because someone has edited it.
    pub has_outdated_text: bool,
}

impl DraftForm {
    pub fn new(mut fields: Params) -> Self {
        fields.0.iter_mut().for_each(|(_, value)| *value = value.replace("\r\n", "\n"));
        Self { fields, has_new_scope: false, has_outdated_text: false }
    }

    pub fn step(&self) -> &str {
        match self.fields.text("step") {
            // Without a script, nothing tells in which field Enter was pressed.
            "enter" if self.fields.get("url").is_some() => "link",
            step => step,
        }
    }

    pub fn is_about_tests(&self) -> bool {
        self.fields.get("kernel").is_none() && self.fields.get("leak").is_none()
    }

    /// Returns each test that is offered, with whether it is ticked.
    pub fn tests(&self) -> Vec<(&str, bool)> {
        let ticked: std::collections::HashSet<_> = self.fields.all("test").collect();
        let offered = self.fields.all("offered").chain(self.fields.all("test")).unique();
        offered.map(|name| (name, ticked.contains(name))).collect()
    }

    pub fn hidden(&self) -> Params {
        let hashes = [PREVIEWED, GENERATED_TITLE, GENERATED_BODY];
        self.fields.keeping(|name| SUBJECT.contains(&name) || hashes.contains(&name))
    }

    /// Brings the form in line with its draft. Text that someone has edited is replaced only on request.
    pub fn follow(&mut self, Drafted { topic, draft, .. }: &Drafted) {
        let when = topic.when.as_ref().map(ToString::to_string).unwrap_or_default();
        let scope = digest_json(&(self.fields.all("test").sorted().collect_vec(), &when));
        self.has_new_scope = self.fields.get(PREVIEWED).is_some_and(|previewed| previewed != scope);
        self.set("when", &when);
        self.set(PREVIEWED, &scope);

        let texts = [
            ("title", GENERATED_TITLE, draft.title.clone()),
            ("body", GENERATED_BODY, draft.body()),
        ];
        for (name, hash, generated) in texts {
            let is_absent = self.fields.0.iter().all(|(field, _)| field != name);
            let is_edited = digest(self.fields.text(name).trim()) != self.fields.text(hash);
            if is_absent || self.step() == "redraft" || (self.has_new_scope && !is_edited) {
                self.set(name, &generated);
                self.set(hash, &digest(generated.trim()));
            } else {
                self.has_outdated_text |= self.has_new_scope;
            }
        }
    }

    fn set(&mut self, name: &str, value: &str) {
        self.fields = std::mem::take(&mut self.fields).with(name, value);
    }
}
