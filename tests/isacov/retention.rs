//! `keep_days`, and deleting a project.

use serde_json::json;

use crate::released::fill;
use crate::support::{Server, assert_holds, pluck, results};

on_both_engines![old_results_go_and_their_evidence_stays, a_deleted_project_leaves_nothing];

fn old_results_go_and_their_evidence_stays(server: &mut Server) {
    let upload = |commit: &str, month: u8, job: &str, report| {
        server.upload(
            &format!(
                "commit={commit}&label.job={job}&cpu=zen4&started_at=2026-0{month}-01T00:00:00Z"
            ),
            report,
        )
    };
    let proof = json!({
        "results": results("t:fail"),
        "kernels": [{"name": "k", "uses": ["avx512f"]}], "histograms": [{"kernels": {"k": {"avx512f": 1}}}],
    });
    upload("old", 1, "daily", proof);
    upload("old", 1, "rare", json!({"results": results("t")}));
    upload("mid", 2, "daily", json!({"results": results("t")}));
    let before = server.get("kernels");
    server.settings("keep_days = 20");
    let expired = || pluck(&server.get("reports?all=true")["items"], "expired");
    assert_eq!(expired(), json!([false, false, true]), "a job's newest run stays");
    assert_eq!(server.get("kernels"), before);

    let last = upload("new", 3, "daily", json!({"results": results("t")}));
    assert_eq!(expired(), json!([false, true, false, true]));
    assert_eq!(server.table(""), ["t: pass pass"]);
    assert_eq!(server.get("reports/1")["counts"], json!({"fail": 1}));
    assert_holds(server.fetch("reports/1/files/0").problem(404), "expired");
    assert_holds(
        &server.get("matrix?commit=old")["warnings"],
        "the results of 1 report have expired",
    );
    assert_holds(server.fetch("compare?base=old").problem(422), "expired");
    assert_holds(server.text("/p/p/reports/1"), "have expired");

    // This rolls the evidence up again, from the expired reports.
    server.withdraw(last);
    server.restart();
    assert_eq!(server.verdict("k", ""), "native");
}

fn a_deleted_project_leaves_nothing(server: &mut Server) {
    fill(server);
    server
        .post(
            "/api/v1/projects/other/reports?commit=c",
            json!({"results": results("kept")}).to_string(),
        )
        .expect(201);
    let (token, replica) = (server.token("upload", Some("p")), Server::on(server.database.clone()));
    replica.table("");

    server.send(server.request("POST", "/p/p/delete").form(&[("name", "q")])).expect(422);
    server.send(server.request("DELETE", "/api/v1/projects/p")).expect(204);
    replica.fetch("matrix").problem(404);
    server
        .send(server.anonymous("POST", "reports?commit=c&outcome=timeout").bearer_auth(token))
        .problem(401);

    server.upload("commit=c", json!({"results": results("new")}));
    assert_eq!(replica.table(""), ["new: pass"]);
    assert_eq!(
        ["kernels", "known-issues", "actions"].map(|path| replica.get(path)["total"].clone()),
        [0, 0, 0]
    );
    assert_eq!(server.get("/api/v1/projects/other/matrix")["items"][0]["test"], "kept");
}
