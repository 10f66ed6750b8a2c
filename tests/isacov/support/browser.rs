//! Headless Chromium, through ChromeDriver, behind a blocking face.

use std::process::{Child, Command, Stdio};

use fantoccini::elements::Element;
use fantoccini::{Client, ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::system::{eventually, free_port, is_root};

pub struct Browser {
    driver: Child,
    runtime: Runtime,
    client: Client,
}

impl Browser {
    pub fn start(with_script: bool) -> Self {
        Self::with_width(with_script, 1440)
    }

    pub fn with_width(with_script: bool, pixels: u32) -> Self {
        let port = free_port();
        let driver = Command::new("chromedriver")
            .arg(format!("--port={port}"))
            .stdout(Stdio::null())
            .spawn()
            .expect("chromedriver");
        let mut arguments = vec![
            "--headless",
            "--disable-gpu",
            "--disable-background-networking",
            "--disable-component-update",
        ];
        arguments.extend(is_root().then_some("--no-sandbox"));
        let preferences = json!({"profile.managed_default_content_settings.javascript": if with_script { 1 } else { 2 }});
        // A window cannot be as narrow as a phone.
        let screen = json!({"width": pixels, "height": 900, "pixelRatio": 1, "mobile": false, "touch": false});
        let mut builder = ClientBuilder::new(HttpConnector::new());
        builder.capabilities(
            [("goog:chromeOptions".to_owned(), json!({"args": arguments, "prefs": preferences, "mobileEmulation": {"deviceMetrics": screen}}))]
                .into_iter()
                .collect(),
        );

        eventually(|| std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
        let runtime = Runtime::new().unwrap();
        let client =
            runtime.block_on(builder.connect(&format!("http://127.0.0.1:{port}"))).unwrap();
        Self { driver, runtime, client }
    }

    pub fn open(&self, url: &str) {
        self.runtime.block_on(self.client.goto(url)).unwrap();
    }

    /// Waits for an element, by CSS or, if `selector` begins with `/`, by XPath.
    #[track_caller]
    fn find(&self, selector: &str) -> Element {
        let locator = if selector.starts_with('/') {
            Locator::XPath(selector)
        } else {
            Locator::Css(selector)
        };
        self.runtime
            .block_on(self.client.wait().for_element(locator))
            .unwrap_or_else(|error| panic!("{selector}: {error}"))
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.runtime.block_on(self.find(selector).click()).unwrap();
    }

    /// Clicks the link or button with this text.
    #[track_caller]
    pub fn press(&self, text: &str) {
        self.click(&format!("//*[self::a or self::button][normalize-space() = '{text}']"));
    }

    #[track_caller]
    pub fn type_in(&self, selector: &str, keys: &str) {
        self.runtime.block_on(self.find(selector).send_keys(keys)).unwrap();
    }

    #[track_caller]
    pub fn text(&self, selector: &str) -> String {
        self.runtime.block_on(self.find(selector).text()).unwrap()
    }

    #[track_caller]
    pub fn property(&self, selector: &str, name: &str) -> String {
        self.runtime.block_on(self.find(selector).prop(name)).unwrap().unwrap_or_default()
    }

    pub fn evaluate(&self, expression: &str) -> Value {
        self.run(&format!("return {expression}"))
    }

    /// Gives what the script returns, once that has settled.
    pub fn run(&self, script: &str) -> Value {
        self.runtime.block_on(self.client.execute(script, Vec::new())).unwrap()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        _ = self.runtime.block_on(self.client.clone().close());
        _ = self.driver.kill();
        _ = self.driver.wait();
    }
}
