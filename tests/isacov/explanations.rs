use serde_json::{Value, json};

use crate::support::{Server, assert_holds, pluck, results, upload_lit};

on_both_engines![
    d1_two_causes_are_found_although_the_wrong_array_is_the_majority,
    d2_a_mixed_pool_makes_a_flake_of_kind_machine,
    d3_rivals_come_with_the_run_that_decides,
    d4_tests_with_one_cause_and_first_commit_are_one_incident,
    d5_a_tolerance_quietens_numpys_last_bit_until_it_grows,
    d8_an_emulator_is_a_cause_and_no_excuse,
    a_cause_may_need_several_atoms,
    a_difference_in_commit_is_a_rival,
    where_nothing_separates_the_groups_it_says_so,
    flakes_of_rate_of_change_and_of_chance,
    each_kind_of_tolerance_covers_only_its_own_difference,
    a_long_array_gets_a_plot_and_can_be_read_in_hex,
];

fn job(server: &Server, query: &str, words: &str) {
    server.upload(query, json!({"results": results(words)}));
}

fn causes(server: &Server, test: &str) -> Value {
    server.get(&format!("divergences?q={test}"))["items"][0]["causes"].clone()
}

fn d1_two_causes_are_found_although_the_wrong_array_is_the_majority(server: &mut Server) {
    upload_lit(server, "commit=c", "FAIL", |_, got| got);
    assert_eq!(pluck(&causes(server, "subgroup"), "when"), json!(["suite~clang", "suite~warp"]));
    assert_eq!(pluck(&causes(server, "peeling"), "when"), json!(["suite~clang"]));
    assert_eq!(
        pluck(&server.get("incidents")["items"], "tests"),
        json!([["peeling.test", "subgroup.test"], ["subgroup.test"]])
    );
    assert_holds(server.text("/p/p"), "3 of 3 fail, 0 of 4 others");
    server.settings("[lit_names]\n'suite~clang' = 'Clang'\n'suite~warp' = 'WARP'");
    assert_holds(
        server.get("issue-draft?test=subgroup.test&when=suite~warp")["xfail"].as_str().unwrap(),
        "\n# XFAIL: WARP",
    );
    assert_holds(&server.get("issue-draft?test=subgroup.test")["body"], "XFAIL: Clang || WARP");
}

fn d2_a_mixed_pool_makes_a_flake_of_kind_machine(server: &mut Server) {
    let pool = [
        ("Zen 3", "pass"),
        ("Ice Lake-SP", "fail"),
        ("Broadwell", "pass"),
        ("Zen 3", "pass"),
        ("Zen 4", "fail"),
    ];
    for (commit, (cpu, status)) in pool.iter().cycle().take(30).enumerate() {
        job(
            server,
            &format!("commit=c{commit}&run={commit}&cpu={cpu}"),
            &format!("estimate:{status} steady"),
        );
    }
    job(server, "commit=c29&run=29&cpu=Zen 3", "estimate:pass");
    let flakes = &server.get("flakes")["items"];
    let fields = ["test", "kind", "when", "failures", "attempts"].map(|field| pluck(flakes, field));
    assert_eq!(json!(fields), json!([["estimate"], ["machine"], ["has:avx512f"], [12], [31]]));
    assert_eq!(causes(server, "estimate")[0]["when"], "has:avx512f");
    assert_holds(server.text("/p/p/test?name=estimate"), "fail at c29, on Zen 4 (avx512f)");
}

fn d3_rivals_come_with_the_run_that_decides(server: &mut Server) {
    for (host, cpu, status) in [
        (1, "Alder Lake", "fail"),
        (2, "Skylake", "fail"),
        (3, "Zen 4", "pass"),
        (4, "Zen 5", "pass"),
    ] {
        job(server, &format!("commit=c&label.host={host}&cpu={cpu}"), &format!("t:{status}"));
    }
    let cause = &causes(server, "t")[0];
    assert_eq!(
        (&cause["when"], &cause["rivals"]),
        (&json!("!has:avx512f"), &json!(["vendor=intel"]))
    );
    assert_eq!(
        cause["decided_by"],
        json!([{"when": "!has:avx512f && vendor=amd", "text": "an AMD host without AVX-512F"}])
    );
    assert_eq!(server.table("where=!has:avx512f"), ["t: fail fail"]);
    assert_holds(server.text("/p/p/test?name=t"), "an AMD host without AVX-512F would decide");
}

