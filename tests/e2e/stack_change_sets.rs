//! What CloudFormation says that an update does is shown, and what it would lose is held.

use serde_json::{Value, json};

use crate::support::fake_aws::Fault;
use crate::support::stacks::{stack, stack_of};
use crate::support::{Daemon, FakeAws, Project};

fn shop(stage: &str, database: &str) -> Value {
    json!({
        "parameters": {"Stage": stage},
        "template": {
            "Parameters": {"Stage": {"Type": "String"}},
            "Conditions": {"IsLive": {"Fn::Equals": [{"Ref": "Stage"}, "live"]}},
            "Resources": {
                "Carts": {"Type": "AWS::DynamoDB::Table", "Condition": "IsLive"},
                "Db": {"Type": "AWS::RDS::DBInstance", "Properties": {"DBName": database}},
                "Alerts": {"Type": "AWS::SNS::Topic", "Properties": {"DisplayName": {"Ref": "Stage"}}},
            },
        },
    })
}

fn without(mut spec: Value, logical_id: &str) -> Value {
    spec["template"]["Resources"].as_object_mut().unwrap().remove(logical_id);
    spec
}

fn write(project: &Project, spec: &Value, allowed: &str) {
    let annotations =
        if allowed.is_empty() { json!({}) } else { json!({"wherefore.dev/allow-replace": allowed}) };
    project.write("app.yaml", &stack_of("shop", spec, &annotations));
}

fn deployed(spec: &Value) -> (FakeAws, Project) {
    let aws = FakeAws::start();
    let project = aws.project();
    write(&project, spec, "");
    project.ok("apply -f app.yaml");
    (aws, project)
}

#[test]
fn plan_apply_and_why_list_each_resource_with_its_cause() {
    let aws = FakeAws::start();
    let project = aws.project();
    write(&project, &shop("test", "a"), "");
    project.run("plan -f app.yaml").exits(0).says("add Db (AWS::RDS::DBInstance)").says("if IsLive holds");
    project.ok("apply -f app.yaml");
    assert!(aws.calls_to("CreateChangeSet").is_empty());

    write(&project, &shop("live", "b"), "Db");
    for command in ["plan -f app.yaml", "apply -f app.yaml", "why stack/shop"] {
        let run = project.run(command).exits(0).says("add Carts (AWS::DynamoDB::Table)");
        run.says("replace Db (AWS::RDS::DBInstance): DBName").says("DisplayName (from parameter Stage)");
        assert!(aws.state().leftover_change_sets().is_empty());
    }
    let events = project.events();
    let position = |found: fn(&Value) -> bool| events.iter().position(found).unwrap();
    assert!(
        position(|event| event["outcome"] == "change-set") < position(|event| event["action"] == "update")
    );
}

#[test]
fn a_saved_plan_holds_for_as_long_as_its_change_set_would_be_the_same() {
    let (aws, project) = deployed(&shop("test", "a"));
    write(&project, &shop("test", "b"), "Db");
    project.run("plan -f app.yaml --out p.json").exits(0).says("Replacements:\n  Stack shop: replace Db");
    let colleague = aws.project();
    write(&colleague, &shop("live", "a"), "");
    colleague.ok("apply -f app.yaml --adopt");
    let executed = aws.calls_to("ExecuteChangeSet").len();
    project.run("apply --plan p.json").exits(1).says("the plan is stale").says("Carts");
    assert_eq!(aws.calls_to("ExecuteChangeSet").len(), executed);

    write(&colleague, &shop("live", "b"), "Db");
    colleague.ok("plan -f app.yaml --out p.json");
    colleague.run("apply --plan p.json").exits(0).says("replace Db");
    assert!(aws.state().leftover_change_sets().is_empty());
}

