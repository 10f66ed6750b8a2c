//! `isacov report`, on files alone.

pub mod generate;
mod like_the_server;
mod page;

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::blocks::traced;
use crate::leaks::leaking;
use crate::support::server::isacov;
use crate::support::{assert_holds, pluck, results};

/// A folder in which `isacov report` runs.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl ToString) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content.to_string()).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Runs a report that must end with `code`, and gives its output and its messages.
    #[track_caller]
    fn report_with(&self, code: i32, words: &str, variables: &[(&str, &str)]) -> [String; 2] {
        let mut command = isacov();
        command.arg("report").args(words.split_whitespace()).current_dir(&self.0);
        let output = command.envs(variables.iter().copied()).output().unwrap();
        let texts = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(code), "{words}: {texts:?}");
        texts
    }

    /// Gives all that a report prints, with single spaces.
    #[track_caller]
    fn report(&self, code: i32, words: &str) -> String {
        let text = self.report_with(code, words, &[]).concat();
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    fn json(&self, code: i32, words: &str) -> Value {
        let [output, _] = self.report_with(code, &format!("{words} --json -"), &[]);
        output.parse().unwrap()
    }
}

fn junit(is_broken: bool) -> String {
    let failure = if is_broken { "<failure>off by one</failure>" } else { "" };
    format!(
        r#"<testsuite><testcase name="sum">{failure}</testcase><testcase name="max"/></testsuite>"#
    )
}

fn on(cpu: &str, mut report: Value) -> Value {
    report["machine"]["cpu"] = json!(cpu);
    report
}

#[test]
fn a_file_without_labels_is_a_target_named_after_it() {
    let folder = Folder::new();
    for name in ["out/gcc/r.xml", "out/clang/r.xml", "out/clang/r.log.xml", "out/arm.xml"] {
        folder.write(name, junit(name == "out/gcc/r.xml"));
    }
    folder.write("out/arm.json", json!({"results": results("sum max")}));
    folder.write("out/own.json", json!({"labels": {"os": "bsd"}, "results": results("sum max")}));
    let files = |words| pluck(&pluck(&folder.json(0, words)["reports"], "labels"), "file");
    assert_eq!(
        files("out"),
        json!(["arm.json", "arm.xml", "clang/r.log", "clang/r", "gcc/r", null])
    );
    assert_eq!(files("out/*/r.xml out/gcc/../gcc/r.xml"), json!(["clang/r", "gcc/r"]));

    let text = folder.report(0, "out");
    assert_holds(&text, "sum file=gcc/r fails on file=gcc/r");
    assert_holds(&text, "nothing is known of which code ran");
}

#[test]
fn with_a_base_it_is_the_gate() {
    let folder = Folder::new();
    folder.write("old.xml", junit(false));
    folder.write("new.xml", junit(true));
    let text = folder.report(1, "new.xml --base old.xml --markdown m.md");
    assert_holds(&text, "yes new-failure sum");
    assert_holds(&text, "1 blocking change: head against base, on 1 target.");
    assert!(folder.read("m.md").starts_with("### isacov: 1 blocking change"));

    assert_holds(folder.report(0, "new.xml --base new.xml"), "Nothing blocks this change");
    assert_eq!(
        pluck(&folder.json(0, "old.xml --base new.xml")["compare"], "kind"),
        json!(["fixed"])
    );
    assert_holds(folder.report(0, "new.xml"), "failing 1 test (sum)");

    folder.write("other.json", json!({"labels": {"os": "bsd"}, "results": results("sum")}));
    assert_holds(folder.report(0, "new.xml --base other.json"), "Nothing to compare");
}

#[test]
fn settings_waive_a_leak_and_a_file_of_any_age_counts() {
    let folder = Folder::new();
    let mut old = leaking(&["sum_avx2"]);
    old["started_at"] = json!("2001-01-01T00:00:00Z");
    folder.write("out/old.json", old);
    folder.write("out/new.xml", junit(false));
    assert_holds(folder.report(0, "out"), "1 leak:");

    let waiver =
        "\u{feff}[[leak]]\r\nfunction = 'sum_*'\r\nwaive = 'soon'\r\nuntil = 2999-01-01\r\n";
    folder.write("isacov.toml", waiver);
    let text = folder.report(0, "out --settings isacov.toml");
    assert!(text.contains("Waived: 1 leak.") && !text.contains("1 leak:"), "{text}");
}

