//! Ranges of semantic versions, as Helm and Flux spell them.

pub use semver::Version;
use semver::{Comparator, Op, Prerelease, VersionReq};
use wherefore_model::{Error, Result};

/// Any of its alternatives will do.
pub struct Range(Vec<VersionReq>);

/// With or without a `v` before it.
pub fn version(text: &str) -> Option<Version> {
    text.strip_prefix('v').unwrap_or(text).parse().ok()
}

impl Range {
    pub fn parse(text: &str) -> Result<Self> {
        let alternatives: Option<_> = text.split("||").map(requirement).collect();
        alternatives.map(Self).ok_or_else(|| {
            Error::input(format!("`{text}` is not a range of versions"))
                .hint("write it as 1.x, ~1.2, ^1.2.3 or '>=1.2.0 <2.0.0'")
        })
    }

    /// A pre-release is in it only if the range names one.
    pub fn has(&self, version: &Version) -> bool {
        self.0.iter().any(|required| {
            let mut required = required.clone();
            // The library asks for a pre-release of this very version.
            if !version.pre.is_empty() && required.comparators.iter().any(|it| !it.pre.is_empty()) {
                let (major, minor, patch) = (version.major, Some(version.minor), Some(version.patch));
                let pre = Prerelease::new("0").unwrap_or_default();
                required.comparators.push(Comparator { op: Op::GreaterEq, major, minor, patch, pre });
            }
            required.matches(version)
        })
    }
}

fn requirement(text: &str) -> Option<VersionReq> {
    let text = text.split_once(" - ").map_or(text.into(), |(from, to)| format!(">={from} <={to}"));
    let (mut comparators, mut operator) = (Vec::new(), "");
    for word in text.split([' ', ',']).filter(|word| !word.is_empty()) {
        let (own, number) = word.split_at(word.find(|c| !"<>=~^".contains(c)).unwrap_or(word.len()));
        operator = if own.is_empty() { operator } else { own };
        let number = number.strip_prefix('v').unwrap_or(number);
        match (operator, number) {
            (_, "") => continue,
            ("", "*" | "x" | "X") => comparators.push(">=0.0.0".into()),
            // To the library, a bare version would stand for all later ones too.
            ("", _) => comparators.push(format!("={number}")),
            _ => comparators.push(format!("{operator}{number}")),
        }
        operator = "";
    }
    comparators.join(",").parse().ok().filter(|_| operator.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_has_what_helm_users_expect() {
        let all = ["0.9.0", "v1.2.3", "1.2.10", "1.3.0-rc.1", "1.3.0", "2.0.0"];
        let within = |range| {
            let range = Range::parse(range).unwrap();
            Vec::from_iter(all.into_iter().filter(|it| range.has(&version(it).unwrap()))).join(" ")
        };
        assert_eq!(within("1.2.3"), "v1.2.3");
        assert_eq!(within("1.x"), "v1.2.3 1.2.10 1.3.0");
        assert_eq!(within("~v1.2"), "v1.2.3 1.2.10");
        assert_eq!(within(">= 1.2.4 <2"), "1.2.10 1.3.0");
        assert_eq!(within(">=1.0.0-0, <2.0.0"), "v1.2.3 1.2.10 1.3.0-rc.1 1.3.0");
        assert_eq!(within("0.9 || 1.3.0 - 2.0.0"), "0.9.0 1.3.0 2.0.0");
        assert_eq!(within("*"), "0.9.0 v1.2.3 1.2.10 1.3.0 2.0.0");
        assert!(["", "latest", ">=", "1.2.3 <"].iter().all(|text| Range::parse(text).is_err()));
    }
}
