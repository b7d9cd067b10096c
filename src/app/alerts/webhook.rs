//! The body of a webhook, which Slack and Discord each take as it is.

use serde_json::{Value, json};

use super::Letter;

/// Slack reads `text` and Discord `content`. In neither can an agent's words become a link or a mention.
pub fn body(letter: &Letter) -> Value {
    let mut body = letter.to_json();
    let text = format!("{}: {}", letter.title, letter.message);
    body["text"] = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").into();
    body["mrkdwn"] = false.into();
    body["content"] = format!("```\n{}\n```", text.replace('`', "'")).into();
    body["allowed_mentions"] = json!({"parse": []});
    body
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_agents_words_stay_text() {
        let body = body(&Letter {
            title: "sb".into(),
            message: "<!channel> ` & @everyone".into(),
            ..Letter::default()
        });
        assert_eq!(body["text"], "sb: &lt;!channel&gt; ` &amp; @everyone");
        assert_eq!(body["content"], "```\nsb: <!channel> ' & @everyone\n```");
        assert_eq!(body["allowed_mentions"]["parse"], json!([]));
        assert_eq!(body["message"], "<!channel> ` & @everyone");
    }
}
