use serde_json::{Value, json};
use wherefore_model::object::{group_of, text};
use wherefore_model::{FieldPath, ResourceId};

use super::{Tokens, pem_line, token, unmarked};
use crate::credentials::replace;

#[track_caller]
fn check(case: Value, spared: &str) {
    let id = ResourceId::new("t", group_of(text(&case, "/apiVersion")), text(&case, "/kind"), "", "n");
    let mut object = serde_json::from_str(&unmarked(&case.to_string())).unwrap();
    let (spared, mut tokens) = (FieldPath::parse_list(spared).unwrap(), Tokens::default());
    let has_replaced = replace(&id, &mut object, &spared, &mut |credential| tokens.token_for(credential));
    assert_eq!(has_replaced, !tokens.0.is_empty());
    assert!(!replace(&id, &mut object, &spared, &mut |credential| panic!("found again: {credential}")));
    mark(&mut object, &tokens);
    assert_eq!(object.to_string(), case.to_string());
}

fn mark(value: &mut Value, tokens: &Tokens) {
    match value {
        Value::String(text) => *text = tokens.put_back(text, "«", "»"),
        Value::Array(items) => items.iter_mut().for_each(|item| mark(item, tokens)),
        Value::Object(members) => members.values_mut().for_each(|member| mark(member, tokens)),
        _ => {}
    }
}

