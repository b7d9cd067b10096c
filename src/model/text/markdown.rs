//! An agent's Markdown as a plain line.

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use super::one_line;

const LINE_BYTES: usize = 400;

/// Each paragraph, heading and item without its markup. Blocks of code are left out.
fn paragraphs(markdown: &str) -> Vec<String> {
    let mut paragraphs = Vec::new();
    let mut current = String::new();
    let mut is_code = false;
    for event in Parser::new(markdown) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => is_code = true,
            Event::End(TagEnd::CodeBlock) => is_code = false,
            Event::Text(_) if is_code => {}
            Event::Text(text) | Event::Code(text) | Event::Html(text) | Event::InlineHtml(text) => {
                current += &text
            }
            Event::SoftBreak | Event::HardBreak | Event::Start(Tag::Item) => current.push(' '),
            Event::End(
                TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::Item | TagEnd::HtmlBlock,
            ) => {
                paragraphs.push(std::mem::take(&mut current));
            }
            _ => {}
        }
    }
    paragraphs.retain(|paragraph| !paragraph.trim().is_empty());
    paragraphs
}

/// For a title, whose line breaks are gone, so that its headings stand in the middle.
pub fn plain(markdown: &str) -> String {
    let text = one_line(&paragraphs(markdown).join(" "), LINE_BYTES);
    let words =
        text.split(' ').filter(|word| word.len() > 4 || word.bytes().any(|byte| byte != b'#'));
    let line = words.collect::<Vec<_>>().join(" ");
    if line.is_empty() { one_line(markdown, LINE_BYTES) } else { line }
}

/// A piece cut out of a text, which no parser can read, without the marks that are plainly Markdown's.
pub fn without_marks(fragment: &str) -> String {
    let is_only_marks = |word: &str| {
        let is_all = |marks: &[char]| word.chars().all(|letter| marks.contains(&letter));
        is_all(&['#'])
            || is_all(&['|', '-', ':']) && word != ":" && word != "-"
            || word.starts_with("```")
    };
    let words = fragment.split(' ').filter(|word| word.is_empty() || !is_only_marks(word));
    Vec::from_iter(words).join(" ").replace("**", "").replace('`', "").replace("](", "] (")
}

/// How an answer ends: the question that it closes with, or else its last paragraph.
pub fn last_words(markdown: &str) -> String {
    let Some(last) = paragraphs(markdown).pop() else { return one_line(markdown, LINE_BYTES) };
    let start =
        if last.trim_end().ends_with('?') { last.rfind(". ").max(last.rfind("! ")) } else { None };
    one_line(&last[start.map_or(0, |at| at + 2)..], LINE_BYTES)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_goes_and_the_words_stay() {
        assert_eq!(
            plain("Do this: # Plan **for** `my_fn`, see #12"),
            "Do this: Plan for my_fn, see #12"
        );
        assert_eq!(
            last_words("## Done\n\nAll 3 pass. Shall I open a **PR**?\n\n```\ngh pr\n```"),
            "Shall I open a PR?"
        );
        assert_eq!(last_words("First.\n\nIt is in. All pass."), "It is in. All pass.");
    }
}
