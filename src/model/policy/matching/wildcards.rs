//! Matches `*` and `?` against a command's words, some of which may be left out.
//!
//! Trying each choice of words would take exponential time. This follows every choice at once, as
//! the set of places in the pattern that the words so far can reach.

/// A word of a command, with the value that cannot be parted from it.
pub struct Piece<'a> {
    pub word: &'a str,
    pub value: Option<&'a str>,
    pub is_optional: bool,
}

impl<'a> Piece<'a> {
    pub fn required(word: &'a str) -> Self {
        Self { word, value: None, is_optional: false }
    }
}

/// Whether `pattern` fits the pieces, joined by spaces, with any of the optional ones left out.
/// A lone `*` may stand for no word at all, so `ls *` covers a bare `ls`.
pub fn fits_leaving_out(pattern: &str, pieces: &[Piece<'_>]) -> bool {
    // Each word is taken with the space before it.
    let pattern: Vec<char> = [' '].into_iter().chain(pattern.chars()).collect();
    let mut places = vec![0];
    let mut next = Vec::new();
    for piece in pieces {
        let without = if piece.is_optional { places.clone() } else { Vec::new() };
        let words = [piece.word].into_iter().chain(piece.value);
        for letter in words.flat_map(|word| [' '].into_iter().chain(word.chars())) {
            for &place in &places {
                match pattern.get(place) {
                    Some('*') => reach(&pattern, place, &mut next),
                    Some(&wanted) if wanted == letter || wanted == '?' => {
                        reach(&pattern, place + 1, &mut next);
                    }
                    _ => {}
                }
            }
            settle(&pattern, &mut next);
            std::mem::swap(&mut places, &mut next);
            next.clear();
            if places.is_empty() {
                break;
            }
        }
        places.extend(without);
        settle(&pattern, &mut places);
    }
    places.contains(&pattern.len())
}

/// Adds `place`, and those that follow from it with no letter taken.
fn reach(pattern: &[char], mut place: usize, places: &mut Vec<usize>) {
    loop {
        places.push(place);
        place += match pattern[place..] {
            ['*', ..] => 1,
            [' ', '*'] | [' ', '*', ' ', ..] => 2,
            _ => return,
        };
    }
}

/// A star reaches all that the places before it can, so those are dropped.
fn settle(pattern: &[char], places: &mut Vec<usize>) {
    places.sort_unstable();
    places.dedup();
    if let Some(star) = places.iter().rposition(|place| pattern.get(*place) == Some(&'*')) {
        places.drain(..star);
    }
}