#[test]
fn a_removal_of_data_is_held_however_it_comes_about() {
    let mut renamed = without(shop("live", "a"), "Db");
    renamed["template"]["Resources"]["Database"] = json!({"Type": "AWS::RDS::DBInstance"});
    let (aws, project) = deployed(&shop("live", "a"));
    for (spec, lost) in
        [(shop("test", "a"), "Carts"), (without(shop("live", "a"), "Db"), "Db"), (renamed, "Db")]
    {
        write(&project, &spec, "");
        for command in ["plan", "apply"] {
            project.run(&format!("{command} -f app.yaml")).exits(1).says(&format!("would delete {lost}"));
        }
        project.run("why stack/shop").says(&format!("delete {lost} (AWS::"));
    }
    assert!(aws.state().destroyed.is_empty());
    assert!(aws.state().leftover_change_sets().is_empty());

    write(&project, &without(shop("live", "a"), "Alerts"), "");
    project.run("apply -f app.yaml").exits(0).says("delete Alerts");
    write(&project, &without(without(shop("live", "a"), "Alerts"), "Db"), "Db");
    project.ok("apply -f app.yaml");
    assert_eq!(aws.state().destroyed, ["shop/Alerts", "shop/Db"]);
}

#[test]
fn a_retained_resource_may_leave_its_stack() {
    let mut spec = shop("live", "a");
    spec["template"]["Resources"]["Db"]["DeletionPolicy"] = "Retain".into();
    let (aws, project) = deployed(&spec);
    write(&project, &without(spec, "Db"), "");
    project.run("apply -f app.yaml").exits(0).says("remove Db (AWS::RDS::DBInstance); it is retained");
    assert!(aws.state().destroyed.is_empty());
}

#[test]
fn what_somebody_added_survives_a_repair_an_edit_and_an_adoption() {
    let (aws, project) = deployed(&shop("live", "a"));
    let daemon = project.daemon_with("--poll-interval 200ms");
    aws.state().update_stack("shop", |stack| {
        stack.template["Resources"]["Pager"] = json!({"Type": "AWS::SNS::Topic"})
    });
    project.comes_to_say("status", "a repair would delete Pager");
    daemon.stop();

    write(&project, &without(shop("live", "a"), "Alerts"), "");
    project.run("apply -f app.yaml").exits(1).says("would delete Pager").never_says("would delete Alerts");
    let colleague = aws.project();
    write(&colleague, &shop("live", "a"), "");
    colleague.run("apply -f app.yaml").exits(1).says("adopting it would delete Pager");
    assert!(aws.state().destroyed.is_empty());
}

#[test]
fn allow_replace_counts_only_in_the_apply_that_adds_or_alters_it() {
    let (aws, project) = deployed(&shop("live", "a"));
    write(&project, &shop("live", "b"), "Db");
    aws.state().failing.insert("Db".into(), "no capacity".into());
    project.run("apply -f app.yaml").exits(1).says("no capacity");
    aws.state().failing.clear();
    project.ok("apply -f app.yaml");
    let allowed = project.events().len();

    write(&project, &shop("live", "c"), "Db");
    project.run("apply -f app.yaml").exits(1).says("--replace stack/shop");
    project.run("apply -f app.yaml").exits(1);
    assert_eq!(aws.state().destroyed.len(), 1);
    project.ok("apply -f app.yaml --replace stack/shop");
    project.run(&format!("rollback --to {allowed}")).exits(1).says("would replace Db");
    assert_eq!(aws.state().destroyed.len(), 2);
}

fn nesting(aws: &FakeAws, name: &str) -> Value {
    let inner = json!({
        "Parameters": {"Name": {"Type": "String"}},
        "Resources": {"Db": {"Type": "AWS::RDS::DBInstance", "Properties": {"DBName": {"Ref": "Name"}}}},
    });
    let properties =
        json!({"TemplateURL": aws.state().put_template("inner", &inner), "Parameters": {"Name": name}});
    json!({"template": {"Resources": {"Data": {"Type": "AWS::CloudFormation::Stack", "Properties": properties}}}})
}

