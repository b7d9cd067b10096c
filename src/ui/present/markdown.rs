//! A run as a Markdown report: the eight questions, then its turns and its calls.

use super::UNKNOWN;
use crate::app::inspect::{Story, ToolUse, TraceLine};
use crate::model::text::figures::duration;
use crate::model::text::{escape, one_line};

pub fn of_sections(sections: &[super::Section]) -> Vec<String> {
    let mut page = Vec::new();
    for section in sections {
        page.extend([
            format!("## {}", plain(&section.heading).replacen("\\.", ".", 1)),
            String::new(),
        ]);
        page.extend(section.lines.iter().map(|line| format!("- {}", plain(line))));
        page.push(String::new());
    }
    page.pop();
    page
}

/// Its lines.
pub fn report(story: &Story, turns: Vec<TraceLine>, calls: Vec<ToolUse>) -> Vec<String> {
    let health = &story.health;
    let unknown = || UNKNOWN.to_owned();
    let mut page = vec![format!(
        "# {}",
        plain(&one_line(health.title.as_ref().unwrap_or(&health.session_id), 120))
    )];
    let about = [
        health.session_id.clone(),
        health.agent.clone(),
        health.cwd.clone().unwrap_or_else(unknown),
        health.started_at.map_or_else(unknown, |at| at.utc().format("%F %T UTC").to_string()),
        health.state.to_string(),
    ];
    if health.verification.command.is_some() {
        page.extend([String::new(), plain(&super::verdict::verdict(&health.verification))]);
    }
    let changes = super::review::test_changes(&health.test_changes);
    if !changes.is_empty() {
        page.push(String::new());
        page.extend(changes.iter().map(|line| format!("- {}", plain(line))));
    }
    page.extend(table(["Session", "Agent", "Folder", "Started", "Status"], [about]));
    page.push(String::new());
    page.extend(of_sections(&super::story(story, health.last_active_at)));
    if !turns.is_empty() {
        page.extend([String::new(), "## Turns".into()]);
        let rows = turns.into_iter().rev().map(|turn| {
            let cost = super::cost(turn.cost_usd, turn.cost_is_estimate);
            let took = duration(turn.latency_ms);
            let calls = turn.tool_call_count.to_string();
            [
                turn.request.unwrap_or_else(unknown),
                if turn.rewound { "rewound".into() } else { turn.status.to_string() },
                took,
                calls,
                super::tokens(turn.total_tokens),
                cost,
            ]
        });
        page.extend(table(["Request", "Status", "Took", "Calls", "Tokens", "Cost"], rows));
    }
    if !calls.is_empty() {
        page.extend([String::new(), "## Tool calls".into()]);
        let rows = calls.into_iter().map(|call| {
            let took = call.latency_ms.map_or_else(unknown, duration);
            let result = call.result.unwrap_or_default();
            [
                call.seq.to_string(),
                call.name,
                call.target.unwrap_or_default(),
                call.status.into(),
                took,
                one_line(&result, 120),
            ]
        });
        page.extend(table(["Event", "Tool", "Target", "Status", "Took", "Result"], rows));
    }
    page
}

fn table<const N: usize>(
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> Vec<String> {
    let row = |cells: [String; N]| format!("| {} |", cells.map(|cell| plain(&cell)).join(" | "));
    let head = [String::new(), row(headings.map(str::to_owned)), "|---".repeat(N) + "|"];
    head.into_iter().chain(rows.into_iter().map(row)).collect()
}

/// One line that renders as itself: no markup, HTML, link, image, mention or formula.
fn plain(text: &str) -> String {
    let text = escape(text.trim());
    let mut shown = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        let (before, after) = text.split_at(at);
        let is_markup = match c {
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '~' | '&' | '#' | '$' | '@' => {
                true
            }
            '-' | '+' | '=' => at == 0,
            ':' => after.starts_with("://"),
            '.' | ')' => {
                before.bytes().all(|it| it.is_ascii_digit())
                    && after[1..].chars().next().is_none_or(|it| it == ' ')
                    || before.ends_with("www")
            }
            _ => false,
        };
        shown.extend(is_markup.then_some('\\').into_iter().chain([c]));
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::plain;

    #[test]
    fn an_agents_text_is_never_markup() {
        assert_eq!(
            plain("![x](http://a.b/c) <img>\n# h | `c`"),
            r"!\[x\](http\://a.b/c) \<img\>\\n\# h \| \`c\`"
        );
        assert_eq!(plain("1. first"), r"1\. first");
        assert_eq!(plain("1.5s: a-b (ok)."), "1.5s: a-b (ok).");
    }
}
