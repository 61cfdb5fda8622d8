//! Lays out a commit message as git's tools and the usual linters expect.

use donewhen_shared::text;
use textwrap::{Options, WordSeparator, WordSplitter, WrapAlgorithm};

const WIDTH: usize = 72;

/// The subject, the body wrapped, and one paragraph of trailers. Trailers that the user ended
/// `own_body` with move there, since git reads only the last paragraph.
pub fn message(subject: &str, own_body: &str, paragraphs: &[&str], trailers: &[String]) -> String {
    let own_body = own_body.trim();
    let (start, last) = own_body.rsplit_once("\n\n").unwrap_or(("", own_body));
    let trailer = text::pattern(r"^([\w-]+|BREAKING CHANGE): \S");
    let (own_body, mut all_trailers) = match last.lines().all(|line| trailer.is_match(line)) {
        true => (start, Vec::from_iter(last.lines())),
        false => (own_body, Vec::new()),
    };
    all_trailers.retain(|own| !trailers.iter().any(|ours| ours == own));
    all_trailers.extend(trailers.iter().map(String::as_str));
    let mut parts = vec![subject.to_owned()];
    parts.extend([&own_body].into_iter().chain(paragraphs).map(|it| wrap(it)));
    parts.push(all_trailers.join("\n"));
    parts.retain(|part| !part.is_empty());
    parts.join("\n\n") + "\n"
}

/// A list's item gets a hanging indent. A long word, such as a link, is never broken.
fn wrap(paragraph: &str) -> String {
    let marker = text::pattern(r"^ *([-*] |\d+[.)] )?");
    let wrap_line = |line| {
        let indent = " ".repeat(marker.find(line).map_or(0, |it| it.len()));
        let options = Options::new(WIDTH)
            .subsequent_indent(&indent)
            .break_words(false)
            .wrap_algorithm(WrapAlgorithm::FirstFit)
            .word_separator(WordSeparator::AsciiSpace)
            .word_splitter(WordSplitter::NoHyphenation);
        textwrap::fill(line, options)
    };
    paragraph.lines().map(wrap_line).collect::<Vec<_>>().join("\n")
}

#[test]
fn lists_hang_and_links_stay_whole() {
    let (words, link) = ("word ".repeat(13), format!("https://example.com/{}", "a-b/".repeat(20)));
    assert_eq!(
        wrap(&format!("Concerns:\n- {words}dry-run {link}\n{words}and then more")),
        format!("Concerns:\n- {}\n  dry-run\n  {link}\n{words}and\nthen more", words.trim_end())
    );
}

#[test]
fn the_users_trailers_join_ours_and_none_is_doubled() {
    let ours = ["Run: 1".to_owned(), "Signed-off-by: A <a@b>".to_owned()];
    assert_eq!(
        message("Fix", "\nWhy.\n\nRefs: 7\nSigned-off-by: A <a@b>", &["- D1", ""], &ours),
        "Fix\n\nWhy.\n\n- D1\n\nRefs: 7\nRun: 1\nSigned-off-by: A <a@b>\n"
    );
}
