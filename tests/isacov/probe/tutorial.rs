//! The sessions that the README and the tutorial show.

use std::fs;

use itertools::Itertools;
use regex::Regex;

use super::Lab;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
/// Ends the output of each command.
const END: &str = "END OF OUTPUT";

/// Returns each `$ command` of a page's `console` blocks, with the output that the page shows.
fn session(page: &str) -> Vec<(&str, String)> {
    let mut commands = Vec::<(_, String)>::new();
    for block in page.split("```console\n").skip(1) {
        for line in block.lines().take_while(|line| *line != "```") {
            match line.strip_prefix("$ ") {
                Some(command) => commands.push((command, String::new())),
                None => commands.last_mut().unwrap().1 += &format!("{line}\n"),
            }
        }
    }
    commands
}

/// Runs a page's commands in one shell. Each must print what the page shows, where `…` stands for
/// any text, and must succeed unless `echo $?` follows it.
fn follow(page: &str, mask_by: Option<&str>) {
    let page = fs::read_to_string(format!("{ROOT}/{page}")).unwrap();
    let commands = session(&page);
    assert!(commands.iter().any(|(command, _)| command.starts_with("isacov sweep")));
    let lab =
        mask_by.into_iter().fold(Lab::new(), |lab, method| lab.with("ISACOV_MASK_BY", method));
    lab.run(&format!("mkdir checkout; cp -r '{ROOT}/examples' checkout"));
    let script = commands.iter().map(|(command, _)| {
        format!("{command}\nstatus=$?; echo \"{END} $status\"; (exit $status)\n")
    });
    let output = lab.run(&format!("set +e; exec 2>&1; cd checkout\n{}true", script.format("")));

    let mut rest = output.as_str();
    for (index, (command, shown)) in commands.iter().enumerate() {
        let (printed, after) = rest.split_once(&format!("{END} ")).expect(command);
        let status;
        (status, rest) = after.split_once('\n').unwrap();
        let may_fail = commands.get(index + 1).is_some_and(|(next, _)| *next == "echo $?");
        assert!(status == "0" || may_fail, "{command}\n{printed}");
        let words = |text: &str| text.split_whitespace().join(" ");
        let pattern = words(shown).split('…').map(|part| regex::escape(part.trim())).join(".*");
        let is_as_shown = Regex::new(&format!("^{pattern}$")).unwrap().is_match(&words(printed));
        assert!(is_as_shown, "$ {command}\n{printed}\nbut the page shows:\n{shown}");
    }
}

#[test]
fn the_tutorial_goes_as_shown_by_either_way_of_masking() {
    follow("docs/tutorial.md", None);
    follow("docs/tutorial.md", Some("breakpoints"));
}

#[test]
fn the_readme_starts_as_shown() {
    follow("README.md", None);
}
