//! Real tools' files, against the counts that come with them.

use std::collections::HashMap;
use std::fs;

use serde_json::{Value, json};

use crate::support::{Server, assert_holds, corpus, on_postgres, pluck};

/// The rows of an `expected.tsv`, by column.
fn expected(path: &str) -> Vec<HashMap<String, String>> {
    let mut table = csv::ReaderBuilder::new()
        .delimiter(b'\t')
        .quoting(false)
        .flexible(true)
        .from_path(corpus(path))
        .unwrap();
    table.deserialize().map(Result::unwrap).collect()
}

/// A receipt's counts in the columns of `expected.tsv`: pass, fail, skip, xfail, xpass, other.
fn columns(counts: &Value) -> [u64; 6] {
    let sum =
        |statuses: &[&str]| statuses.iter().filter_map(|status| counts[status].as_u64()).sum();
    [
        &["pass"][..],
        &["fail"],
        &["skip", "unsupported"],
        &["xfail"],
        &["xpass"],
        &["error", "crash", "timeout"],
    ]
    .map(sum)
}

/// Files whose row counts what is written, where users need what happened.
const CORRECTED: [(&str, [u64; 6]); 1] = [
    // Three of its four "passes" are failed attempts. This is what pytest's console says.
    ("pytest/rerun.xml", [1, 1, 0, 0, 0, 0]),
];

#[test]
#[ignore = "needs the corpus"]
fn result_files_give_their_counts() {
    let server = Server::on_sqlite();
    let mut checked = 0;
    for row in expected("expected.tsv") {
        let (file, content) = (row["file"].as_str(), fs::read(corpus(&row["file"])).unwrap());
        let text = String::from_utf8_lossy(&content);
        if !text.contains("<testsuite") && !text.contains("__version__") {
            continue;
        }
        let windows = format!("\u{feff}{}", text.replace("\r\n", "\n").replace('\n', "\r\n"));
        for (variant, body) in [content.clone(), windows.into_bytes()].into_iter().enumerate() {
            let answer = server.post(&format!("reports?commit={file}{variant}"), body);
            if row["total"] == "-" {
                assert_holds(answer.problem(422), "cut short");
                continue;
            }
            let stated = ["pass", "fail", "skip", "xfail", "xpass", "error_other"]
                .map(|column| row[column].parse().unwrap());
            let right = CORRECTED
                .iter()
                .find(|(name, _)| *name == file)
                .map_or(stated, |(_, counts)| *counts);
            assert_eq!(columns(&answer.expect(201)["counts"]), right, "{file}");
        }
        checked += 1;
    }
    assert!(checked > 70, "{checked}");
}

#[test]
#[ignore = "needs the corpus"]
fn mixes_give_their_counts() {
    let server = Server::on_sqlite();
    for row in expected("sde/expected.tsv") {
        let answer =
            server.post("reports?commit=c", fs::read(corpus("sde").join(&row["file"])).unwrap());
        let Ok(total) = row["total_instructions"].parse::<u64>() else {
            assert_holds(answer.problem(422), "the mix is cut short");
            continue;
        };
        let report = server.get(&format!("reports/{}", answer.expect(201)["id"]));
        let histogram = &report["histograms"][0];
        assert_eq!((&report["mode"], &histogram["total"]), (&json!("emulated"), &json!(total)));
        let mnemonics = histogram["mnemonics"].as_object().unwrap().values();
        assert_eq!(mnemonics.filter_map(Value::as_u64).sum::<u64>(), total);
        // Lists of single threads may name functions that the merged list drops.
        assert!(
            histogram["kernels"].as_object().unwrap().len()
                >= row["distinct_function_names"].parse().unwrap()
        );

        for fact in ["count1", "count2", "count3", "function_fact1", "function_fact2"]
            .map(|column| &row[column])
        {
            let (function, (group, count)) = fact
                .split_once('*')
                .map(|(it, rest)| (it.trim(), rest.split_once('=').unwrap()))
                .unwrap();
            let feature = group.rsplit('-').next().unwrap().trim_end_matches("_512").to_lowercase();
            let found = match (function, group) {
                ("", _) => &histogram["features"][feature],
                (_, "total") => &histogram["functions"][function]["total"],
                _ => &histogram["kernels"][function][feature],
            };
            assert_eq!(found.to_string(), count, "{}: {fact}", row["file"]);
        }
    }
}

/// Uploads a folder of `machine__suite` files, and the build error that has no file.
pub fn upload_reconvergence(server: &Server, folder: &str) {
    for path in fs::read_dir(corpus(folder)).unwrap().map(|entry| entry.unwrap().path()) {
        let (machine, suite) =
            path.file_stem().unwrap().to_str().unwrap().split_once("__").unwrap();
        server
            .post(
                &format!("reports?commit=c&label.machine={machine}&label.suite={suite}"),
                fs::read(&path).unwrap(),
            )
            .expect(201);
    }
    server
        .post(
            "reports?commit=c&label.machine=qc&label.suite=clang-warp-d3d12&outcome=build-error",
            "",
        )
        .expect(201);
}

#[test]
#[ignore = "needs the corpus and PostgreSQL"]
fn d1_the_reconvergence_table_on_both_engines_and_after_a_restart() {
    for mut server in [Server::on_sqlite(), on_postgres()] {
        upload_reconvergence(&server, "reconvergence");
        server.restart();
        let (wrong, sevens, threes) = (
            "\"fail [8, 9, 8, 9, 14, 7, 7, 7]\"",
            "\"fail [7, 7, 7, 7, 7, 7, 7, 7]\"",
            "\"fail [3, 3, 3, 3, 7, 7, 7, 7]\"",
        );
        let folder = "Feature/MaximalReconvergence";
        assert_eq!(
            server.text("matrix?format=csv").lines().skip(1).collect::<Vec<_>>(),
            [
                format!(
                    "{folder}/loop_peeling.test,{sevens},unsupported,{threes},pass,unsupported,pass,{sevens},pass,build-error,pass"
                ),
                format!(
                    "{folder}/subgroup_uniform_control_flow.test,{wrong},unsupported,{wrong},pass,unsupported,{wrong},{wrong},pass,build-error,{wrong}"
                ),
            ]
        );
        let groups = &server.get("divergences")["items"][1]["groups"];
        assert_eq!(
            (pluck(groups, "status"), pluck(groups, "attempts")),
            (json!(["fail", "pass"]), json!([5, 2]))
        );
    }
}

#[test]
#[ignore = "needs the corpus"]
fn offload_buffers_come_from_their_raw_bits() {
    let server = Server::on_sqlite();
    server
        .post("reports?commit=c", fs::read(corpus("offload/shapes-lit23.json")).unwrap())
        .expect(201);
    for (test, observed) in [
        ("float-ulp", json!(["1.0000005", "2.5", "0.1"])),
        ("float-special", json!(["nan", "0", "0"])),
        ("half", json!(["1", "5"])),
        ("negative", json!(["-1", "2", "3", "4"])),
        ("buffer-array", json!(["1", "2", "0", "0"])),
        ("two-results", json!(["1", "0", "0.5", "0"])),
        ("wrapped", json!(vec!["32"; 64])),
        ("xfail", json!(["3", "3", "3", "3"])),
        ("huge", json!(null)),
        ("compile-error", json!(null)),
    ] {
        assert_eq!(
            server.get(&format!("matrix?q=/{test}.test"))["items"][0]["cells"][0]["observed"],
            observed,
            "{test}"
        );
    }
}