#[test]
fn a_pod() {
    let pod = json!({"apiVersion": "v1", "kind": "Pod",
        "metadata": {"labels": {"token": "blue"}, "annotations": {
            "example.com/api-key": "«fake»", "wherefore.dev/ignore-fields": "password=stays", "wherefore.dev/paused": "password=«fake»", "name": "token=«fake»"}},
        "spec": {
            "nodeSelector": {"token": "blue"},
            "tolerations": [{"key": "token", "value": "blue"}],
            "volumes": [{"name": "token", "secret": {"secretName": "db-password"}}],
            "containers": [{
                "args": ["--password", "«fake»", "--token", "--verbose", "--token=«fake»", "--token-file", "a"],
                "env": [
                    {"name": "LOG_LEVEL", "value": "debug"},
                    {"name": "DB_PASSWORD", "value": "«Two fake words»\n"},
                    {"name": "SECRET_KEY", "value": "«fake»"},
                    {"name": "URL", "value": "postgres://shop:«fake»@db/shop"},
                    {"name": "TOKEN", "value": "$(OTHER)"},
                    {"name": "DB_PASSWORD"}, {"value": "«fake»"},
                    {"name": "DB_PASSWORD", "vaule": "«fake»"},
                    {"name": "DB_PASSWORD=«fake»"},
                    {"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "db", "key": "password"}}}],
                "livenessProbe": {"httpGet": {"httpHeaders": [{"name": "Authorization", "value": "Bearer «fake»"}]}},
            }]},
        "status": {"message": "cannot reach redis://:«fake»@cache"}});
    check(pod, "");
}

#[test]
fn a_custom_resource() {
    let key =
        format!("{}\n«fakefakefake»\n{}\n", pem_line("BEGIN", "PRIVATE KEY"), pem_line("END", "PRIVATE KEY"));
    let release = json!({"apiVersion": "example.com/v1", "kind": "Release", "spec": {
        "users": [{"name": "ops", "passwd": "«fake»", "sudo": "ALL=(ALL) NOPASSWD:ALL"}],
        "files": [{"path": "/etc/a", "content": "a = 1\npassword = «fake»\n"}],
        "values": {"privateKey": key, "password": {"value": "«fake»"}, "token": {"name": "a", "key": "b"},
            "secretKey": "api-key", "secret": "«0fake1fake2fake3fake»", "existingSecret": "db"},
        "extra": [
            {"kind": "Secret", "metadata": {"name": "s"}, "type": "Opaque", "data": {"name": "«ZmFrZQ==»"},
                "stringData": {"a": "«one\ntwo»", "b": "", "c": "{{ .c }}"}},
            {"kind": "ConfigMap", "data": {"a": "plain"}}]}});
    check(release, "");
}

#[test]
fn a_stack() {
    let stack = json!({"apiVersion": "wherefore.dev/v1", "kind": "Stack",
        "spec": {
            "parameters": {"DbPassword": "«fake»", "ApiToken": "****", "Size": "2"},
            "template": {
                "Parameters": {"DbPassword": {"Type": "String", "Default": "«fake»", "Description": "Its password"}},
                "Resources": {"Db": {"Properties": {
                    "MasterUserPassword": "«fake»",
                    "Password": {"Ref": "DbPassword"},
                    "AuthToken": "{{resolve:secretsmanager:a}}",
                    "Environment": [{"Name": "TOKEN", "Value": "«fake»"}, {"Name": "TOKEN", "Value": {"Ref": "A"}}],
                    "Parameters": [{"ParameterKey": "Password", "ParameterValue": "«fake»"}],
                    "UserData": {"Fn::Base64": {"Fn::Sub": "A_TOKEN=${A}\nB_TOKEN=«fake»\n"}}}}},
                "Outputs": {"Password": {"Value": "«fake»"}, "Token": {"Value": {"Fn::GetAtt": "Db.Token"}}}}},
        "status": {"token": "wherefore-12", "outputs": {"Password": "«fake»"},
            "drift": {"resources": {"DbPassword": "MODIFIED"}}}});
    check(stack, "");
}

#[test]
fn a_templates_functions() {
    let properties = json!({
        "Password": {"Fn::If": ["HasPassword", "«fake»", {"Fn::If": ["Other", {"Ref": "A"}, "«fake»"]}]},
        "AdminPassword": {"Fn::Sub": ["«fake»", {"DbPassword": "«fake»"}]},
        "RootPassword": {"Fn::Join": ["", ["{{resolve:secretsmanager:", {"Ref": "A"}, ":SecretString:password}}"]]},
        "OtherPassword": {"Fn::Join": ["-", [{"Ref": "A"}, "suffix"]]},
        "Script": "echo «ZXhwb3J0IFRPS0VOPWZha2U=» ZXhwb3J0IFNJWkU9bGFyZ2U= | base64 -d",
        "UserData": {"Fn::Base64": {"Fn::Join": ["", [
            "export A_TOKEN=", {"Ref": "A"}, "\n", "export B_TOKEN=", "«fake»", "\n", "C_PASSWORD='«fa»", "«ke»'\n"]]}},
    });
    let template = json!({"Resources": {"Node": {"Properties": properties}}});
    check(json!({"apiVersion": "wherefore.dev/v1", "kind": "Stack", "spec": {"template": template}}), "");
}

#[test]
fn kinds_that_are_passed_over() {
    let metadata = json!({"annotations": {"password": "«fake»"}});
    check(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"password": "a"}}), "");
    let crd = json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": metadata, "spec": {"password": "stays"}});
    check(crd, "");
    check(json!({"apiVersion": "wherefore.dev/v1", "kind": "Lookup", "spec": {"token": "stays"}}), "");
}

#[test]
fn spared_fields_stay_with_all_below_them() {
    let object = json!({"apiVersion": "example.com/v1", "kind": "A",
        "metadata": {"annotations": {"token": "stays", "password": "«fake»"}},
        "spec": {"a": {"b": {"token": "stays"}}, "token": "«fake»",
            "env": [{"name": "A_TOKEN", "value": "stays"}, {"name": "B_TOKEN", "value": "«fake»"}]}});
    check(object, "spec.a, spec.env[name=A_TOKEN].value, metadata.annotations.token");
}

#[test]
fn a_long_number_is_handed_over_as_a_number() {
    let mut object = json!({"spec": {"password": 123456, "maxToken": 1000000, "pwd": 12}});
    let mut tokens = Tokens::default();
    let id = ResourceId::new("t", "example.com", "A", "", "n");
    assert!(replace(&id, &mut object, &[], &mut |credential| tokens.token_for(credential)));
    assert_eq!(object, json!({"spec": {"password": token(0), "maxToken": 1000000, "pwd": 12}}));
    assert_eq!(tokens.0, [json!(123456)]);
}