fn d4_tests_with_one_cause_and_first_commit_are_one_incident(server: &mut Server) {
    let tests =
        |status: &str| (0..18).map(|number| format!("t{number}:{status} ")).collect::<String>();
    for (commit, status) in [("c1", "pass"), ("c2", "fail"), ("c3", "fail")] {
        job(server, &format!("commit={commit}&label.os=linux"), &format!("{} old", tests("pass")));
        job(
            server,
            &format!("commit={commit}&label.os=mac"),
            &format!("{} old:fail", tests(status)),
        );
    }
    let incidents = &server.get("incidents")["items"];
    assert_eq!(
        (pluck(incidents, "when"), pluck(incidents, "first_commit")),
        (json!(["os=mac", "os=mac"]), json!(["c2", "c1"]))
    );
    assert_eq!(incidents[0]["tests"].as_array().unwrap().len(), 18);
    assert_holds(
        server.text("/p/p/draft?incident=t7&when=os=mac"),
        "18 tests fail on 1 of 2 targets",
    );
}

fn d5_a_tolerance_quietens_numpys_last_bit_until_it_grows(server: &mut Server) {
    // float32 results of numpy 2.4.6 on an Ice Lake Xeon, with X86_V4 on and off.
    let lanes = [
        (
            "tan",
            ["0x3dcd7c44", "0x3ddb020f", "0x3de88cb1"],
            ["0x3dcd7c44", "0x3ddb020f", "0x3de88cb2"],
        ),
        (
            "log10",
            ["0xbf800000", "0xbf78f6e4", "0xbf725901"],
            ["0xbf800000", "0xbf78f6e3", "0xbf725900"],
        ),
        (
            "cbrt",
            ["0x3eeda63b", "0x3ef2b72c", "0x3ef7941f"],
            ["0x3eeda63c", "0x3ef2b72c", "0x3ef7941f"],
        ),
    ];
    let upload =
        |query: &str, pick: &dyn Fn([&'static str; 3], [&'static str; 3]) -> [&'static str; 3]| {
            let results = lanes.map(|(test, on, off)| json!({"test": test, "status": "pass", "type": "f32", "observed": pick(on, off)}));
            server.upload(&format!("cpu=Ice Lake-SP&{query}"), json!({"results": results}));
        };
    upload("commit=c&label.job=1", &|on, _| on);
    upload("commit=c&label.job=2", &|on, _| on);
    upload("commit=c&label.job=3&disabled=X86_V4", &|_, off| off);
    upload("commit=c&label.job=4&disabled=X86_V3", &|_, off| off);
    assert_eq!(pluck(&server.get("divergences")["items"], "max_ulp"), json!([1, 1, 1]));
    assert_eq!(pluck(&causes(server, "tan"), "when"), json!(["has:avx512f"]));

    server.settings("[[tolerance]]\ntests = '*'\nulp = 1");
    assert_eq!(
        (&server.get("divergences")["total"], &server.get("incidents")["total"]),
        (&json!(0), &json!(0))
    );
    upload("commit=d&label.job=3&disabled=X86_V4", &|_, off| [off[0], off[1], off[0]]);
    assert_eq!(server.get("divergences")["total"], 3);
}

fn d8_an_emulator_is_a_cause_and_no_excuse(server: &mut Server) {
    job(server, "commit=c&label.job=hardware&cpu=Sapphire Rapids", "t:pass");
    job(server, "commit=c&label.job=sde&cpu=Sapphire Rapids&emulator=sde -spr", "t:fail");
    assert_eq!(pluck(&server.get("incidents")["items"], "when"), json!(["mode=emulated"]));
}

fn a_cause_may_need_several_atoms(server: &mut Server) {
    for os in ["linux", "windows"] {
        for cpu in ["Zen 3", "Zen 4", "Haswell", "Skylake-SP"] {
            let status = if os == "windows" && ["Zen 4", "Skylake-SP"].contains(&cpu) {
                "fail"
            } else {
                "pass"
            };
            job(server, &format!("commit=c&label.os={os}&cpu={cpu}"), &format!("t:{status}"));
        }
    }
    assert_eq!(pluck(&causes(server, "t"), "when"), json!(["os=windows && has:avx512f"]));
}

