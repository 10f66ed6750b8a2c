//! One comment on a pull request, kept up to date.

use anyhow::Result;

use super::forge::PullRequest;

/// GitHub accepts 65,536 characters, and GitLab more.
const MAX_BYTES: usize = 65_000;
const CUT_SHORT: &str = "\nThe rest is too long for a comment.\n\n";

/// Makes `summary` the project's comment, and returns what that took.
pub fn keep(
    request: &PullRequest,
    commit: Option<&str>,
    project: &str,
    summary: &str,
) -> Result<&'static str> {
    // The job of an earlier push may finish last.
    if commit != Some(request.head()?.as_str()) {
        return Ok(
            "this job's commit is not the pull request's head, so the comment stays as it is",
        );
    }
    let marker = format!("<!-- isacov check: {project} -->");
    let body = format!("{marker}\n\n{}", fit(summary.trim_end(), MAX_BYTES));
    let own_comments = || -> Result<Vec<_>> {
        let mut comments = request.own_comments()?;
        comments.retain(|comment| comment.body.starts_with(&marker));
        comments.sort_by_key(|comment| comment.id);
        Ok(comments)
    };

    let (mut comments, mut action) = (own_comments()?, "the comment is up to date");
    if comments.is_empty() {
        request.add_comment(&body)?;
        // Another job may have added one meanwhile, and so may a try whose answer was lost.
        (comments, action) = (own_comments()?, "added a comment");
    }
    if let [oldest, repeats @ ..] = &comments[..] {
        if oldest.body != body {
            request.edit_comment(oldest, &body)?;
            action = "updated the comment";
        }
        repeats.iter().try_for_each(|repeat| request.delete_comment(repeat))?;
    }
    Ok(action)
}

/// Drops whole lines, so that no code span is left open. The last line, with the link, stays.
fn fit(summary: &str, max_bytes: usize) -> String {
    if summary.len() <= max_bytes {
        return summary.to_owned();
    }
    let link = summary.lines().last().filter(|line| line.len() < max_bytes / 2).unwrap_or_default();
    let start = &summary[..summary.floor_char_boundary(max_bytes - CUT_SHORT.len() - link.len())];
    let whole_lines = start.rfind('\n').map_or("", |end| &start[..=end]);
    format!("{whole_lines}{CUT_SHORT}{link}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn at_any_limit_a_summary_keeps_whole_lines_and_its_link() {
        let rows: String = (0..20).map(|count| format!("| `{}` |\n", "é".repeat(count))).collect();
        let summary = format!("{rows}\nDetails: <link>");
        for limit in 100..summary.len() {
            let fitted = fit(&summary, limit);
            let (kept, link) = fitted.split_once(CUT_SHORT).unwrap();
            assert!(fitted.len() <= limit && rows.starts_with(kept) && kept.ends_with("|\n"));
            assert_eq!(link, "Details: <link>");
        }
        assert_eq!(fit(&summary, summary.len()), summary);
    }
}
