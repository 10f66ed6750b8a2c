//! Which lines of a source file a listing shows.

#[derive(Debug, PartialEq, Eq)]
pub enum Listed<T> {
    /// A line with code, by its number.
    Code(u32, T),
    /// A line without code, between two that have some.
    Context(u32),
    /// Stands for too many lines of context.
    Gap,
}

/// Lists the lines of `code`, which is sorted, with up to `max_context` lines between any two. `None` is for
/// a file whose text is missing, which gets neither context nor gaps.
pub fn listing<T>(
    code: impl IntoIterator<Item = (u32, T)>,
    max_context: Option<u32>,
) -> Vec<Listed<T>> {
    let (mut rows, mut previous) = (Vec::new(), None);
    for (number, line) in code {
        match previous.replace(number).zip(max_context) {
            Some((last, limit)) if number - last - 1 > limit => rows.push(Listed::Gap),
            Some((last, _)) => rows.extend((last + 1..number).map(Listed::Context)),
            None => {}
        }
        rows.push(Listed::Code(number, line));
    }
    rows
}

#[cfg(test)]
mod tests {
    use super::Listed::{Code, Context, Gap};
    use super::listing;

    #[test]
    fn short_stretches_without_code_are_shown_if_there_is_text() {
        let code = [(2, 'a'), (4, 'b'), (7, 'c')];
        assert_eq!(
            listing(code, Some(1)),
            [Code(2, 'a'), Context(3), Code(4, 'b'), Gap, Code(7, 'c')]
        );
        assert_eq!(listing(code, None), [Code(2, 'a'), Code(4, 'b'), Code(7, 'c')]);
    }
}