#[test]
fn nested_stacks_are_looked_into_or_held_as_unchecked() {
    let aws = FakeAws::start();
    let project = aws.project();
    write(&project, &nesting(&aws, "a"), "");
    project.ok("apply -f app.yaml");
    project.run("apply -f app.yaml").exits(0).says("1 in sync");
    write(&project, &nesting(&aws, "b"), "");
    project.run("apply -f app.yaml").exits(1).says("replace Data/Db (AWS::RDS::DBInstance): DBName");

    aws.state().nested_change_sets_fail = true;
    project.run("apply -f app.yaml").exits(1).says("not checked: Data");
    assert!(aws.state().destroyed.is_empty());

    aws.state().nested_change_sets_fail = false;
    aws.state().failing.insert("Db".into(), "the engine is retired".into());
    write(&project, &nesting(&aws, "b"), "Data/Db");
    project.run("apply -f app.yaml").exits(1).says("Data/Db (AWS::RDS::DBInstance): the engine is retired");
    assert!(aws.state().leftover_change_sets().is_empty());
}

#[test]
fn a_value_that_is_resolved_at_update_time_is_followed_and_explained() {
    let aws = FakeAws::start();
    let project = aws.project();
    aws.state().ssm.insert("/title".into(), "first".into());
    let mut spec = shop("/title", "a");
    spec["template"]["Parameters"]["Stage"]["Type"] = "AWS::SSM::Parameter::Value<String>".into();
    write(&project, &spec, "");
    project.ok("apply -f app.yaml");
    project.ok("plan -f app.yaml --check");
    project.run("apply -f app.yaml").exits(0).says("1 in sync");

    aws.state().ssm.insert("/title".into(), "second".into());
    project.run("plan -f app.yaml --check").exits(3).says("first → second");
    project.run("apply -f app.yaml").exits(0).never_says("drift");
    project.run("why stack/shop").says("resolvedParameters.Stage: first → second");
    assert_eq!(aws.state().stack("shop").operations, 2);
}

#[test]
fn a_change_set_is_not_executed_on_a_stack_that_has_changed_since() {
    let (aws, project) = deployed(&shop("live", "a"));
    write(&project, &without(shop("live", "a"), "Alerts"), "");
    aws.fail("DescribeChangeSet", Fault::BlockReply);
    std::thread::scope(|scope| {
        scope.spawn(|| project.run("apply -f app.yaml").exits(1).says("would delete Logs"));
        aws.awaits_call("DescribeChangeSet");
        aws.state().update_stack("shop", |stack| {
            stack.template["Resources"]["Logs"] = json!({"Type": "AWS::S3::Bucket"})
        });
        aws.restore("DescribeChangeSet");
    });
    assert!(aws.calls_to("ExecuteChangeSet").is_empty());
}

#[test]
fn adoption_keeps_the_tags_and_parameters_that_the_manifest_does_not_name() {
    let aws = FakeAws::start();
    let (project, mut spec) = (aws.project(), shop("live", "a"));
    spec["template"]["Parameters"]["Stage"]["Default"] = "test".into();
    spec["tags"] = json!({"owner": "platform"});
    aws.state().create_stack("shop", &spec);
    (spec["parameters"], spec["tags"]) = (json!({}), json!({"team": "shop"}));
    write(&project, &spec, "");
    project.ok("apply -f app.yaml");
    spec["tags"] = json!({});
    write(&project, &spec, "");
    project.ok("apply -f app.yaml");
    let stack = aws.state().stack("shop").deployed.clone();
    assert_eq!(
        (json!(stack.tags), json!(stack.parameters)),
        (json!({"owner": "platform"}), json!({"Stage": "live"}))
    );
}

#[test]
fn a_template_at_a_url_is_deployed_with_its_role_and_a_previous_value() {
    let aws = FakeAws::start();
    let (project, role) = (aws.project(), "arn:aws:iam::111111111111:role/deploy");
    let url = aws.state().put_template("shop", &shop("", "a")["template"]);
    write(&project, &json!({"templateURL": url, "roleARN": role, "parameters": {"Stage": "live"}}), "");
    project.ok("plan -f app.yaml");
    project.ok("apply -f app.yaml");
    assert_eq!(aws.state().stack("shop").deployed.role.as_deref(), Some(role));

    write(&project, &json!({"templateURL": url, "parameters": {"Stage": {"usePreviousValue": true}}}), "");
    project.ok("apply -f app.yaml");
    aws.state().put_template("shop", &shop("", "b")["template"]);
    project.run("apply -f app.yaml").exits(1).says("would replace Db").never_says("Carts");
}

