//! Who started a turn, and what that allows. A prompt is a person's only on evidence that someone typed it.

/// The system keeps the time of a terminal's last input to 8 seconds, and a hook takes a moment to start.
pub const KEY_WINDOW_MS: u64 = 15_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PromptOrigin {
    /// Someone typed it.
    Typed,
    /// A script, a flag, a schedule, a goal, a hook or another agent sent it.
    Automatic,
    /// Nothing shows either, as in an editor's panel.
    #[default]
    Unknown,
}

impl PromptOrigin {
    pub fn lifts_stop(self) -> bool {
        self == Self::Typed
    }

    /// Whether what the agent did before it may hold this prompt. A person's prompt starts afresh, and
    /// must be able to ask for a compaction. If an unknown one was no person's, its first step is held.
    pub fn answers_for_behaviour(self) -> bool {
        self == Self::Automatic
    }
}

/// What the agent's terminal shows of a person.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Keyboard {
    /// It reads no terminal that `sb` can see.
    #[default]
    Absent,
    /// It last read input this long ago.
    Used { ago_ms: u64 },
}

/// All that is known of one prompt.
#[derive(Clone, Copy, Debug, Default)]
pub struct PromptEvidence {
    /// What the agent itself says, in the call or in its records.
    pub stated: PromptOrigin,
    /// It runs with nobody at a screen, or is another agent's subagent.
    pub is_unattended: bool,
    /// The words are on the command line that started it.
    pub is_argument: bool,
    pub keyboard: Keyboard,
}

impl PromptEvidence {
    /// Each sign of automation adds caution. Their absence never makes a prompt a person's.
    pub fn origin(&self) -> PromptOrigin {
        if self.is_unattended || self.is_argument {
            return PromptOrigin::Automatic;
        }
        match (self.stated, self.keyboard) {
            (PromptOrigin::Unknown, Keyboard::Used { ago_ms }) if ago_ms <= KEY_WINDOW_MS => {
                PromptOrigin::Typed
            }
            (PromptOrigin::Unknown, Keyboard::Used { .. }) => PromptOrigin::Automatic,
            (stated, _) => stated,
        }
    }
}

/// Whether `prompt` came from among a program's `arguments`. An agent may add a file's text to it.
pub fn is_among(prompt: &str, arguments: &[String]) -> bool {
    let prompt = prompt.trim();
    let gives_it = |argument: &String| {
        let value = match argument.split_once('=') {
            Some((flag, value)) if flag.starts_with('-') => value.trim(),
            _ => argument.trim(),
        };
        value == prompt || value.contains(' ') && prompt.contains(value)
    };
    // Some agents join their bare arguments.
    !prompt.is_empty()
        && (arguments.iter().any(gives_it) || arguments.join(" ").ends_with(&format!(" {prompt}")))
}

#[cfg(test)]
mod tests {
    use super::PromptOrigin::{Automatic, Typed, Unknown};
    use super::*;

    #[test]
    fn a_prompt_is_typed_only_on_evidence_and_any_sign_against_it_wins() {
        let just_now = Keyboard::Used { ago_ms: 300 };
        let long_ago = Keyboard::Used { ago_ms: 60_000 };
        for (stated, keyboard, origin) in [
            (Unknown, Keyboard::Absent, Unknown),
            (Unknown, just_now, Typed),
            (Unknown, long_ago, Automatic),
            (Automatic, just_now, Automatic),
            (Typed, Keyboard::Absent, Typed),
        ] {
            let evidence = PromptEvidence { stated, keyboard, ..PromptEvidence::default() };
            assert_eq!(evidence.origin(), origin, "{evidence:?}");
            assert_eq!(PromptEvidence { is_unattended: true, ..evidence }.origin(), Automatic);
            assert_eq!(PromptEvidence { is_argument: true, ..evidence }.origin(), Automatic);
        }
    }

    #[test]
    fn a_prompt_is_found_among_arguments_however_it_was_given() {
        let finds = |line: &str, prompt| is_among(prompt, &shlex::split(line).unwrap());
        assert!(finds("a -i 'Go on' --model m", "Go on\n"));
        assert!(finds("a --prompt=Go", "Go"));
        assert!(finds("a @notes 'Go on'", "The notes.\nGo on"));
        assert!(finds("a --resume s Go on", "Go on"));
        assert!(!finds("a --resume s --model m", "resume with model m"));
    }
}
