//! JUnit XML. Writers disagree on the totals in its attributes, so the cases themselves are counted.

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

use super::{Counts, TestCounts};

struct Case {
    name: String,
    has_failed: bool,
    is_skipped: bool,
}

pub(super) fn read(xml: &str) -> Option<TestCounts> {
    let mut reader = Reader::from_str(xml.trim_start_matches('\u{feff}'));
    reader.config_mut().expand_empty_elements = true;
    let mut tally = TestCounts::default();
    let mut case = None;
    let mut depth = 0usize;
    loop {
        match reader.read_event().ok()? {
            Event::Start(element) => {
                depth += 1;
                match (element.local_name().as_ref(), &mut case) {
                    (b"testsuites" | b"testsuite", _) => tally.count(Counts::default()),
                    (b"testcase", _) => {
                        let name = name_of(&element);
                        case = Some(Case { name, has_failed: false, is_skipped: false });
                    }
                    (b"failure" | b"error", Some(case)) => case.has_failed = true,
                    (b"skipped", Some(case)) => case.is_skipped = true,
                    _ => {}
                }
            }
            Event::End(element) => {
                depth = depth.checked_sub(1)?;
                if element.local_name().as_ref() == b"testcase" {
                    count(&case.take()?, &mut tally);
                }
            }
            // A report that was cut short would pass for a smaller run.
            Event::Eof => return (depth == 0).then_some(tally),
            _ => {}
        }
    }
}

fn count(case: &Case, tally: &mut TestCounts) {
    let mut counts = Counts::default();
    if case.has_failed {
        counts.failed = 1;
        tally.name(&case.name);
    } else if case.is_skipped {
        counts.skipped = 1;
    } else {
        counts.passed = 1;
    }
    tally.count(counts);
}

fn name_of(case: &BytesStart<'_>) -> String {
    let attribute = |key: &str| {
        let value = case.try_get_attribute(key).ok()??;
        Some(value.unescape_value().ok()?.into_owned())
    };
    let name = attribute("name").unwrap_or_default();
    match attribute("classname") {
        Some(class) if !class.is_empty() && !name.starts_with(&class) => format!("{class}.{name}"),
        _ => name,
    }
}
