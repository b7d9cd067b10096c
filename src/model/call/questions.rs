//! What an agent asks its user, in one shape for every agent.

use serde_json::Value;

/// For each question in order, the labels that were chosen or the words that were typed.
pub type Answers = Vec<Vec<String>>;

#[derive(Clone, Debug, PartialEq)]
pub struct Asking {
    pub text: String,
    /// Each label with its description, which may be empty.
    pub options: Vec<(String, String)>,
    pub takes_several: bool,
}

/// The questions in a call's arguments. Agents nest them differently, and all call them `question`.
pub fn read(arguments: &Value) -> Vec<Asking> {
    let listed = arguments["questions"].as_array().into_iter().flatten();
    std::iter::once(arguments).chain(listed).filter_map(Asking::read).collect()
}

impl Asking {
    fn read(value: &Value) -> Option<Self> {
        let text = value["question"].as_str()?.to_owned();
        let mut options = Vec::new();
        for option in
            value["options"].as_array().or(value["choices"].as_array()).into_iter().flatten()
        {
            let label = option.as_str().or(option["label"].as_str()).unwrap_or_default();
            options.push((
                label.to_owned(),
                option["description"].as_str().unwrap_or_default().to_owned(),
            ));
        }
        if value["type"] == "yesno" {
            options = ["Yes", "No"].map(|label| (label.to_owned(), String::new())).into();
        }
        Some(Self {
            text,
            options,
            takes_several: value["multiSelect"] == true || value["multiple"] == true,
        })
    }

    /// A label in any letter case, labels with commas between where it takes several, or else free text.
    pub fn understand(&self, typed: &str) -> Vec<String> {
        let label = |part: &str| {
            let mut labels = self.options.iter().map(|(label, _)| label);
            let exact = labels.clone().find(|label| *label == part.trim());
            exact
                .or(labels.find(|label| label.to_lowercase() == part.trim().to_lowercase()))
                .cloned()
        };
        let several = if self.takes_several { typed.split(',').map(label).collect() } else { None };
        label(typed)
            .map(|label| vec![label])
            .or(several)
            .unwrap_or_else(|| vec![typed.trim().to_owned()])
    }

    /// The labels that `2` or `1, 3` stand for. None if it is anything else.
    pub fn numbered(&self, typed: &str) -> Option<Vec<&str>> {
        let label = |number: &str| {
            Some(self.options.get(number.parse::<usize>().ok()?.checked_sub(1)?)?.0.as_str())
        };
        let labels: Vec<_> = typed
            .split([',', ' '])
            .filter(|it| !it.is_empty())
            .map(label)
            .collect::<Option<_>>()?;
        (labels.len() == 1 || self.takes_several && !labels.is_empty()).then_some(labels)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_answer_is_a_label_several_labels_or_free_text() {
        let options = json!([{"label": "Red"}, {"label": "Blue"}, "Salt, pepper"]);
        let asked = read(&json!({"questions": [
            {"question": "One?", "options": options},
            {"question": "Some?", "options": options, "multiSelect": true},
        ]}));
        assert_eq!(asked[0].understand(" red "), ["Red"]);
        assert_eq!(asked[0].understand("red, blue"), ["red, blue"]);
        assert_eq!(asked[1].understand("red, blue"), ["Red", "Blue"]);
        assert_eq!(asked[1].understand("salt, pepper"), ["Salt, pepper"]);
        assert_eq!(asked[1].understand("red, or else green"), ["red, or else green"]);
        assert_eq!([asked[0].numbered("2"), asked[0].numbered("1,2")], [Some(vec!["Blue"]), None]);
        assert_eq!(
            [asked[1].numbered("1, 2"), asked[1].numbered("0")],
            [Some(vec!["Red", "Blue"]), None]
        );
    }
}
