//! numpy's own tests, at three ISA levels.

use std::process::Command;

use regex::Regex;
use serde_json::{Map, json};

use crate::support::system::run;
use crate::support::{Server, on_postgres};

#[test]
#[ignore = "needs PostgreSQL, and a `python3` with numpy, pytest and hypothesis"]
fn the_matrix_has_pytests_own_counts() {
    let folder = tempfile::tempdir().unwrap();
    let mut servers = [Server::on_sqlite(), on_postgres()];
    let mut expected = Vec::new();
    let summary = Regex::new(r"(\d+) (pass|skip|xfail)").unwrap();
    for (isa, disabled) in [
        ("1-all", ""),
        ("2-v3", "X86_V4 AVX512_ICL AVX512_SPR"),
        ("3-v2", "X86_V3 X86_V4 AVX512_ICL AVX512_SPR"),
    ] {
        let mut pytest = Command::new("python3");
        pytest.args([
            "-m",
            "pytest",
            "-q",
            "--junitxml=out.xml",
            "--pyargs",
            "numpy._core.tests.test_umath",
            "numpy._core.tests.test_simd",
        ]);
        let console = run(pytest.env("NPY_DISABLE_CPU_FEATURES", disabled).current_dir(&folder));
        let mut counts = Map::new();
        for found in summary.captures_iter(console.lines().last().unwrap()) {
            counts.insert(found[2].to_owned(), found[1].parse::<u64>().unwrap().into());
        }
        assert!(counts["pass"].as_u64() > Some(1000), "{console}");
        expected.push(counts);
        for server in &servers {
            server
                .post(
                    &format!("reports?commit=c&label.isa={isa}"),
                    std::fs::read(folder.path().join("out.xml")).unwrap(),
                )
                .expect(201);
        }
    }

    for server in &mut servers {
        server.restart();
        let matrix = server.get("matrix?cols=isa&limit=10000");
        for (column, expected) in expected.iter().enumerate() {
            assert_eq!(matrix["columns"][column]["counts"], json!(expected));
            for (status, count) in expected {
                let rows = matrix["items"].as_array().unwrap().iter();
                assert_eq!(
                    json!(rows.filter(|row| row["cells"][column]["status"] == *status).count()),
                    *count
                );
            }
        }
    }
}
