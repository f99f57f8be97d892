//! A notice as a message of Slack's incoming webhooks.

use serde_json::{Value, json};
use wherefore_model::notices::{Notice, NoticeData};
use wherefore_model::text::printable;

/// Slack takes 3,000 in a block.
const LONGEST_LINE: usize = 2_900;

pub fn message(Notice { data, .. }: &Notice) -> Value {
    let NoticeData { summary, cause, person, resources, link, event, proposal, .. } = data;
    let mut lines = vec![summary.clone(), format!("Cause: {cause}")];
    lines.extend(person.iter().map(|person| format!("Person: {person}")));
    lines.extend((!resources.is_empty()).then(|| {
        format!(
            "Resources{}: {}",
            if resources.len() < 10 { "" } else { " (up to ten)" },
            resources.join(", ")
        )
    }));
    match (link, proposal) {
        (Some(_), _) => {}
        (None, Some(id)) => lines.push(format!("See: wherefore proposals {id}")),
        (None, None) => lines.extend((*event > 0).then(|| format!("See: wherefore why --event {event}"))),
    }
    let lines = Vec::from_iter(lines.iter().map(|line| shortened(printable(line))));
    let plain =
        |line| json!({"type": "section", "text": {"type": "plain_text", "text": line, "emoji": false}});
    let mut blocks = Vec::from_iter(lines.iter().map(plain));
    blocks.extend(link.iter().map(|link| {
        json!({"type": "section", "text": {"type": "mrkdwn", "text": format!("<{}|Open it in wherefore>", escaped(link))}})
    }));
    let text = Vec::from_iter(lines.iter().chain(link).map(|line| escaped(line))).join("\n");
    json!({"text": text, "mrkdwn": false, "unfurl_links": false, "blocks": blocks})
}

fn shortened(mut line: String) -> String {
    if let Some((end, _)) = line.char_indices().nth(LONGEST_LINE) {
        line.replace_range(end.., " …");
    }
    line
}

/// Or a commit's subject could call on a whole channel.
fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_users_text_stays_text_and_fits_a_block() {
        let cause = format!("<!channel> & *{}*", "é".repeat(5_000));
        let message =
            message(&Notice { data: NoticeData { cause, ..NoticeData::default() }, ..Notice::default() });
        assert!(message["text"].as_str().unwrap().contains("&lt;!channel&gt; &amp; *é"));
        let block = &message["blocks"][1]["text"];
        assert_eq!(
            (&block["type"], block["text"].as_str().unwrap().chars().count()),
            (&json!("plain_text"), 2_902)
        );
    }
}
