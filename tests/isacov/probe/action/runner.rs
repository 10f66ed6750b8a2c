//! Runs the steps of `action.yml` as GitHub's runner would. GitHub's own actions are stood in for.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::probe::Lab;
use crate::support::system::run;

pub const CHECKOUT: &str = env!("CARGO_MANIFEST_DIR");

/// What a job left.
#[derive(Default)]
pub struct Job {
    pub has_failed: bool,
    pub log: String,
    pub summary: String,
}

pub fn read_yaml(path: &str) -> Value {
    let convert = "import json, sys, ruamel.yaml as y; print(json.dumps(y.YAML(typ='safe').load(open(sys.argv[1]))))";
    let path = Path::new(CHECKOUT).join(path);
    serde_json::from_str(&run(Command::new("python3").args(["-c", convert]).arg(path))).unwrap()
}

/// The values that expressions can name, by their whole paths.
struct Contexts(HashMap<String, String>);

impl Contexts {
    fn value(&self, path: &str) -> &str {
        let of_skipped_step = path.starts_with("steps.").then_some("");
        self.0.get(path).map(String::as_str).or(of_skipped_step).expect(path)
    }

    fn expand(&self, text: &Value) -> String {
        let mut pieces = text.as_str().unwrap_or_default().split("${{ ");
        let start = pieces.next().unwrap().to_owned();
        let pieces = pieces.map(|piece| piece.split_once(" }}").unwrap());
        pieces.fold(start, |text, (path, rest)| text + self.value(path) + rest)
    }

    /// A condition without a status function also asks that no step has failed.
    fn allows(&self, condition: &Value, has_failed: bool) -> bool {
        let Some(condition) = condition.as_str() else { return !has_failed };
        let holds = |term: &str| match term.split(' ').collect::<Vec<_>>()[..] {
            ["!cancelled()"] => true,
            [path] => !self.value(path).is_empty(),
            [path, "==", text] => self.value(path) == text.trim_matches('\''),
            [path, "!=", text] => self.value(path) != text.trim_matches('\''),
            _ => panic!("cannot evaluate {term}"),
        };
        let mut terms = condition.trim_start_matches("${{ ").trim_end_matches(" }}").split(" && ");
        (!has_failed || condition.contains("cancelled()")) && terms.all(holds)
    }
}

/// Runs a job in `repo/` of the lab. Its artifacts end up in `artifacts/`, and caches in `caches/`.
pub fn run_action(lab: &Lab, variables: &[(&str, String)], inputs: &[(&str, &str)]) -> Job {
    let action = read_yaml("action.yml");
    lab.run("rm -rf runner artifacts; mkdir -p runner/temp artifacts caches; : > runner/path");
    let temp = lab.path("runner/temp").display().to_string();
    let known = [
        ("runner.temp", &*temp),
        ("github.token", crate::support::pull_request::JOB_TOKEN),
        ("github.job", "test"),
        ("strategy.job-index", "0"),
    ];
    let mut contexts = Contexts(known.map(|(path, value)| (path.into(), value.into())).into());
    for (name, input) in action["inputs"].as_object().unwrap() {
        contexts.0.insert(format!("inputs.{name}"), contexts.expand(&input["default"]));
    }
    for (name, value) in inputs {
        contexts.0.insert(format!("inputs.{name}"), (*value).to_owned()).expect(name);
    }

    let mut job = Job::default();
    for step in action["runs"]["steps"].as_array().unwrap() {
        if !contexts.allows(&step["if"], job.has_failed) {
            continue;
        }
        lab.run(": > runner/output; : > runner/summary");
        let read = |name| fs::read_to_string(lab.path("runner").join(name)).unwrap();
        let mut shell = lab.shell(
            r#"for folder in $(cat runner/path); do PATH=$folder:$PATH; done
            cd repo; cd "$FOLDER"; exec bash --noprofile --norc -eo pipefail -c "$SCRIPT" 2>&1"#,
        );
        let settings = step.get("env").or(step.get("with")).unwrap().as_object().unwrap();
        shell.envs(settings.iter().map(|(name, value)| (name, contexts.expand(value))));
        shell
            .env("SCRIPT", script(step))
            .env("FOLDER", contexts.expand(&step["working-directory"]));
        shell
            .env("GITHUB_ACTION_PATH", CHECKOUT)
            .env("RUNNER_TEMP", &temp)
            .env("LAB", lab.path(""));
        for (name, file) in [("OUTPUT", "output"), ("PATH", "path"), ("STEP_SUMMARY", "summary")] {
            shell.env(format!("GITHUB_{name}"), lab.path("runner").join(file));
        }
        let output = shell.envs(variables.iter().cloned()).output().unwrap();

        job.has_failed |= !output.status.success();
        job.log += &String::from_utf8_lossy(&output.stdout);
        job.summary += &read("summary");
        let id = step["id"].as_str().unwrap_or_default();
        let outcome = if output.status.success() { "success" } else { "failure" };
        contexts.0.insert(format!("steps.{id}.outcome"), outcome.to_owned());
        for (name, value) in read("output").lines().map(|line| line.split_once('=').unwrap()) {
            contexts.0.insert(format!("steps.{id}.outputs.{name}"), value.to_owned());
        }
    }
    job
}

fn script(step: &Value) -> &str {
    let Some(action) = step["uses"].as_str() else {
        let script = step["run"].as_str().unwrap();
        assert!(step["shell"] == "bash" && !script.contains("${{"), "{script}");
        return script;
    };
    match action.split_once('@').unwrap().0 {
        "actions/cache/restore" => {
            r#"if [ -d "$LAB/caches/$key" ]; then cp -a "$LAB/caches/$key" "$path"; echo cache-hit=true; fi >"$GITHUB_OUTPUT""#
        }
        "actions/cache/save" => r#"mkdir "$LAB/caches/$key"; cp -aT "$path" "$LAB/caches/$key""#,
        "actions/upload-artifact" => r#"cp -r "$path" "$LAB/artifacts/$name""#,
        other => panic!("nothing stands in for {other}"),
    }
}
