//! Results as JUnit XML, which CI servers read.

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::{CaseResult, SuiteResult};

/// XML 1.0 has no way to write most control characters, so they are spelled out.
fn clean(text: &str) -> String {
    crate::model::text::escape(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

fn write_case(xml: &mut Writer<Vec<u8>>, suite: &str, case: &CaseResult) -> std::io::Result<()> {
    let element = xml
        .create_element("testcase")
        .with_attributes([("classname", suite), ("name", &clean(&case.name))]);
    let Some(first) = case.failures.first() else {
        element.write_empty()?;
        return Ok(());
    };
    let all: Vec<_> = case.failures.iter().map(|failure| clean(failure)).collect();
    element.write_inner_content(|xml| {
        let failure =
            xml.create_element("failure").with_attribute(("message", clean(first).as_str()));
        failure.write_text_content(BytesText::new(&all.join("\n")))?;
        Ok(())
    })?;
    Ok(())
}

pub fn junit<'a>(suites: impl IntoIterator<Item = &'a SuiteResult>) -> std::io::Result<Vec<u8>> {
    let mut xml = Writer::new_with_indent(Vec::new(), b' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    xml.create_element("testsuites").write_inner_content(|xml| {
        suites.into_iter().try_for_each(|suite| {
            let name = clean(&suite.suite);
            let tests = suite.cases.len().to_string();
            let failures = suite.failed.to_string();
            xml.create_element("testsuite")
                .with_attributes([
                    ("name", name.as_str()),
                    ("tests", &tests),
                    ("failures", &failures),
                    ("errors", "0"),
                ])
                .write_inner_content(|xml| {
                    suite.cases.iter().try_for_each(|case| write_case(xml, &name, case))
                })?;
            Ok(())
        })
    })?;
    Ok([xml.into_inner(), b"\n".to_vec()].concat())
}
