//! The worklist's items, and their order.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::json;

use super::check;
use crate::summary::worklist::{Inputs, Worklist};
use crate::testing::{Project, Query, ReportBuilder, report};
use crate::triage::explain::explain_all;
use crate::triage::history::History;
use crate::triage::incidents::incidents;
use crate::triage::never_ran::never_ran;
use crate::triage::rows::rows;

fn worklist(reports: Vec<ReportBuilder>) -> String {
    let project = Project::of(reports);
    let selection = &project.select(&Query::default());
    let coverage = &project.coverage(&Query::default());
    let rows = &rows(selection);
    let history = History::new(BTreeMap::new(), selection, None);
    let worklist = Worklist::new(&Inputs {
        selection,
        issue_states: &Default::default(),
        coverage,
        tables: &project.tables(),
        rows,
        incidents: &incidents(selection, rows, &explain_all(selection, rows), &history),
        flakes: &[],
        never_ran: &never_ran(selection, rows, &coverage.fleet),
    });
    worklist.items.iter().map(|item| format!("{}: {item}", item.kind)).join("\n")
}

#[test]
fn things_with_one_cause_share_an_item() {
    let vacuous = json!({"test": "t", "status": "pass", "requires": ["avx512f"]});
    let cases = [
        ("all is well", vec![report(1).kernels("k_avx2").results("t").trace("k_avx2")], ""),
        (
            "kernels",
            vec![
                report(1)
                    .kernels("a_avx512f b_avx512f c_avx2 d_avx2")
                    .results("t")
                    .trace("d_avx2!"),
            ],
            "never-executed: 2 kernels (AVX-512F): no machine has it\n\
             never-executed: 1 kernel (c_avx2, AVX2): no test reaches it\n\
             partial: 1 kernel (d_avx2, AVX2): entered, but no AVX2 instruction ran",
        ),
        (
            "no evidence",
            vec![report(1).kernels("k_avx2").results("t")],
            "unknown: 1 kernel (unknown): a pass does not tell which code ran",
        ),
        (
            "tests",
            vec![
                report(1).results("a:fail p:fail q:fail r:fail s:fail"),
                report(1).job("b").results("a:fail p q r s"),
            ],
            "divergent: 4 tests (p, q, r and 1 more) where job=a: 1 of 1 fail, 0 of 1 other\n\
             failing: 1 test (a): failing wherever run, on 2 targets",
        ),
        ("an expected failure", vec![report(1).results("t:xfail")], ""),
        (
            "a vacuous pass",
            vec![report(1).result(vacuous)],
            "vacuous: 1 test (t): passed on job=a, but the machine ran without AVX-512F",
        ),
        (
            "a skip",
            vec![report(1).results("t:skip"), report(4).results("t:skip")],
            "never-ran: 1 test (t): skipped everywhere, for 3 days",
        ),
        (
            "a job",
            vec![report(1).with("outcome=build-error")],
            "job: 1 target (job=a): build error",
        ),
    ];
    check(cases, worklist);
}

#[test]
fn the_step_that_reaches_most_kernels_for_its_cost_comes_first() {
    let job = |kernels: &str, ran| vec![report(1).kernels(kernels).results("t").trace(ran)];
    let many = |feature, count| (0..count).map(|index| format!("k{index}_{feature} ")).join("");
    let shadowed = "x264_a_ssse3 x264_a_avx2";
    let cases = [
        (
            "a switch before rare hardware and new tests",
            job(&format!("{shadowed} {} {}", many("xop", 100), many("avx2", 100)), "x264_a_avx2"),
            "never-executed: 1 kernel (x264_a_ssse3, SSSE3): shadowed by AVX2\n\
             never-executed: 100 kernels (XOP): no machine has it\n\
             never-executed: 100 kernels (AVX2): no test reaches it",
        ),
        (
            "an emulator that reaches many more",
            job(&format!("{shadowed} {}", many("avx512f", 10)), "x264_a_avx2"),
            "never-executed: 10 kernels (AVX-512F): no machine has it\n\
             never-executed: 1 kernel (x264_a_ssse3, SSSE3): shadowed by AVX2",
        ),
    ];
    check(cases, worklist);
}

#[test]
fn a_switch_that_the_trace_contradicts_is_a_finding() {
    let job = |commit, parameters: &str, binary: &str, name: &str, feature: &str| {
        let kernel = json!({"name": name, "binary": binary, "uses": [feature]});
        let trace = json!({"binary": binary, "kernels": {name: {feature: 1}}});
        report(commit).with("cpu=zen4").with(parameters).kernel(kernel).trace_with("", trace)
    };
    let one = |parameters, binary, name, feature| vec![job(1, parameters, binary, name, feature)];
    let numpy = |parameters| one(parameters, "_multiarray_umath.so", "add_X86_V4", "avx512bw");
    let blas = |commit, parameters, name| job(commit, parameters, "libopenblas.so", name, "avx2");
    let cases = [
        (
            "a name that numpy ignores",
            numpy("fact.NPY_DISABLE_CPU_FEATURES=AVX512F"),
            "NPY_DISABLE_CPU_FEATURES=AVX512F did nothing for 1 kernel that ran anyway, such as add_X86_V4",
        ),
        ("a switch for other features", numpy("fact.NPY_DISABLE_CPU_FEATURES=AVX512_SPR"), ""),
        (
            "numpy's switch, in another library",
            one("fact.NPY_DISABLE_CPU_FEATURES=X86_V4 disabled=X86_V4", "lib.so", "k", "avx512f"),
            "",
        ),
        (
            "a stated switch",
            one("disabled=X86_V4", "lib.so", "k", "avx512f"),
            "--disabled avx512f did nothing for 1 kernel that ran anyway, such as k",
        ),
        (
            "a misspelt variable",
            numpy("fact.COMPLUS_ENABLEAVX2=0"),
            "COMPLUS_ENABLEAVX2=0 did nothing: AVX512-BW ran, and .NET reads only COMPlus_EnableAVX2",
        ),
        (
            "native code beside .NET",
            numpy("fact.DOTNET_EnableAVX2=0 fact.dotnet=8 disabled=avx2"),
            "",
        ),
        (
            "a mistyped core",
            vec![blas(1, "fact.OPENBLAS_CORETYPE=Haswel", "dot_ZEN")],
            "OPENBLAS_CORETYPE=Haswel did nothing for 1 kernel that ran anyway, such as dot_ZEN",
        ),
        ("the core that ran", vec![blas(1, "fact.OPENBLAS_CORETYPE=zen", "dot_ZEN")], ""),
        (
            "proof from before the switch",
            vec![
                blas(1, "", "dot_ZEN"),
                blas(1, "fact.OPENBLAS_CORETYPE=Haswell", "dot_HASWELL").later_by(1),
            ],
            "",
        ),
    ];
    check(cases, |reports| {
        let lines = worklist(reports);
        lines
            .lines()
            .filter_map(|line| line.strip_prefix("ignored-switch: 1 target (job=a): "))
            .join("\n")
    });
}
