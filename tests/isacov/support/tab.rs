//! A browser's tab without the browser: it fills in a page's forms, and sends what Chromium would.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use reqwest::blocking::RequestBuilder;

use super::{Server, TOKEN};

pub struct Tab<'a> {
    server: &'a Server,
    /// The `Cookie` header.
    pub session: String,
    pub address: String,
    pub status: u16,
    html: String,
    forms: Vec<Form>,
}

#[derive(Clone)]
struct Form {
    is_post: bool,
    action: Option<String>,
    controls: Vec<Control>,
}

#[derive(Clone)]
struct Control {
    /// `button`, `textarea`, `select`, or an input's type.
    kind: String,
    name: String,
    value: String,
    label: String,
    is_checked: bool,
}

macro_rules! regex {
    ($pattern:literal) => {{
        static REGEX: LazyLock<Regex> = LazyLock::new(|| Regex::new($pattern).unwrap());
        &*REGEX
    }};
}

impl<'a> Tab<'a> {
    /// Opens a page as the admin.
    pub fn open(server: &'a Server, address: &str) -> Self {
        Self::with_session(server, &server.sign_in(TOKEN), address)
    }

    pub fn with_session(server: &'a Server, session: &str, address: &str) -> Self {
        let (session, html, forms) = (session.to_owned(), String::new(), Vec::new());
        let mut tab = Self { server, session, address: "/".to_owned(), status: 0, html, forms };
        tab.go(address);
        tab
    }

    pub fn go(&mut self, address: &str) -> &mut Self {
        self.load(self.server.anonymous("GET", address), address)
    }

    /// Types into a field, or chooses a radio button.
    #[track_caller]
    pub fn fill(&mut self, name: &str, value: &str) -> &mut Self {
        for control in self.controls(name) {
            match control.kind.as_str() {
                "radio" => control.is_checked = control.value == value,
                _ => control.value = value.to_owned(),
            }
        }
        self
    }

    #[track_caller]
    pub fn tick(&mut self, name: &str, value: &str, is_checked: bool) -> &mut Self {
        let found = self.controls(name).into_iter().find(|control| control.value == value);
        found.expect("such a box").is_checked = is_checked;
        self
    }

    /// Presses the first button, or else follows the first link, that has this text.
    #[track_caller]
    pub fn press(&mut self, label: &str) -> &mut Self {
        if self.forms.iter().flat_map(|form| &form.controls).any(|it| it.is_button(label)) {
            return self.submit(|button| button.is_button(label), |_| true);
        }
        let mut links = regex!(r"<a ([^>]*)>([^<]*)</a>").captures_iter(&self.html);
        let link = links.find(|link| unescape(&link[2]) == label);
        let link = link.unwrap_or_else(|| panic!("nothing says {label:?}: {}", self.text()));
        let address = attributes(&link[1])["href"].clone();
        self.go(&address)
    }

    /// Presses Enter in a field, and so the first button of its form.
    pub fn press_enter_in(&mut self, name: &str) -> &mut Self {
        self.submit(|control| control.kind == "button", |control| control.name == name)
    }

    /// Returns what a field would send.
    #[track_caller]
    pub fn value(&mut self, name: &str) -> String {
        let sent = self.controls(name).into_iter().find(|control| control.is_sent());
        sent.map(|control| control.value.clone()).unwrap_or_default()
    }

