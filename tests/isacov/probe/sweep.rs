//! `isacov sweep` and `isacov bisect`.

use std::fs;

use itertools::Itertools;
use serde_json::{Value, json};

use super::Lab;
use crate::support::assert_holds;

const BUILD: &str = "cc $FLAGS $C/levels.c -o levels";

fn built() -> Lab {
    let lab = Lab::new();
    lab.run(BUILD);
    lab
}

fn levels_in(lab: &Lab, folder: &str) -> String {
    lab.run(&format!("ls {folder}")).replace(".json", "").split_whitespace().sorted().join(" ")
}

/// Runs a line that must end with `code`, and gives its messages with single spaces.
#[track_caller]
fn table(lab: &Lab, code: i32, line: &str) -> String {
    lab.messages(code, line).split_whitespace().join(" ")
}

#[test]
fn a_sweep_runs_one_level_for_each_kernel_and_explains_a_failure() {
    let lab = built();
    let text = table(&lab, 1, "isacov sweep -o out --label os=linux -- ./levels avx2");
    assert_eq!(levels_in(&lab, "out"), "host sandybridge x86-64-v1 x86-64-v2");
    for (level, kernel, status) in [
        ("host", "twice_avx2", "fail"),
        ("sandybridge", "twice_avx", "pass"),
        ("x86-64-v2", "twice_sse4_1", "pass"),
        ("x86-64-v1", "twice_sse2", "pass"),
    ] {
        let report = lab.report(&format!("out/{level}.json"));
        assert_eq!(report.0["labels"], json!({"as": level, "os": "linux"}));
        assert_eq!(report.entered(), [kernel]);
        assert_eq!(report.0["results"][0]["status"], status);
    }
    for part in
        ["host exit 1 1 fail 1 1 0", "twice has:avx2 fails as host", "4 ran (1 at level host)"]
    {
        assert_holds(&text, part);
    }
}

#[test]
fn a_sweep_ends_with_the_report_on_its_files() {
    let lab = built();
    let printed = lab.messages(
        1,
        "isacov sweep -o out --label os=linux --json a.json --html a.html -- ./levels avx2",
    );
    let reported = lab.run("isacov report out --json b.json");
    let (_, findings) = reported.split_once("\n\n").unwrap();
    assert_holds(printed, findings);
    let [swept, read] = ["a.json", "b.json"].map(|file| lab.report(file).0);
    for list in ["worklist", "divergences"] {
        assert_eq!(swept[list], read[list]);
    }
    assert_eq!(swept["divergences"][0]["suspects"], json!(["twice_avx2"]));
    assert_holds(fs::read_to_string(lab.path("a.html")).unwrap(), "<h2>Suspects</h2>");
}

#[test]
fn a_sweep_keeps_to_the_baseline_and_passes_on_the_flags_of_a_trace() {
    let lab = built();
    let text =
        table(&lab, 0, "isacov sweep -o a --baseline x86-64-v2 --expect twice_avx -- ./levels");
    assert!(!levels_in(&lab, "a").contains("x86-64-v1"));
    assert_holds(text, "Levels below x86-64-v2 were skipped");

    lab.run("isacov sweep -o b --as sandybridge --binary levels --exclude '*sse4*' -- ./levels");
    assert_eq!(levels_in(&lab, "b"), "sandybridge x86-64-v2");

    let text = table(&lab, 1, "isacov sweep --levels host --expect twice_avx -- ./levels");
    assert_holds(text, "expected twice_avx, but");
}

