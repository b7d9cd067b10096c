//! Tells a prompt that asks for something from one that only nods, greets or runs a command.

use std::collections::HashSet;
use std::sync::LazyLock;

/// How the brief of a hand-over starts. The rest of that line is the job.
pub const BRIEF_OPENING: &str = "Carry on: ";
/// How a reviewer's comments start. They correct the job, and are no new one.
pub const COMMENTS_OPENING: &str = "Comments from the review of your changes:";

/// They say nothing of what is wanted.
const FILLERS: &str = "a again ahead all also an and any are be both but can continue cool could do \
    does few fine for go good great have hello hey hi hmm how i in is it it's just let's lets looks me \
    more my nice no not now of oh ok okay on other our perfect please proceed should so sounds sure thank \
    thanks that the them then there this to try we what with y yeah yep yes you";
static FILLER_SET: LazyLock<HashSet<&str>> = LazyLock::new(|| FILLERS.split(' ').collect());
/// A prompt with so many other words names a task by itself.
pub const WORDS_OF_A_TASK: usize = 3;
/// Scripts without spaces have about this many bytes to a word.
const BYTES_A_WORD: usize = 6;

/// The part of a prompt that names the job.
pub fn topic(prompt: &str) -> &str {
    prompt.strip_prefix(BRIEF_OPENING).and_then(|brief| brief.lines().next()).unwrap_or(prompt)
}

/// How many of its words say what is wanted, up to [`WORDS_OF_A_TASK`].
pub fn substance(prompt: &str) -> usize {
    let prompt = prompt.trim_start();
    let first = prompt.split_whitespace().next().unwrap_or_default();
    let is_command = first.starts_with('/') && !first[1..].contains('/');
    // Agents wrap what they add themselves in a tag.
    if is_command || prompt.starts_with(['<', '!']) || prompt.starts_with(COMMENTS_OPENING) {
        return 0;
    }
    let mut count = 0;
    for word in super::head(prompt, 400).split_whitespace() {
        let word = word.trim_matches(|letter: char| !letter.is_alphabetic());
        if word.is_empty() || FILLER_SET.contains(&*word.to_ascii_lowercase()) {
            continue;
        }
        let is_unspaced = word.chars().any(|letter| letter >= '\u{2e80}');
        count += if is_unspaced { word.len() / BYTES_A_WORD } else { 1 };
        if count >= WORDS_OF_A_TASK {
            return WORDS_OF_A_TASK;
        }
    }
    count
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_prompt_that_says_what_is_wanted_is_a_task() {
        for nod in [
            "hi",
            "Yes, go ahead and do that please!",
            "commit this",
            "hmm, what is remaining?",
            "/compact keep all of the plan",
            "はい",
            "2",
            "Comments from the review of your changes:\n\ncalc.py:3 Explain this line",
        ] {
            assert!(substance(nod) < WORDS_OF_A_TASK, "{nod}");
        }
        for task in
            ["Fix the flaky checkout test", "/src/a.rs fails to build", "依存関係を監査して"]
        {
            assert_eq!(substance(task), WORDS_OF_A_TASK, "{task}");
        }
    }
}
