//! `history`, of our own commands and of others' edits.

use crate::support::Sandbox;
use crate::support::manifests::*;

#[test]
fn each_root_cause_has_one_row_whose_event_leads_to_why_and_to_a_rollback() {
    let sandbox = Sandbox::new("roots");
    let _daemon = sandbox.daemon();
    sandbox.apply(&[config_map("a", "red"), config_map("b", "red")], "--set shop -m =Open").exits(0);
    sandbox.apply(&[config_map("a", "blue"), config_map("b", "red")], "--set shop -m Paint").exits(0);
    sandbox.recolour("cm/b", "pink");
    sandbox.comes_to_say("history", "put back");

    let rows = |flags: &str| sandbox.json(&format!("history {flags}"))["rows"].as_array().unwrap().clone();
    let what =
        |flags: &str| Vec::from_iter(rows(flags).iter().map(|row| row["what"].as_str().unwrap().to_owned()));
    let [open, paint, drift] = [
        "\"=Open\": 2 created",
        "\"Paint\": 1 updated (ConfigMap roots/a)",
        "changed ConfigMap roots/b: data.colour to pink; put back",
    ];
    let events = Vec::from_iter(rows("").iter().map(|row| row["event"].to_string()));
    assert_eq!(what("--set shop -n roots"), [open, paint, drift]);
    assert_eq!(what("cm/b"), [open, drift]);
    assert_eq!(what(&format!("--actor {}", sandbox.user)), [open, paint]);
    assert_eq!(what(&format!("--since {}", events[1])), [paint, drift]);
    assert_eq!(what(&format!("--until {}", events[0])).len(), 1);
    sandbox.run("history -o csv").says("time,who,what,message,impact,event\r\n").says(",\"'=Open\",");

    sandbox.run(&format!("why --event {}", events[1])).says("Paint");
    sandbox.ok(&format!("rollback --to {}", events[0]));
    assert_eq!(sandbox.colour("cm/a"), "red");
}