#[test]
fn a_kernel_without_a_sibling_is_hidden_once_so_that_a_missing_guard_shows() {
    let lab = built();
    lab.run(r#"sed 's/__builtin_cpu_supports("avx2")/count/' $C/levels.c >leaky.c; cc leaky.c -O2 -o leaky"#);
    let sweep = |flags| format!("isacov sweep --only twice_avx2 {flags} -- ./leaky");
    assert_holds(table(&lab, 1, &sweep("")), "twice_avx2 AVX");
    assert_holds(table(&lab, 0, &sweep("--allow-leaks")), "2 leaks:");
}

#[test]
fn a_level_that_writes_no_results_does_not_get_an_earlier_ones() {
    let lab = built();
    let tests = "./levels sse2 >new && mv new r.tap";
    let sweep = "isacov sweep -o out --levels host,x86-64-v1,x86-64-v2-no-ssse3,x86-64-v2";
    let text = table(&lab, 1, &format!("{sweep} --results '*.tap' -- sh -c '{tests}'"));
    assert_holds(text, "this run wrote no *.tap");
    let status = |level| lab.report(&format!("out/{level}.json")).0["results"][0]["status"].clone();
    assert_eq!(
        ["host", "x86-64-v1", "x86-64-v2-no-ssse3", "x86-64-v2"].map(status),
        [json!("pass"), Value::Null, Value::Null, json!("pass")]
    );
}

#[test]
fn an_interrupted_sweep_keeps_the_finished_levels() {
    let lab = built();
    let tests = "./levels sse4.1 || { kill -INT $SWEEP; exec sleep 600; }";
    let sweep = format!(
        "export SWEEP=$$; exec env --default-signal isacov sweep -o out -- sh -c '{tests}'"
    );
    assert_holds(table(&lab, 130, &sweep), "sandybridge passed");
    assert_eq!(levels_in(&lab, "out"), "host sandybridge");
}

#[test]
fn bad_flags_cost_no_run() {
    let lab = Lab::new();
    for (flags, why) in [
        ("--levels host,v9", "The levels are x86-64-v1, x86-64-v2"),
        ("--levels host,host-no-sse2", "cannot be masked"),
        ("--levels host,bdver1,novalake", "this machine lacks"),
        ("--label as=x", "sets the label `as` itself"),
        ("--upload", "name the server"),
        ("--results '[x'", "not a valid glob"),
        ("--binary missing", "missing"),
        ("--html /dev/null/out/a.html", "cannot write"),
        ("-o /dev/null/out", "cannot write in"),
    ] {
        assert_holds(lab.messages(2, &format!("isacov sweep {flags} -- touch ran")), why);
        assert!(!lab.path("ran").exists(), "{flags}");
    }
}

#[test]
fn each_uploaded_level_is_a_target_and_a_feature_explains_their_difference() {
    let (lab, server) = Lab::with_server();
    lab.run(BUILD);
    for job in ["a", "b"] {
        lab.messages(
            1,
            &format!("isacov sweep --upload --commit c --label job={job} -- ./levels avx2"),
        );
    }
    assert_eq!(server.get("fleet")["total"], 8);
    assert_eq!(server.get("kernels?verdict=native&q=twice_*")["total"], 4);
    assert_eq!(server.get("incidents")["items"][0]["when"], "has:avx2");
}

fn bisect(lab: &Lab, code: i32, command: &str) -> Value {
    lab.messages(code, &format!("isacov bisect -o answer.json -- {command}"));
    lab.report("answer.json").0
}

#[test]
fn a_bisection_names_the_feature_and_the_kernel() {
    let lab = built();
    for (wrong, when, suspect) in [
        ("avx2", "has:avx2", "twice_avx2"),
        ("sse2", "!has:sse4.1", "twice_sse2"),
        // No level of the psABI picks this one.
        ("avx", "has:avx && !has:avx2", "twice_avx"),
    ] {
        let answer = bisect(&lab, 0, &format!("./levels {wrong}"));
        assert_eq!((&answer["when"], &answer["suspects"]), (&json!(when), &json!([suspect])));
        assert!(answer["runs"].as_u64() < Some(24), "{answer}");
    }
}

#[test]
fn a_bisection_blames_no_feature_for_a_constant_or_a_random_failure() {
    let lab = built();
    for command in ["./levels", "false", "sh -c './levels; [ -e once ] || ! touch once'"] {
        assert_eq!(bisect(&lab, 1, command)["when"], Value::Null, "{command}");
    }
}

#[test]
#[ignore = "needs a `python3` with numpy 2.4 and pytest"]
fn one_sweep_finds_where_numpys_values_differ() {
    let lab = Lab::new();
    fs::write(lab.path("test_unary.py"), crate::real_tools::ESTIMATES).unwrap();
    let text = table(
        &lab,
        0,
        "isacov sweep -o out --binary '_multiarray_umath*' --results out.xml \
         -- python3 -m pytest -q --junitxml=out.xml",
    );
    let levels = levels_in(&lab, "out");
    assert!(levels.contains("x86-64-v2") && !levels.contains("x86-64-v1"), "{levels}");

    let reports = levels.split(' ').map(|level| lab.report(&format!("out/{level}.json")));
    let reports = reports.collect_vec();
    for (index, name) in ["tan", "log10", "cbrt"].into_iter().enumerate() {
        let mut values = reports.iter().map(|report| &report.0["results"][index]["observed"]);
        assert!(values.clone().all(|value| !value.is_null()));
        assert_eq!(
            text.contains(&format!("test_unary[{name}] has:")),
            !values.all_equal(),
            "{text}"
        );
    }
    if reports[0].has("avx512vl") {
        assert_holds(text, "test_unary[tan] has:avx512f values differ");
    }
}

#[test]
#[ignore = "needs g++ and Highway"]
fn stripped_highway_gets_a_level_with_the_aes_that_its_dispatcher_checks() {
    let lab = Lab::new();
    lab.run(
        "c++ $FLAGS $C/vqsort.cc -lhwy_contrib -lhwy -o sort
         isacov sweep -o out --binary 'libhwy_contrib*' -- ./sort",
    );
    let levels = levels_in(&lab, "out");
    let mut reports = levels.split(' ').map(|level| lab.report(&format!("out/{level}.json")));
    let ran_avx2_alone = |report: super::Report| {
        let uses = report
            .entered()
            .iter()
            .map(|name| &report.kernel(name.trim_end_matches('?'))["uses"])
            .join(" ");
        uses.contains("avx2") && !uses.contains("avx512")
    };
    assert!(reports.any(ran_avx2_alone), "{levels}");
}
