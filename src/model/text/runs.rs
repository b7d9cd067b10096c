//! Finds the runs of one class of bytes. It takes 64 bytes at a time, since a branch at each would mostly be guessed wrong.

use std::ops::Range;

use wide::u8x16;

const BLOCK: usize = 64;

/// Each longest run of bytes that `belongs` takes, in order. It sets the top bit of each, and takes no zero.
pub fn runs(bytes: &[u8], belongs: impl Fn(u8x16) -> u8x16) -> impl Iterator<Item = Range<usize>> {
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
fn bits(bytes: &[u8], belongs: &impl Fn(u8x16) -> u8x16) -> u64 {
    let mut padded = [0u8; BLOCK];
    let block = bytes.first_chunk::<BLOCK>().unwrap_or_else(|| {
        padded[..bytes.len()].copy_from_slice(bytes);
        &padded
    });
    let mut bits = 0;
    for sixteen in block.as_chunks().0.iter().rev() {
        bits = bits << 16 | u64::from(belongs(u8x16::from_array(*sixteen)).to_bitmask());
    }
    bits
}

#[inline(always)]
pub fn between(bytes: u8x16, first: u8, last: u8) -> u8x16 {
    let above = bytes - u8x16::splat(first);
    above.min(u8x16::splat(last - first)).simd_eq(above)
}

#[inline(always)]
pub fn digits(bytes: u8x16) -> u8x16 {
    between(bytes, b'0', b'9')
}

#[inline(always)]
pub fn letters_and_digits(bytes: u8x16) -> u8x16 {
    between(bytes | u8x16::splat(0x20), b'a', b'z') | digits(bytes)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn they_are_what_splitting_gives(text in "[a ]{0,70}a{0,140}[aZ0é ]{0,70}") {
            let found: Vec<_> = runs(text.as_bytes(), letters_and_digits).map(|run| &text[run]).collect();
            let split: Vec<_> = text.split([' ', 'é']).filter(|word| !word.is_empty()).collect();
            prop_assert_eq!(found, split);
        }
    }

    #[test]
    fn letters_and_digits_are_the_usual_ones() {
        for byte in 0..=255 {
            let is_taken = runs(&[byte], letters_and_digits).next().is_some();
            assert_eq!(is_taken, byte.is_ascii_alphanumeric(), "{byte}");
        }
    }
}