#[test]
fn a_job_without_evidence_keeps_a_kernel_from_reading_as_never() {
    let folder = Folder::new();
    folder.write("trace.json", on("zen4", traced("0f", 10)));
    folder.write("other.xml", junit(false));
    assert_holds(folder.report(0, "trace.json"), "1 never dot_avx512");
    let text = folder.report(0, "trace.json other.xml");
    assert_holds(&text, "1 unknown dot_avx512");
    assert_holds(&text, "at least 1 ran");
}

#[test]
fn its_own_output_is_not_read_back() {
    let folder = Folder::new();
    folder.write("out/trace.json", on("zen4", traced("0b", 10)));
    let words = "out --json out/report.json --html out/new/index.html --lcov out/lcov.info";
    assert_eq!(folder.report(0, words), folder.report(0, words));
    assert_holds(folder.read("out/lcov.info"), "DA:11,1\nDA:12,0\n");
}

#[test]
fn sources_are_linked_only_at_a_commit_that_is_known() {
    let folder = Folder::new();
    folder.write("trace.json", on("zen4", traced("0b", 10)));
    folder.write("isacov.toml", "source_url = 'https://example.com/{commit}/{file}'");
    let link = |flags: &str, variables: &[(&str, &str)]| {
        let [output, _] = folder.report_with(0, &format!("trace.json --json - {flags}"), variables);
        output.parse::<Value>().unwrap()["kernels"][0]["source_link"].clone()
    };
    let github = [("GITHUB_ACTIONS", "true"), ("GITHUB_REPOSITORY", "o/r"), ("GITHUB_SHA", "c1")];
    assert_eq!(link("--settings isacov.toml", &[]), Value::Null);
    assert_eq!(link("--settings isacov.toml", &github), "https://example.com/c1/src/dot.c");
    assert_eq!(link("", &github), "https://github.com/o/r/blob/c1/src/dot.c#L10");
}

#[test]
fn bad_input_is_named() {
    let folder = Folder::new();
    folder.write("good.xml", junit(false));
    folder.write("broken/a.json", r#"{"results": [{"test": "t", "status": "fine"}]}"#);
    folder.write("notes/a.txt", "nothing of the kind");
    folder.write("odd.json", json!({"mode": "native", "emulator": "sde", "results": results("t")}));
    folder.write("bad.toml", "\nwatch = 3");
    for (words, why) in [
        ("missing.xml", "missing.xml: no such file"),
        ("good.xml --base missing", "missing: no such file"),
        ("good.xml broken", "a.json"),
        ("notes", "notes: there are no result files"),
        ("good.xml odd.json", "odd.json: `mode` is native"),
        ("good.xml --settings bad.toml", "bad.toml: line 2"),
        ("good.xml --html notes", "cannot write notes"),
        ("good.xml --html good.xml/a.html", "cannot write good.xml"),
        ("good.xml --html - --json -", "two outputs have the same file"),
    ] {
        assert_holds(folder.report(2, words), why);
    }
}

#[test]
fn names_stay_text() {
    let folder = Folder::new();
    let name = "<script>\" href=\"#0\" `@team`|\u{1b}[2J\n::error::x";
    for (file, status) in
        [("new/a", "fail"), ("new/b", "pass"), ("old/a", "pass"), ("old/b", "pass")]
    {
        folder.write(
            &format!("{file}.json"),
            json!({"results": [{"test": name, "status": status, "message": name}]}),
        );
    }
    let [output, _] = folder.report_with(1, "new --base old --html r.html --markdown r.md", &[]);
    assert!(!output.contains('\u{1b}') && !output.contains("\n::"), "{output}");
    assert_holds(folder.read("r.md"), "`` <script>\" href=\"#0\" `@team`\\| [2J ::error::x ``");
    let html = folder.read("r.html");
    assert!(html.contains("&#60;script&#62;&#34; href=&#34;#0") && !html.contains("<script"));
}
