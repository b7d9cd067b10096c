//! Finds the key that was pressed on a layout that is not Latin.

/// The letters of the Russian, Ukrainian and Greek layouts, each over the US keys in their places.
const LAYOUTS: [(&str, &str); 3] = [
    ("йцукенгшщзхъфывапролджячсмитьб", "qwertyuiop[]asdfghjkl;zxcvbnm,"),
    ("ії", "s]"),
    ("ςερτυθιοπασδφγηξκλζχψωβνμ", "wertyuiopasdfghjklzxcvbnm"),
];
/// From a full-width character, as Chinese and Japanese input gives it, to the ASCII one.
const FULL_WIDTH_OFFSET: u32 = 0xfee0;

/// It is a guess, since other layouts have the same letters in other places.
pub fn latin_key(typed: char) -> Option<char> {
    if ('！'..='～').contains(&typed) {
        return char::from_u32(u32::from(typed) - FULL_WIDTH_OFFSET);
    }
    let lower = typed.to_lowercase().next()?;
    let mut pairs = LAYOUTS.iter().flat_map(|(own, latin)| own.chars().zip(latin.chars()));
    let (_, key) = pairs.find(|(own, _)| *own == lower)?;
    Some(if typed == lower { key } else { key.to_ascii_uppercase() })
}
