//! Events on the default branch, in the feed and at a webhook.

use std::process::Command;
use std::sync::{Arc, Mutex};

use axum::extract::State;
use axum::http::StatusCode;
use axum::{Json, Router, routing};
use regex::Regex;
use serde_json::{Value, json};

use crate::gate::traced;
use crate::leaks::leaking;
use crate::support::server::isacov;
use crate::support::system::{Mock, eventually, run};
use crate::support::{Server, TOKEN, assert_holds, on_postgres, results};

on_both_engines![
    an_incident_is_announced_once_until_it_has_passed,
    a_kernel_is_lost_only_by_proof,
    leaks_and_silent_targets_are_announced_once,
    an_outage_and_a_restart_lose_and_repeat_nothing,
];

/// A reader of project `p`'s feed.
struct Feed<'a> {
    server: &'a Server,
    read: usize,
}

impl<'a> Feed<'a> {
    fn of(server: &'a Server) -> Self {
        Self { server, read: 0 }
    }

    /// Returns the titles of the entries that it has not returned before, oldest first.
    fn unread(&mut self) -> Vec<String> {
        let feed = self.server.text("/p/p/events.atom");
        let title = Regex::new(r#"<title type="text">(.*)</title>"#).unwrap();
        let mut titles: Vec<_> = title.captures_iter(&feed).map(|found| found[1].into()).collect();
        titles.reverse();
        titles.split_off(std::mem::replace(&mut self.read, titles.len()))
    }

    /// Uploads a report, and returns the entries that it adds.
    fn after(&mut self, query: &str, report: Value) -> Vec<String> {
        self.server.upload(query, report);
        self.unread()
    }
}

const NOTHING: [&str; 0] = [];

fn tests(words: &str) -> Value {
    json!({"results": results(words)})
}

fn an_incident_is_announced_once_until_it_has_passed(server: &mut Server) {
    let mut feed = Feed::of(server);
    server.upload("commit=c1&label.os=linux", tests("a b"));
    assert_eq!(feed.after("commit=c1&label.os=windows", tests("a b")), NOTHING);
    assert_eq!(feed.after("commit=p1&pr=1&label.os=windows", tests("a:fail b")), NOTHING);
    let title = "New incident at c2: 1 test (a) where os=windows: 1 of 1 fail, 0 of 1 other; \
                 commit=c2 fits as well";
    assert_eq!(feed.after("commit=c2&label.os=windows", tests("a:fail b")), [title]);
    assert_eq!(feed.after("commit=c2&label.os=linux", tests("a:fail b")), NOTHING);

    // Neither a pass elsewhere nor a build error shows that it is fixed.
    assert_eq!(feed.after("commit=c3&label.os=linux", tests("a b")), NOTHING);
    assert_eq!(feed.after("commit=c3&label.os=windows&outcome=build-error", json!({})), NOTHING);
    let both = feed.after("commit=c4&label.os=windows", tests("a:fail b:fail"));
    assert_eq!(both.len(), 1, "{both:?}");
    assert_holds(&both[0], "1 test (b)");

    let issue = json!({"tests": ["c"], "url": "https://example.com/1", "any_value": true});
    server.post("known-issues", issue.to_string()).expect(201);
    assert_eq!(feed.after("commit=c5&label.os=windows", tests("a b c:fail d:xfail")), NOTHING);
    assert_holds(&feed.after("commit=c6&label.os=linux", tests("a b:fail"))[0], "1 test (b)");
}

#[test]
fn a_flaky_test_stops_being_announced() {
    let server = Server::on_sqlite();
    let mut feed = Feed::of(&server);
    let mut announced = Vec::new();
    for commit in 0..16 {
        let status = if commit % 2 == 0 { "t" } else { "t:fail" };
        if !feed.after(&format!("commit=c{commit}"), tests(status)).is_empty() {
            announced.push(commit);
        }
    }
    assert!(announced[0] == 1 && announced.len() <= 2, "{announced:?}");
}

fn a_kernel_is_lost_only_by_proof(server: &mut Server) {
    let mut feed = Feed::of(server);
    let (both, one) = ("+wide:avx512f:1 +narrow:avx2:1", "wide:avx512f:1 +narrow:avx2:1");
    let lost =
        |commit| [format!("Lost kernel at {commit}: 1 kernel (wide) ran before, and not now")];
    assert_eq!(feed.after("commit=c1&cpu=zen4", traced(both)), NOTHING);
    assert_eq!(feed.after("commit=c2&cpu=zen3", traced(one)), NOTHING, "a mixed pool");
    assert_eq!(feed.after("commit=c3&cpu=zen4", tests("t")), NOTHING, "no trace");
    assert_eq!(feed.after("commit=c4&cpu=zen4&shard=1/2", traced(one)), NOTHING);
    assert_eq!(feed.after("commit=c4&cpu=zen4&shard=2/2", traced(one)), lost("c4"));
    assert_eq!(feed.after("commit=c5&cpu=zen4", tests("t")), NOTHING);
    assert_eq!(feed.after("commit=c6&cpu=zen4", traced(one)), NOTHING);

    assert_eq!(feed.after("commit=c7&cpu=zen4", traced(both)), NOTHING);
    assert_eq!(feed.after("commit=c8&cpu=zen4&disabled=avx512f", traced(one)), lost("c8"));
    assert_holds(server.text("/p/p/events.atom"), "/p/p/compare?head=c8");
    assert_holds(server.text("/p/p/compare?head=c8"), "ran at the base, and does not now");

    assert_eq!(feed.after("commit=c9&cpu=zen4", traced(both)), NOTHING);
    server.settings("[[kernel]]\nname = 'wide'\nwaive = 'a known gap'\nuntil = 2999-01-01");
    assert_eq!(feed.after("commit=c10&cpu=zen4", traced(one)), NOTHING);
}

fn leaks_and_silent_targets_are_announced_once(server: &mut Server) {
    let mut feed = Feed::of(server);
    let day = |day: u8| format!("commit=c{day}&started_at=2026-01-{day:02}T00:00:00Z&label.as=v2");
    server.upload("commit=c1&started_at=2026-01-01T00:00:00Z&label.as=host", tests("t"));
    assert_holds(&feed.after(&day(1), leaking(&["sum"]))[0], "New leak at c1: 1 leak (sum at");
    assert_eq!(feed.after(&day(2), leaking(&["sum"])), NOTHING);
    assert_eq!(feed.after(&day(3), leaking(&[])), NOTHING);
    assert_eq!(feed.after(&day(4), leaking(&["sum"])).len(), 1);
    assert_eq!(
        feed.after(&day(10), leaking(&["sum"])),
        ["Silent target at c10: 1 target (as=host): silent since 2026-01-01 00:00 UTC"]
    );
    assert_eq!(feed.after(&day(11), leaking(&["sum"])), NOTHING);
}

#[test]
fn many_events_of_one_kind_are_counted() {
    let server = Server::on_sqlite();
    for job in 0..9 {
        server.upload(&format!("commit=c1&label.job={job}"), tests(&format!("t{job}:fail")));
    }
    let titles = Feed::of(&server).unread();
    assert_eq!((titles.len(), titles[4].as_str()), (5, "New incident at c1: and 5 more"));
}

/// A webhook that keeps what it accepts.
struct Chat {
    mock: Mock,
    state: Arc<Mutex<ChatState>>,
}

#[derive(Default)]
struct ChatState {
    is_down: bool,
    refused: usize,
    messages: Vec<Value>,
}

impl Chat {
    fn start() -> Self {
        let receive = async |State(state): State<Arc<Mutex<ChatState>>>,
                             Json(message): Json<Value>| {
            let mut state = state.lock().unwrap();
            if state.is_down {
                state.refused += 1;
                return StatusCode::SERVICE_UNAVAILABLE;
            }
            state.messages.push(message);
            StatusCode::OK
        };
        let state = Arc::default();
        let routes = Router::new().route("/hook", routing::post(receive));
        Self { mock: Mock::serve(routes.with_state(Arc::clone(&state))), state }
    }