#[test]
fn a_stack_that_is_declared_under_another_spelling_is_not_deleted() {
    let aws = FakeAws::start();
    let (project, spec) = (aws.project(), shop("live", "orders"));
    let named = |name| stack_of(name, &spec, &json!({}));
    project.apply(&[named("Shop")], "--set shop").exits(0);
    project.apply(&[named("shop")], "--set shop --prune --allow-cascade").exits(0);
    project.ok("plan -f app.yaml --set shop --check");

    project.apply(&[named("SHOP")], "--set other");
    project.run("delete -f app.yaml --allow-cascade").exits(1).says("Stack shop");
    assert!(aws.calls_to("DeleteStack").is_empty());
}

#[test]
fn an_allow_replace_that_is_left_over_allows_nothing() {
    let (aws, project) = deployed(&shop("live", "a"));
    write(&project, &shop("live", "a"), "Db, Carts");
    project.ok("apply -f app.yaml");
    for project in [&project, &aws.project()] {
        write(project, &shop("live", "b"), "Db");
        project.run("apply -f app.yaml").exits(1).says("--replace stack/shop");
    }
    assert!(aws.state().destroyed.is_empty());
}

#[test]
fn only_an_edit_that_reaches_a_nested_stack_may_remove_from_it() {
    let aws = FakeAws::start();
    let (project, topic) = (aws.project(), json!({"Type": "AWS::SNS::Topic"}));
    let publish = |key, resources| aws.state().put_template(key, &json!({"Resources": resources}));
    let apply = |url: &str, note: &str| {
        let resources = json!({
            "Inner": {"Type": "AWS::CloudFormation::Stack", "Properties": {"TemplateURL": url}},
            "Alerts": {"Type": "AWS::SNS::Topic", "Properties": {"DisplayName": note}},
        });
        write(&project, &json!({"template": {"Resources": resources}}), "");
        project.run("apply -f app.yaml")
    };
    let url = publish("first", json!({"Kept": topic, "Pager": topic}));
    apply(&url, "a").exits(0);
    publish("first", json!({"Kept": topic}));
    apply(&url, "b").exits(1).says("would delete Inner/Pager");

    aws.state().undeletable.insert("Pager".into(), "it has subscribers".into());
    apply(&publish("second", json!({"Kept": topic})), "b").exits(0).says("it has subscribers");
    project.run("status").says("Inner/Pager");
}

#[test]
fn an_update_whose_answer_was_lost_is_not_blamed_on_others() {
    let (aws, project) = deployed(&shop("live", "a"));
    let _daemon = project.daemon_with("--poll-interval 200ms");
    aws.state().hold("shop");
    aws.fail_next("ExecuteChangeSet", 1, Fault::LoseReply);
    write(&project, &without(shop("live", "a"), "Alerts"), "");
    let _applying = Daemon::spawn(&mut project.command("apply -f app.yaml"));
    project.comes_to_say("log", "shop UPDATE_IN_PROGRESS");
    aws.state().release("shop");
    project.reaches("stack/shop", "in-sync");
    project.run("why stack/shop").says("delete Alerts").never_says("outside wherefore").never_says("drift");
}

#[test]
fn a_hold_leads_back_to_the_output_that_calls_for_the_change() {
    let aws = FakeAws::start();
    let project = aws.project();
    let mut spec = shop("live", "a");
    spec["template"]["Parameters"]["Name"] = json!({"Type": "String"});
    spec["template"]["Resources"]["Db"]["Properties"]["DBName"] = json!({"Ref": "Name"});
    spec["parameters"]["Name"] = "${stack:paint.Colour}".into();
    let apply = |colour| project.apply(&[stack("paint", colour), stack_of("shop", &spec, &json!({}))], "");
    apply("red").exits(0);
    apply("blue").exits(1).says("would replace Db");
    project.run("why stack/shop").says("red → blue");
}

#[test]
fn a_new_stack_has_no_previous_value() {
    let aws = FakeAws::start();
    let (project, mut spec) = (aws.project(), shop("live", "a"));
    spec["parameters"]["Stage"] = json!({"usePreviousValue": true});
    write(&project, &spec, "");
    project.run("plan -f app.yaml").exits(1).says("no previous value of Stage");
}