fn a_difference_in_commit_is_a_rival(server: &mut Server) {
    job(server, "commit=old&label.os=linux", "t:pass");
    job(server, "commit=new&label.os=mac", "t:fail");
    let cause = &causes(server, "t")[0];
    assert_eq!(
        (&cause["rivals"], &cause["decided_by"][0]["when"]),
        (&json!(["commit=new"]), &json!("os=mac && commit=old"))
    );
}

fn where_nothing_separates_the_groups_it_says_so(server: &mut Server) {
    job(server, "commit=c&label.os=linux", "t:fail t:pass");
    assert_eq!(causes(server, "t"), json!([]));
    assert_holds(server.text("/p/p/test?name=t"), "nothing separates them");
}

fn flakes_of_rate_of_change_and_of_chance(server: &mut Server) {
    for run in 0..34 {
        let status = |fails: bool| if fails { "fail" } else { "pass" };
        let cpu = ["Zen 3", "Zen 4"][run % 2];
        let words = format!(
            "rate:{} flip:{} chance:{} forgotten:{}",
            status(if run % 2 == 1 { run != 11 } else { run == 20 }),
            status(run >= 20),
            status(run % 7 == 0),
            status(run < 4),
        );
        job(server, &format!("commit=c{run}&cpu={cpu}&fact.driver={}", 31 + run / 20), &words);
    }
    let flakes = &server.get("flakes")["items"];
    assert_eq!(
        (pluck(flakes, "test"), pluck(flakes, "kind")),
        (json!(["rate", "flip", "chance"]), json!(["machine", "change", "random"]))
    );
    assert_eq!(flakes[0]["when"], "has:avx512f");
    assert_eq!((&flakes[1]["from"], &flakes[1]["to"]), (&json!("c19"), &json!("c20")));
    assert_holds(&flakes[1]["changed"], "driver from 31 to 32");
    assert_eq!(server.get("flakes?commit=c3")["total"], 2);
}

fn each_kind_of_tolerance_covers_only_its_own_difference(server: &mut Server) {
    let cases = [
        ("abs", "0.001", "0.002"),
        ("nan", "nan", "-nan"),
        ("rel", "1000", "1001"),
        ("subnormal", "1e-40", "0"),
        ("zero", "0", "-0"),
    ];
    for side in [0, 1] {
        let results = cases.map(|(test, left, right)| {
            let lane = [left, right][side];
            json!({"test": test, "status": "pass", "type": "f32", "observed": [lane]})
        });
        server.upload(&format!("commit=c&label.job={side}"), json!({"results": results}));
    }
    for (rule, quiet) in [
        ("abs = 0.0015", &["abs", "subnormal"][..]),
        ("rel = 0.001", &["rel"]),
        ("nan = 'any'", &["nan"]),
        ("zero = 'any'", &["zero"]),
        ("subnormal = 'flush'", &["subnormal"]),
        ("ulp = 4", &[]),
        ("zero = 'any'\nwhen = 'job=1'", &["zero"]),
        ("zero = 'any'\nwhen = 'job=2'", &[]),
        ("zero = 'any'\ntests = 'nan'", &[]),
    ] {
        server.settings(&format!("[[tolerance]]\n{rule}"));
        let loud: Value =
            cases.iter().map(|case| case.0).filter(|test| !quiet.contains(test)).collect();
        assert_eq!(pluck(&server.get("divergences")["items"], "test"), loud, "{rule}");
    }
}

fn a_long_array_gets_a_plot_and_can_be_read_in_hex(server: &mut Server) {
    let observed: Vec<_> =
        (0..1000).map(|lane| if lane == 900 { 1.000_000_2 } else { 1.0 }).collect();
    let result = json!({"test": "t", "status": "fail", "type": "f32", "observed": observed, "expected": vec![1; 1000]});
    server.upload("commit=c", json!({"results": [result]}));
    let page = server.text("/p/p/test?name=t&radix=hex");
    for part in ["d=\"M115 -4h1v108h-1z\"", "<mark>0x3f800002</mark>", ">2 ULP<", ">900</th>"] {
        assert_holds(&page, part);
    }
}
