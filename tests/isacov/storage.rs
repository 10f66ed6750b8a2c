use std::thread;

use serde_json::{Value, json};

use crate::support::server::isacov;
use crate::support::system::{free_port, run};
use crate::support::{Server, assert_holds, results};

on_both_engines![
    everything_survives_a_kill,
    concurrent_uploads_through_two_servers_add_up_exactly,
    settings_are_checked_and_kept
];

fn everything_survives_a_kill(server: &mut Server) {
    let report = json!({
        "results": [{"test": "t", "status": "fail", "observed": [1, "-0"], "type": "f16", "message": "why"}],
        "kernels": [{"name": "k", "uses": ["avx2"]}], "histograms": [{"kernels": {"k": {"avx2": 1}}}],
    });
    server.upload("commit=c&label.os=a", report.clone());
    server.upload("commit=c&label.os=b", json!({"results": results("t")}));
    let answers = |server: &Server| {
        ["matrix", "kernels", "features", "divergences", "reports", "reports/1"]
            .map(|path| server.get(path))
    };
    let before = answers(server);
    server.restart();
    assert_eq!(answers(server), before);
    assert_holds(server.text("/p/p/test?name=t"), "<pre>why</pre>");
    server.post("reports?commit=c&label.os=a", report.to_string()).expect(200);
}

fn concurrent_uploads_through_two_servers_add_up_exactly(server: &mut Server) {
    let replica = Server::on(server.database.clone());
    let servers = [&*server, &replica];
    let statuses: Vec<u16> = thread::scope(|scope| {
        // Each upload is sent twice at once, and shares half of its new names with its neighbour.
        let upload = |turn: usize| {
            let tests: Vec<_> = (0..20).map(|test| format!("t{}", turn / 2 * 10 + test)).collect();
            let body = json!({"results": results(&tests.join(" "))}).to_string();
            scope.spawn(move || servers[turn % 2].post("reports?commit=c", body).status)
        };
        (0..24)
            .map(upload)
            .collect::<Vec<_>>()
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    });
    assert!(
        statuses.chunks(2).all(|pair| pair.contains(&200) && pair.contains(&201)),
        "{statuses:?}"
    );
    for server in servers {
        let matrix = server.get("matrix?limit=1000");
        assert_eq!(
            (&matrix["total"], &matrix["columns"][0]["counts"]),
            (&json!(130), &json!({"pass": 240}))
        );
        let twice = |row: &&Value| row["cells"][0]["counts"]["pass"] == 2;
        assert_eq!(matrix["items"].as_array().unwrap().iter().filter(twice).count(), 110);
    }
    replica.upload("commit=d", json!({"results": results("new")}));
    assert_eq!(server.table(""), ["new: pass"]);
}

fn settings_are_checked_and_kept(server: &mut Server) {
    server.settings("# ours\nwatch = ['apxf']\n");
    let refused = server.send(server.request("PUT", "settings").body("public = true\nwach = []"));
    assert_holds(refused.problem(422), "line 2: unknown field `wach`");
    assert_eq!(server.text("settings"), "# ours\nwatch = ['apxf']\n");

    for (toml, message) in [
        ("[[tolerance]]\nabs = -1", "line 2: a tolerance must be zero or more"),
        ("\n[[tracker]]\nname = 'x'\nkind = 'github'", "line 2: a `github` tracker needs a `repo`"),
        ("[[tolerance]]\nulp = 1\nwhen = 'os'", "line 3: expected `=` or `~`"),
        ("[lit_names]\n\n'clang' = 'Clang'", "line 3: expected `=` or `~`"),
    ] {
        let page = server.send(server.request("POST", "/p/p/settings").form(&[("text", toml)]));
        page.expect(422);
        assert_holds(&page.text, message);
        assert_holds(&page.text, toml.trim().lines().next().unwrap());
    }

    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "\u{feff}public = true\r\n").unwrap();
    run(server.command("settings push").arg(file.path()));
    assert_eq!(run(&mut server.command("settings show")), "public = true\r\n");
}

#[test]
fn a_database_that_cannot_be_opened_is_named_without_its_password() {
    let nobody = format!("postgres://user:secret@127.0.0.1:{}/db", free_port());
    for (database, message) in [
        ("no/such/folder.db", "cannot open no/such/folder.db"),
        (&nobody, "cannot open PostgreSQL"),
    ] {
        let output = isacov()
            .args(["serve", "--listen", "127.0.0.1:0", "--database", database])
            .output()
            .unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(2));
        assert_holds(&stderr, message);
        assert!(!stderr.contains("secret"));
    }
}
