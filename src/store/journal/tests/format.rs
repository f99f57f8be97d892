//! The bytes of format 2, and how few of them there are.

use serde_json::{Value, json};

use super::*;

type Commit = Vec<(Vec<u8>, Option<Vec<u8>>)>;

/// Two commits in one run. Whatever zstd writes in future, these must go on being read.
const GOLDEN: &[u8] = include_bytes!("format-2.seg");
const GOLDEN_HEAD: &str = "791bcb7c93df19f0bf1e1438bb2ba6000d2d5cf1faeeb7781ba1433ac97c3958";

fn golden_commits() -> [Commit; 2] {
    let repeated = "a body that the second block takes from the first";
    [vec![entry(repeated), (b"no attachment".into(), None)], vec![entry(repeated)]]
}

#[test]
fn the_golden_segment_is_read() {
    let folder = TempDir::new().unwrap();
    fs::write(Segment::starting_at(folder.path(), 1).path, GOLDEN).unwrap();
    fs::write(folder.path().join("head"), format!("3 {GOLDEN_HEAD}")).unwrap();
    let mut found = Vec::new();
    verify(folder.path(), |_, record| {
        found.push((record.body.clone(), record.attachment.clone()));
        Ok(())
    })
    .unwrap();
    assert_eq!(found, golden_commits().concat());
}

#[test]
fn the_golden_segment_is_written_also_across_a_reopening() {
    let folder = TempDir::new().unwrap();
    for commit in golden_commits() {
        Journal::open(folder.path()).unwrap().commit(commit).unwrap();
    }
    assert_eq!(fs::read(Segment::starting_at(folder.path(), 1).path).unwrap(), GOLDEN);
}

#[test]
fn a_replaced_attachment_is_in_no_prefix_and_its_run_goes_on() {
    let folder = TempDir::new().unwrap();
    let (secret, mut journal) = (noise(1, 64), Journal::open(folder.path()).unwrap());
    for commit in [secret.clone(), entry("between"), secret.clone()] {
        journal.commit([commit]).unwrap();
    }
    // Noise does not compress, so it stands in the file as it is.
    let is_stored = || {
        let bytes = Segment::starting_at(folder.path(), 1).read().unwrap();
        bytes.windows(16).any(|bytes| secret.1.as_ref().unwrap().windows(16).any(|part| part == bytes))
    };
    assert!(is_stored());
    replace_attachments(folder.path(), &[(1, b"gone".into()), (3, b"gone".into())].into()).unwrap();
    assert!(!is_stored());
    assert_eq!(check(folder.path()).unwrap(), journal.head());
    let mut journal = Journal::open(folder.path()).unwrap();
    journal.commit([entry("later")]).unwrap();
    let attachments = [1, 2, 3, 4].map(|seq| journal.committed().read(seq).unwrap().attachment.unwrap());
    assert_eq!(attachments, [&b"gone"[..], b"attached", b"gone", b"attached"]);
}

/// An edit's two commits, as a daemon makes them, from a recorded Deployment with settings of its own.
fn edit(recorded: &[Value; 2], number: u64, seq: Seq) -> [Commit; 2] {
    let noise = |seed: u64| Digest::of(&seed.to_le_bytes()).to_string();
    let own = noise(number % 300);
    let name = format!("service-{}", &own[..6]);
    let [declared, answer] = recorded.clone().map(|mut document| {
        document["metadata"]["name"] = json!(name);
        document["metadata"].get_mut("uid").into_iter().for_each(|uid| *uid = json!(own[6..38]));
        let container = &mut document["spec"]["template"]["spec"]["containers"][0];
        container["image"] = json!(format!("registry.example/{name}:{:.7}", noise(seq)));
        container["env"] =
            json!([{"name": "QUEUE", "value": own[38..50]}, {"name": "SHARD", "value": own[50..]}]);
        document.to_string().into_bytes()
    });
    let digests = [&declared, &answer].map(|document| Digest::of(document));
    let id = json!({"target": "kube:dev", "group": "apps", "kind": "Deployment", "namespace": "shop", "name": name});
    let source = json!({"file": format!("{name}.yaml"), "line": 1, "commit": {"id": noise(!seq)[..40], "dirty": false}});
    let previous = seq.saturating_sub(1800);
    let events = [
        (json!({"type": "change", "command": "apply", "actor": {"uid": 1001, "name": "deploy"}}), None),
        (
            json!({"type": "declared", "resource": id, "set": "shop", "source": source, "edited_line": 18,
                "causes": [seq], "previous": previous + 1, "digest": digests[0]}),
            Some(declared),
        ),
        (json!({"type": "pass", "revision": 1, "seen": seq + 1}), None),
        (
            json!({"type": "decided", "resource": id, "action": "update", "name": name, "uid": own[6..38],
                "intent": digests[0], "causes": [seq + 1]}),
            None,
        ),
        (
            json!({"type": "finished", "resource": id, "outcome": "applied", "causes": [seq + 3],
                "previous": previous + 4, "digest": digests[1]}),
            Some(answer),
        ),
        (json!({"type": "skipped", "resource": id, "reason": "in-sync", "causes": [seq + 4]}), None),
    ];
    let mut entries = Vec::from_iter((seq..).zip(events).map(|(seq, (mut body, document))| {
        let time = jiff::Timestamp::new(
            1_800_000_000 + number as i64,
            fastrand::Rng::with_seed(seq).i32(..).rem_euclid(1_000_000_000),
        );
        (body["seq"], body["time"]) = (json!(seq), json!(time.unwrap()));
        (body.to_string().into_bytes(), document)
    }));
    let results = entries.split_off(4);
    [entries, results]
}

#[test]
fn small_commits_of_deployment_edits_take_under_a_fifth_of_their_json() {
    let recorded = ["declared", "finished"].map(|kind| {
        let lines = include_str!("../../../../replay/drift-fight.jsonl").lines();
        let mut events = lines.map(|line| line.parse::<Value>().unwrap());
        let found = events.find(|event| event["type"] == kind && event["resource"]["kind"] == "Deployment");
        found.unwrap()["document"].take()
    });
    let folder = TempDir::new().unwrap();
    let (mut journal, mut raw) = (Journal::open(folder.path()).unwrap(), 0);
    for number in 0..400 {
        for commit in edit(&recorded, number, journal.head().seq + 1) {
            raw += commit
                .iter()
                .map(|(body, document)| body.len() + document.as_ref().map_or(0, Vec::len))
                .sum::<usize>();
            journal.commit(commit).unwrap();
        }
    }
    let share = journal.writer.as_ref().unwrap().tail.length() as f64 / raw as f64;
    println!("{} bytes for {raw} of JSON: {share:.3}", journal.writer.as_ref().unwrap().tail.length());
    assert!(share < 0.2);
    assert_eq!(check(folder.path()).unwrap().seq, 2400);
}
