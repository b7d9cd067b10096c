//! A language's patterns, ready for use.

use std::sync::OnceLock;

use super::languages::{ASSERTIONS, DEAD_BLOCKS, LANGUAGES, Language, NEUTRALISERS, Syntax, VAGUE};
use super::patterns::Patterns;

/// [`Language`] says what each is.
pub struct Grammar {
    pub syntax: Syntax,
    pub named_tests: Patterns,
    pub named_groups: Patterns,
    pub called_tests: Patterns,
    pub called_groups: Patterns,
    pub test_annotations: Patterns,
    pub skip_marks: Patterns,
    pub focus_marks: Patterns,
    pub skip_statements: Patterns,
    pub case_annotations: Patterns,
    pub case_lists: Patterns,
    pub assertions: Patterns,
    pub failures: Patterns,
    pub neutralisers: Patterns,
    pub vague: Patterns,
    pub dead_blocks: Patterns,
}

impl Grammar {
    /// It is made once, since that takes longer than reading most edits.
    pub fn of(language: &Language) -> &'static Self {
        static MADE: [OnceLock<Grammar>; LANGUAGES.len()] =
            [const { OnceLock::new() }; LANGUAGES.len()];
        MADE[language.syntax as usize].get_or_init(|| Self::new(language))
    }

    fn new(language: &Language) -> Self {
        Self {
            syntax: language.syntax,
            named_tests: Patterns::new(&[language.named_tests]),
            named_groups: Patterns::new(&[language.named_groups]),
            called_tests: Patterns::new(&[language.called_tests]),
            called_groups: Patterns::new(&[language.called_groups]),
            test_annotations: Patterns::new(&[language.test_annotations]),
            skip_marks: Patterns::new(&[language.skip_marks]),
            focus_marks: Patterns::new(&[language.focus_marks]),
            skip_statements: Patterns::new(&[language.skip_statements]),
            case_annotations: Patterns::new(&[language.case_annotations]),
            case_lists: Patterns::new(&[language.case_lists]),
            assertions: Patterns::new(&[language.assertions, language.failures, ASSERTIONS]),
            failures: Patterns::new(&[language.failures]),
            neutralisers: Patterns::new(&[NEUTRALISERS]),
            vague: Patterns::new(&[VAGUE]),
            dead_blocks: Patterns::new(&[DEAD_BLOCKS]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_language_has_a_grammar_of_its_own() {
        let mut places = Vec::from_iter(LANGUAGES.iter().map(|it| it.syntax as usize));
        places.sort_unstable();
        assert_eq!(places, Vec::from_iter(0..LANGUAGES.len()));
    }
}
