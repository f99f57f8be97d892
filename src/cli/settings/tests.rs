use clap::Command;
use proptest::prelude::*;

use super::*;

const EXAMPLE: &str = include_str!("../../../deploy/settings.toml");

fn parse(text: &str) -> Result<DaemonOptions> {
    DaemonOptions::parse(text, Path::new("s.toml"))
}

#[test]
fn the_example_has_the_defaults() {
    let example = parse(EXAMPLE).unwrap();
    assert_eq!(example.for_engine(), DaemonOptions::default().for_engine());
    assert_eq!((example.listen, example.log_format), (None, Some(LogFormat::default())));
}

#[test]
fn the_example_has_every_flag_and_its_help_has_the_same_default() {
    for flag in DaemonOptions::augment_args(Command::new("daemon")).get_arguments() {
        let (name, help) = (flag.get_long().unwrap(), flag.get_help().unwrap().to_string());
        let value = EXAMPLE.lines().find_map(|line| line.strip_prefix(&format!("{name} = ")));
        match value {
            Some(value) => {
                assert!(help.ends_with(&format!("[default: {}]", value.trim_matches('"'))), "{help}")
            }
            None => assert!(EXAMPLE.contains(&format!("\n# {name} = ")), "{name} is not in the example"),
        }
    }
}

#[test]
fn flags_win_and_the_file_fills_the_rest() {
    let flags = DaemonOptions { concurrency: "2".parse().ok(), ..DaemonOptions::default() };
    let file = "concurrency = 9\npoll-interval = '2s'\ndrift-interval = '0s'\nsurvey-interval = '3s'\n\
        longest-backoff = '4s'";
    let expected = Settings {
        requests_at_once: 2,
        poll_interval: Duration::from_secs(2),
        drift_interval: None,
        reference_scan_interval: Duration::from_secs(3),
        longest_backoff: Duration::from_secs(4),
    };
    assert_eq!(flags.or(parse(file).unwrap()).for_engine(), expected);
}

#[test]
fn a_byte_order_mark_and_crlf_are_harmless() {
    assert_eq!(
        parse(&format!("\u{feff}{}", EXAMPLE.replace('\n', "\r\n"))).unwrap(),
        parse(EXAMPLE).unwrap()
    );
}

#[test]
fn a_bad_line_is_refused_with_its_number_and_key() {
    for (line, expected) in [
        ("concurency = 4", "there is no setting `concurency`, expected one of `observe`"),
        ("[intervals]", "there is no setting `intervals`"),
        ("concurrency = 0", "concurrency: expected a number from 1 to 1000"),
        ("concurrency = -1", "concurrency: expected a number"),
        ("concurrency = 'many'", "concurrency: expected a number"),
        ("poll-interval = 30", "poll-interval: expected a duration"),
        ("poll-interval = 30s", "poll-interval: "),
        ("poll-interval = '0s'", "poll-interval: expected a duration above zero"),
        ("drift-interval = '99999999h'", "drift-interval: expected a duration up to"),
        ("log-format = 'xml'", "log-format: unknown variant `xml`, expected `text` or `json`"),
        ("retention = '-30d'", "retention: expected an age"),
        ("retention = '1 month'", "retention: expected an age"),
        ("listen = ':9464'", "listen: expected an IP address and a port"),
        ("longest-backoff = '2m'", "longest-backoff: duplicate key"),
    ] {
        let message =
            parse(&format!("\u{feff}# é\r\nlongest-backoff = '1m'\r\n{line}\r\n")).unwrap_err().message;
        assert!(message.starts_with(&format!("s.toml:3: {expected}")), "{message}");
    }
}

proptest! {
    #![proptest_config(wherefore_test_support::seeded())]

    #[test]
    fn any_edit_is_read_or_refused_with_a_line(at in 0..EXAMPLE.len(), inserted in "[é\"'=#\\[\\]\r\n .a0]{1,4}") {
        if let Err(error) = parse(&[&EXAMPLE[..at], &inserted, &EXAMPLE[at..]].concat()) {
            let line = error.message.split(':').nth(1).unwrap().parse::<usize>().unwrap();
            prop_assert!(line > EXAMPLE[..at].matches('\n').count(), "{error}");
        }
    }
}
