//! Brace expansion: `a.{b,c}` is `a.b` and `a.c`. Ranges such as `{1..9}` are left as they are.

const MOST_WORDS: usize = 1024;
const MOST_BYTES: usize = 1 << 18;

/// The words that `typed` stands for, still quoted as it was. None if they are past a limit.
pub fn expand_braces(typed: &str) -> Option<Vec<String>> {
    let mut words = Vec::new();
    let mut pending = vec![typed.to_owned()];
    let mut bytes = 0;
    while let Some(word) = pending.pop() {
        let Some(marks) = first_list(&word) else {
            words.push(word);
            continue;
        };
        let start = &word[..*marks.first()?];
        let end = &word[marks.last()? + 1..];
        for item in marks.windows(2).rev() {
            let expanded = [start, &word[item[0] + 1..item[1]], end].concat();
            bytes += expanded.len();
            pending.push(expanded);
            if bytes > MOST_BYTES || words.len() + pending.len() > MOST_WORDS {
                return None;
            }
        }
    }
    Some(words)
}

/// Where the braces and the commas of the first list that is not quoted or substituted are.
fn first_list(word: &str) -> Option<Vec<usize>> {
    let mut open: Vec<Vec<usize>> = Vec::new();
    let mut found: Option<Vec<usize>> = None;
    let mut quote = None;
    let mut substitutions = 0usize;
    let mut previous = 0;
    let mut bytes = word.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b'\\' if quote != Some(b'\'') => {
                bytes.next();
            }
            _ if quote == Some(byte) => quote = None,
            _ if quote.is_some() => {}
            b'\'' | b'"' | b'`' => quote = Some(byte),
            b'(' | b'{' if previous == b'$' || substitutions > 0 => substitutions += 1,
            b')' | b'}' if substitutions > 0 => substitutions -= 1,
            _ if substitutions > 0 => {}
            b'{' => open.push(vec![at]),
            b',' => open.last_mut().into_iter().for_each(|marks| marks.push(at)),
            b'}' => {
                if let Some(mut marks) = open.pop()
                    && marks.len() > 1
                    && found.as_ref().is_none_or(|first| marks[0] < first[0])
                {
                    marks.push(at);
                    found = Some(marks);
                }
            }
            _ => {}
        }
        previous = byte;
    }
    found
}