    /// Returns the text of the page, without its header and its tags.
    pub fn text(&self) -> String {
        let main = self.html.split_once("<main").map_or(&*self.html, |(_, main)| main);
        let text = unescape(&regex!("<[^>]*>").replace_all(main, ""));
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// Returns the message about a field, having checked that the page marks that field.
    #[track_caller]
    pub fn message(&self, name: &str) -> String {
        let marked = regex!("<(?:input|textarea)([^>]*aria-invalid[^>]*)>").captures(&self.html);
        let marked = marked.unwrap_or_else(|| panic!("no field is marked: {}", self.text()));
        assert_eq!(attributes(&marked[1])["name"], name, "{}", self.text());
        unescape(&regex!(r#"id="invalid"[^>]*>([^<]*)"#).captures(&self.html).unwrap()[1])
    }

    #[track_caller]
    fn controls(&mut self, name: &str) -> Vec<&mut Control> {
        let text = self.text();
        let controls = self.forms.iter_mut().flat_map(|form| &mut form.controls);
        let named: Vec<_> = controls.filter(|control| control.name == name).collect();
        assert!(!named.is_empty(), "there is no field {name:?}: {text}");
        named
    }

    fn submit(
        &mut self,
        is_button: impl Fn(&Control) -> bool,
        is_field: impl Fn(&Control) -> bool,
    ) -> &mut Self {
        let has_both = |form: &&Form| {
            form.controls.iter().any(&is_button) && form.controls.iter().any(&is_field)
        };
        let form = self.forms.iter().find(has_both).expect("such a form").clone();
        let button = form.controls.iter().find(|control| is_button(control));
        let sent = form.controls.iter().filter(|control| control.is_sent()).chain(button);
        let fields: Vec<_> = sent
            .filter(|control| !control.name.is_empty())
            .map(|control| {
                (&control.name, control.value.replace("\r\n", "\n").replace('\n', "\r\n"))
            })
            .collect();
        let action = form.action.clone().unwrap_or_else(|| self.address.clone());
        if form.is_post {
            return self.load(self.server.anonymous("POST", &action).form(&fields), &action);
        }
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        self.go(&format!("{}?{query}", action.split('?').next().unwrap()))
    }

    fn load(&mut self, request: RequestBuilder, address: &str) -> &mut Self {
        let referrer = format!("{}{}", self.server.url, self.address);
        let request = request.header("cookie", &self.session).header("referer", referrer);
        let answer = self.server.send(request.header("accept", "text/html"));
        if answer.headers.contains_key("set-cookie") {
            self.session = answer.cookie("isacov_session");
        }
        if let Some(next) = answer.headers.get("location") {
            return self.go(next.to_str().unwrap());
        }
        self.forms =
            regex!("(?s)<form([^>]*)>(.*?)</form>").captures_iter(&answer.text).map(form).collect();
        (self.address, self.status, self.html) = (address.to_owned(), answer.status, answer.text);
        self
    }
}

impl Control {
    fn is_button(&self, label: &str) -> bool {
        self.kind == "button" && self.label == label
    }

    fn is_sent(&self) -> bool {
        match self.kind.as_str() {
            "button" => false,
            "checkbox" | "radio" => self.is_checked,
            _ => true,
        }
    }
}

fn form(found: Captures) -> Form {
    let mut own = attributes(&found[1]);
    let controls = regex!(
        "<(input|button|textarea|select)([^>]*)>(?:<option>[^<]*</option>)*(?:<option selected>)?([^<]*)"
    );
    Form {
        is_post: own.get("method").is_some_and(|method| method == "post"),
        action: own.remove("action"),
        controls: controls.captures_iter(&found[2]).map(control).collect(),
    }
}

fn control(found: Captures) -> Control {
    let (tag, mut own, label) = (&found[1], attributes(&found[2]), unescape(&found[3]));
    let kind = own.remove("type").unwrap_or_else(|| tag.to_owned());
    let value = match kind.as_str() {
        "textarea" | "select" => label.strip_prefix('\n').unwrap_or(&label).to_owned(),
        "checkbox" => own.remove("value").unwrap_or_else(|| "on".to_owned()),
        _ => own.remove("value").unwrap_or_default(),
    };
    let name = own.remove("name").unwrap_or_default();
    Control { kind, name, value, label, is_checked: own.contains_key("checked") }
}

fn attributes(tag: &str) -> HashMap<String, String> {
    let pairs = regex!(r#"([\w-]+)(?:="([^"]*)")?"#).captures_iter(tag);
    pairs
        .map(|pair| (pair[1].to_owned(), unescape(pair.get(2).map_or("", |it| it.as_str()))))
        .collect()
}

fn unescape(html: &str) -> String {
    let character = |found: &Captures| char::from(found[1].parse::<u8>().unwrap()).to_string();
    regex!(r"&#(\d+);").replace_all(html, character).into_owned()
}
