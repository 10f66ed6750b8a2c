//! The targets of one sweep: one machine, at several levels.

use serde_json::{Value, json};

use crate::support::{Server, assert_holds, pluck, results};

/// Uploads one level, at which `sum_RAN` ran.
fn level(server: &Server, name: &str, disabled: &str, ran: &str, status: &str, leaks: &Value) {
    let kernel =
        |feature| json!({"name": format!("sum_{feature}"), "binary": "lib.so", "uses": [feature]});
    let mask = if disabled.is_empty() { "" } else { "fact.cpuid_mask=faulting" };
    let report = json!({
        "results": results(&format!("t:{status}")),
        "kernels": (["sse4.1", "avx2", "avx512f"].map(kernel)),
        "histograms": [{"tool": "trace", "kernels": {format!("sum_{ran}"): {ran: 1}}, "complete": ["kernels"]}],
        "leaks": leaks,
    });
    server.upload(&format!("commit=c&cpu=zen4&label.as={name}&disabled={disabled}&{mask}"), report);
}

#[test]
fn a_sweep_is_one_machine_whose_masks_explain_a_divergence() {
    let server = Server::on_sqlite();
    level(&server, "host", "", "avx512f", "fail", &json!([]));
    level(&server, "x86-64-v3", "avx512f", "avx2", "pass", &json!([]));
    level(&server, "x86-64-v2", "avx", "sse4.1", "pass", &json!([]));
    assert_eq!(
        pluck(&server.get("kernels")["items"], "verdict"),
        json!(["native", "native", "native"])
    );

    let divergence = &server.get("divergences")["items"][0];
    assert_eq!(divergence["causes"][0]["when"], "has:avx512f");
    assert_eq!(divergence["suspects"], json!(["sum_avx512f"]));
    assert_holds(server.text("/p/p/test?name=t"), "sum_avx512f");
    assert_holds(&server.get("issue-draft?test=t")["body"], "- `sum_avx512f`");

    let fleet = server.get("fleet");
    assert_eq!(pluck(&fleet["items"], "redundant"), json!([false, false, false]));
    assert!(!server.text("/p/p").contains("of 3 machines"));
    server.upload("commit=c&cpu=nehalem&label.job=old", json!({"results": results("t")}));
    assert_holds(
        &server.get("fleet")["gaps"],
        "AVX2 is tested on only one machine, that of as=host",
    );
    assert_holds(server.text("/p/p"), "on 1 of 2 machines");
}

#[test]
fn a_kernel_that_runs_under_its_mask_is_a_leak_and_no_ignored_switch() {
    let server = Server::on_sqlite();
    let leak = json!({"binary": "lib.so", "function": "sum_avx2", "address": "10", "feature": "avx2", "mnemonic": "vpaddd"});
    level(&server, "x86-64-v2", "avx", "avx2", "pass", &json!([leak]));
    let kinds = pluck(&server.get("worklist")["items"], "kind");
    assert_eq!((kinds[0].as_str(), kinds[1].as_str()), (Some("leak"), Some("never-executed")));
}
