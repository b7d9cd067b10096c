//! Finds the runs of one class of bytes. It takes 64 bytes at a time, since a branch at each would mostly be guessed wrong.

use std::ops::Range;

const BLOCK: usize = 64;

/// Each longest run of bytes that `belongs` takes, in order.
pub fn runs(bytes: &[u8], belongs: impl Fn(u8) -> bool) -> impl Iterator<Item = Range<usize>> {
    // A bit is set in `edges` wherever a run starts or ends.
    let mut next_block = 0;
    let mut edges = 0u64;
    let mut ended_in_run = 0;
    let mut next_edge = move || {
        while edges == 0 {
            let members = bits(bytes.get(next_block..)?, &belongs);
            edges = members ^ (members << 1 | ended_in_run);
            ended_in_run = members >> (BLOCK - 1);
            next_block += BLOCK;
        }
        let at = next_block - BLOCK + edges.trailing_zeros() as usize;
        edges &= edges - 1;
        Some(at)
    };
    std::iter::from_fn(move || Some(next_edge()?..next_edge()?))
}

/// A bit for each of the first 64 bytes, the first lowest.
fn bits(bytes: &[u8], belongs: &impl Fn(u8) -> bool) -> u64 {
    let mut flags = [0u8; BLOCK];
    let mut mark = |bytes: &[u8]| {
        flags.iter_mut().zip(bytes).for_each(|(flag, byte)| *flag = u8::from(belongs(*byte)))
    };
    // With a length that is known, the loop becomes vector instructions.
    match bytes.first_chunk::<BLOCK>() {
        Some(whole) => mark(whole),
        None => mark(bytes),
    }
    // The product has the lowest bit of each of eight bytes in its top byte.
    let gather =
        |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().rev().fold(0, |bits, eight| bits << 8 | gather(eight))
}

/// The same as `u8::is_ascii_alphanumeric`, in a form that compiles to vector instructions.
#[inline]
pub fn is_letter_or_digit(byte: u8) -> bool {
    ((byte | 0x20).wrapping_sub(b'a') < 26) | (byte.wrapping_sub(b'0') < 10)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn they_are_what_splitting_gives(text in "[a ]{0,70}a{0,140}[aZ0é ]{0,70}") {
            let found: Vec<_> = runs(text.as_bytes(), is_letter_or_digit).map(|run| &text[run]).collect();
            let split: Vec<_> = text.split([' ', 'é']).filter(|word| !word.is_empty()).collect();
            prop_assert_eq!(found, split);
        }
    }

    #[test]
    fn letters_and_digits_are_the_usual_ones() {
        assert!((0..=255).all(|byte| is_letter_or_digit(byte) == byte.is_ascii_alphanumeric()));
    }
}
