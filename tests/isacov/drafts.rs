use reqwest::Url;
use serde_json::{Value, json};

use crate::support::{Server, assert_holds, results};

on_both_engines![
    a_draft_holds_the_table_and_a_prefilled_link,
    a_long_draft_still_fits_in_a_link,
    a_kernel_gets_a_draft_too
];

fn prefilled(draft: &Value, field: &str) -> String {
    let url = Url::parse(draft["url"].as_str().unwrap()).unwrap();
    url.query_pairs().find(|(name, _)| name == field).unwrap().1.into_owned()
}

fn a_draft_holds_the_table_and_a_prefilled_link(server: &mut Server) {
    let failure = json!({"test": "Wave.Sum", "status": "fail", "observed": [8, 9], "expected": [8, 7], "message": "```\n@all /close"});
    server.upload(
        "commit=c&label.cc=clang&url=https://github.com/org/repo/actions/runs/1",
        json!({"results": [failure]}),
    );
    server.upload("commit=c&label.cc=dxc", json!({"results": results("Wave.Sum")}));
    let draft = server.get("issue-draft?test=Wave.Sum");
    let body = draft["body"].as_str().unwrap();
    assert_holds(
        body,
        "| `cc` | `Sum` |\n| --- | --- |\n| `clang` | fail A `[8, 9]` |\n| `dxc` | pass |",
    );
    assert_holds(body, "    expected  [8, 7]");
    assert_holds(body, "\n\n    ```\n    @all /close");
    assert_holds(&draft["url"], "https://github.com/org/repo/issues/new?");
    assert_eq!(
        (json!(prefilled(&draft, "title")), prefilled(&draft, "body")),
        (draft["title"].clone(), body.to_owned())
    );
    assert_holds(server.fetch("issue-draft?test=Wave.Max").problem(404), "no test `Wave.Max`");
}

fn a_long_draft_still_fits_in_a_link(server: &mut Server) {
    server.settings("[[tracker]]\nname = 'jira'\nkind = 'link'\nurl = 'https://jira.example/new?s={title}&d={body}'");
    let failure = json!({"test": "t", "status": "fail", "message": format!("{}\n", "€".repeat(50)).repeat(40)});
    server.upload("commit=c&label.os=linux", json!({"results": [failure]}));
    let draft = server.get("issue-draft?test=t");
    assert_eq!(draft["tracker"], "jira");
    assert!(draft["url"].as_str().unwrap().len() <= 6000);
    assert_holds(prefilled(&draft, "d"), "| `linux` | fail |");
    assert_holds(prefilled(&draft, "d"), "left out");
    assert_holds(&draft["body"], "€€€");
}

fn a_kernel_gets_a_draft_too(server: &mut Server) {
    server.upload(
        "commit=c&cpu=Zen 3",
        json!({"results": results("t"), "kernels": [{"name": "tile", "requires": ["amx-int8"]}]}),
    );
    let draft = server.get("issue-draft?kernel=tile");
    assert_eq!((&draft["title"], &draft["url"]), (&json!("tile: no machine has it"), &json!(null)));
    assert_holds(&draft["body"], "sde -spr");
}
