//! A source's plan as one comment on a pull request. What matters most comes first, and so is never what is cut.

use anstream::adapter::strip_str;
use wherefore_model::Error;
use wherefore_model::request::CommandResult;
use wherefore_model::sources::RefPlan;
use wherefore_model::text::counted;

use super::markdown::{self, code, fenced};
use super::page::Page;
use super::report::{Parts, causes};

/// GitHub refuses a comment of more than 65,536 characters. The rest is for saying what was cut.
const MOST_BYTES: usize = 64_000;
/// What one part gets if not all fits, so that a changed CRD does not push out all others.
const SHARE: usize = 4_000;
const RESOURCES: &str = "Resources";

#[derive(Default)]
struct Comment {
    text: String,
    /// The most bytes of one part.
    share: usize,
    /// The titles of the parts that lack something, each with how many lines.
    cut: Vec<(String, usize)>,
}

impl Comment {
    fn room(&self) -> usize {
        MOST_BYTES.saturating_sub(self.text.len())
    }

    fn note_cut(&mut self, title: &str, lines: usize) {
        match self.cut.iter_mut().find(|(known, _)| known == title) {
            Some((_, count)) => *count += lines,
            None => self.cut.extend((lines > 0).then(|| (title.into(), lines))),
        }
    }

    /// Adds `lead`, and as many of the lines as fit in `most`.
    fn add(&mut self, title: &str, lead: &str, body: &str, most: usize, wrap: impl Fn(&str) -> String) {
        let block = |kept: &[&str]| format!("{lead}{}\n\n", wrap(&kept.join("\n")));
        let (lines, most) = (Vec::from_iter(body.lines()), most.min(self.room()));
        let counts = Vec::from_iter(1..=lines.len().min(most));
        let fitting = counts.partition_point(|count| block(&lines[..*count]).len() <= most);
        if fitting > 0 {
            self.text += &block(&lines[..fitting]);
        }
        self.note_cut(title, lines.len() - fitting);
    }

    fn list(&mut self, title: &str, items: &str) {
        self.add(title, &format!("**{title}**\n\n"), items, self.share, str::to_owned);
    }
}

fn marker(source: &str) -> String {
    format!("<!-- wherefore-plan:{} -->", source.replace("--", "-_"))
}

/// So that the author reads why, and the comment on an earlier push does not stay and look current.
pub fn failure(source: &str, error: &Error) -> String {
    let reason = Page::drawn(|page| {
        [&error.message].into_iter().chain(&error.hints).for_each(|line| page.plain(line))
    });
    let reason = String::from_iter(strip_str(&reason).to_string().chars().take(SHARE));
    format!("{}\n### No plan could be made\n\n{}\n", marker(source), fenced(&reason))
}

pub fn comment(parts: &Parts, plan: &RefPlan) -> String {
    let whole = fitted(parts, plan, MOST_BYTES);
    let Comment { text, cut, .. } = if whole.cut.iter().all(|(title, _)| title == RESOURCES) {
        whole
    } else {
        fitted(parts, plan, SHARE)
    };
    if cut.is_empty() {
        return text;
    }
    let cut = Vec::from_iter(
        cut.iter().map(|(title, lines)| format!("{} of \"{title}\"", counted(*lines, "line"))),
    );
    format!(
        "{text}\n**Cut to fit a comment:** {}. For the whole, run the plan with `-o text`.\n",
        cut.join(", ")
    )
}

fn fitted(parts: &Parts, plan: &RefPlan, share: usize) -> Comment {
    let heading = markdown::heading(parts).join("\n\n");
    let text = format!(
        "{}\n{heading}\n\nSource {}: {}\n\n",
        marker(&plan.source),
        code(&plan.source),
        code(&plan.subject)
    );
    let mut comment = Comment { text, share, cut: Vec::new() };
    let items = |lines: &[String]| String::from_iter(lines.iter().map(|line| format!("- {}\n", code(line))));
    for (title, result) in [("Failures", CommandResult::Failed), ("Held", CommandResult::Held)] {
        let actions = parts.report.actions.iter().filter(|action| action.result == result);
        comment.list(
            title,
            &items(&Vec::from_iter(actions.map(|action| format!("{}: {}", action.resource, action.message)))),
        );
    }
    comment.list("The sync would wait for `--accept`", &items(&plan.holds));
    for section in markdown::summary(parts).chunks_exact(2) {
        comment.list(section[0].trim_matches('*'), &section[1]);
    }
    comment.list("Notes", &items(&parts.report.notes));
    // The short ones first have their room.
    let (sections, mut tail) = (causes::sections(plan), Comment::default());
    for section in sections.iter().filter(|section| section.heading.is_none()) {
        let most = comment.room().saturating_sub(tail.text.len()).min(share);
        tail.add(
            section.title,
            &format!("**{}**\n\n", section.title),
            &strip_str(&section.body).to_string(),
            most,
            fenced,
        );
    }
    let mut title = format!("**{}**\n\n", causes::BY_LINE);
    for (heading, section) in sections.iter().filter_map(|section| Some((section.heading.as_ref()?, section)))
    {
        let (lead, length) = (format!("{title}{}\n\n", code(heading)), comment.text.len());
        let most = comment.room().saturating_sub(tail.text.len()).min(share);
        comment.add(section.title, &lead, &strip_str(&section.body).to_string(), most, fenced);
        if comment.text.len() > length {
            title.clear();
        }
    }
    comment.text += &tail.text;
    comment.cut.extend(tail.cut);
    let resources = markdown::resources(parts).join("\n\n") + "\n";
    match resources.len() <= comment.room() {
        true => comment.text += &resources,
        false => comment.note_cut(RESOURCES, resources.lines().count()),
    }
    comment
}
