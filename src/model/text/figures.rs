//! Counts, money and durations as people read them.

/// `1,234,567`.
pub fn grouped(count: u64) -> String {
    let digits = count.to_string();
    let mut text = String::with_capacity(digits.len() * 4 / 3);
    for (at, digit) in digits.chars().enumerate() {
        if at > 0 && (digits.len() - at).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// `950`, `12.3k`, `1.20M`: at most five cells.
pub fn compact(count: u64) -> String {
    let value = count as f64;
    match count {
        0..1_000 => count.to_string(),
        1_000..99_950 => format!("{:.1}k", value / 1e3),
        99_950..999_500 => format!("{:.0}k", value / 1e3),
        999_500..9_995_000 => format!("{:.2}M", value / 1e6),
        9_995_000..99_950_000 => format!("{:.1}M", value / 1e6),
        99_950_000..999_500_000 => format!("{:.0}M", value / 1e6),
        _ => format!("{:.1}G", value / 1e9),
    }
}

/// Dollars and cents, with more places for a sum that would round to nothing.
pub fn dollars(usd: f64) -> String {
    if usd > 0.0 && usd < 0.005 { format!("${usd:.4}") } else { format!("${usd:.2}") }
}

/// `340ms`, `4.2s`, `3m05s`, `2h10m`, `4d`.
pub fn duration(millis: u64) -> String {
    let seconds = millis / 1000;
    match seconds {
        0 => format!("{millis}ms"),
        1..10 => format!("{}.{}s", seconds, millis % 1000 / 100),
        10..60 => format!("{seconds}s"),
        60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        3600..172_800 => format!("{}h{:02}m", seconds / 3600, seconds % 3600 / 60),
        _ => format!("{}d", seconds / 86_400),
    }
}

/// `12s`, `3m`, `2h`, `4d`: one unit, for how long ago.
pub fn age(millis: u64) -> String {
    match millis / 1000 {
        seconds @ 0..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m", seconds / 60),
        seconds @ 3600..86_400 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// `1 call`, `2 calls`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_never_widens_a_figure() {
        assert_eq!(compact(99_949), "99.9k");
        assert_eq!(compact(99_950), "100k");
        assert_eq!(compact(999_999), "1.00M");
        assert_eq!(grouped(1_234_567), "1,234,567");
        assert_eq!(dollars(0.0012), "$0.0012");
        assert_eq!(duration(185_000), "3m05s");
    }
}