    /// Restarts `server` so that it posts the events of project `p` here.
    fn attach(&self, server: &mut Server) {
        let webhooks = format!("other={0}/other p*={0}/hook?a=b {0}/rest", self.mock.url);
        let variables = [("ISACOV_ADMIN_TOKEN", TOKEN), ("ISACOV_WEBHOOKS", &webhooks)];
        server.restart_with(&["--notify-seconds", "1"], &variables);
    }

    /// Returns the text of each event that it has accepted.
    fn events(&self) -> Vec<String> {
        let state = self.state.lock().unwrap();
        let blocks =
            state.messages.iter().flat_map(|message| &message["blocks"].as_array().unwrap()[1..]);
        blocks.filter_map(|block| Some(block["text"]["text"].as_str()?.to_owned())).collect()
    }

    /// Waits for the event of a test, and returns the tests of all events.
    fn tests_up_to(&self, last: &str) -> Vec<String> {
        let tests = || -> Vec<_> {
            let test = |event: &String| event.split(['(', ')']).nth(1).unwrap().to_owned();
            self.events().iter().map(test).collect()
        };
        eventually(|| tests().iter().any(|test| test == last));
        tests()
    }
}

fn an_outage_and_a_restart_lose_and_repeat_nothing(server: &mut Server) {
    assert_eq!(Feed::of(server).after("commit=c0", tests("old:fail")).len(), 1);
    let chat = Chat::start();
    chat.state.lock().unwrap().is_down = true;
    chat.attach(server);
    server.upload("commit=c1", tests("old:fail a:fail"));
    eventually(|| chat.state.lock().unwrap().refused >= 2);

    // The event outlasts its problem, and the server.
    server.upload("commit=c2", tests("old:fail a"));
    stop(server);
    chat.attach(server);
    chat.state.lock().unwrap().is_down = false;
    assert_eq!(chat.tests_up_to("a"), ["a"]);

    server.upload("commit=c3", tests("old:fail a b:fail"));
    stop(server);
    chat.attach(server);
    assert_eq!(chat.tests_up_to("b"), ["a", "b"]);
}

/// Stops a server as an operator would.
fn stop(server: &mut Server) {
    run(Command::new("kill").arg(server.process.id().to_string()));
    assert!(server.process.wait().unwrap().success());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn replicas_post_each_event_once() {
    let (chat, first) = (Chat::start(), on_postgres());
    let mut replicas =
        [Server::on(first.database.clone()), Server::on(first.database.clone()), first];
    replicas.iter_mut().for_each(|replica| chat.attach(replica));
    let names = ["a", "b", "c", "d"];
    for name in names {
        replicas[0].upload(&format!("commit=c1&label.job={name}"), tests(&format!("{name}:fail")));
        // Reading the feed makes all of them check the same revision at once.
        std::thread::scope(|scope| {
            for replica in &replicas {
                scope.spawn(|| replica.text("/p/p/events.atom"));
            }
        });
        chat.tests_up_to(name);
    }
    replicas.iter_mut().for_each(stop);
    assert_eq!(chat.tests_up_to("d"), names);
}

const MARKUP: &str = "<!channel> & <b>*x*</b>]]>\u{ffff}@here";

#[test]
fn a_name_stays_text_in_a_message_of_the_size_that_slack_takes() {
    let (chat, mut server) = (Chat::start(), Server::on_sqlite());
    chat.attach(&mut server);
    let name = format!("{MARKUP}{}", "&".repeat(60_000));
    server.upload("commit=c1", json!({"results": [{"test": name, "status": "fail"}]}));
    eventually(|| !chat.events().is_empty());

    let message = chat.state.lock().unwrap().messages[0].clone();
    let heading = format!("p: 1 new finding on the default branch. {}/p/p", server.url);
    assert_eq!(message["text"], heading);
    let event = &message["blocks"][1]["text"];
    assert_eq!((&event["type"], &event["emoji"]), (&json!("plain_text"), &json!(false)));
    let text = event["text"].as_str().unwrap();
    assert_holds(text, "(&lt;!channel&gt; &amp; &lt;b&gt;*x*&lt;/b&gt;]]&gt; @here&amp;");
    assert!(text.chars().count() <= 3000);
    assert_eq!(
        message["blocks"][2]["elements"][0]["text"],
        format!("<{}/p/p|Details>", server.url)
    );
}

#[test]
#[ignore = "needs Python with feedparser"]
fn a_feed_reader_reads_a_name_as_text() {
    let server = Server::on_sqlite();
    server.upload("commit=c1", json!({"results": [{"test": MARKUP, "status": "fail"}]}));
    let script = "import feedparser, sys
feed = feedparser.parse(sys.argv[1].encode())
[entry] = feed.entries
print(feed.version, bool(feed.bozo), entry.updated_parsed.tm_year > 2000, entry.link)
print(entry.title_detail.type, entry.title)";
    let feed = server.text("/p/p/events.atom");
    let read = run(Command::new("python3").args(["-c", script, &feed]));
    assert_holds(&read, &format!("atom10 False True {}/p/p\n", server.url));
    assert_holds(&read, "text/plain New incident at c1: 1 test (<!channel> & <b>*x*</b>]]> @here)");
}

#[test]
fn a_bad_webhook_stops_the_start_and_is_not_shown() {
    let mut serve = isacov();
    serve.args(["serve", "--listen", "127.0.0.1:0"]);
    let output = serve.env("ISACOV_WEBHOOKS", "a=http://127.0.0.1/a b=secret").output().unwrap();
    let error = String::from_utf8(output.stderr).unwrap();
    assert_holds(&error, "ISACOV_WEBHOOKS: entry 2 is neither a URL nor PROJECT=URL");
    assert!(!output.status.success() && !error.contains("secret"));
}
