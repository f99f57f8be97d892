//! Requests and answers, in the protocols of its services.

use std::collections::BTreeMap;

use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

pub(super) type Answer = Result<Value, Refusal>;

#[derive(Debug)]
pub(super) struct Refusal {
    pub status: u16,
    pub code: &'static str,
    pub message: String,
}

impl Refusal {
    pub fn new(status: u16, code: &'static str, message: impl Into<String>) -> Self {
        Self { status, code, message: message.into() }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(400, "ValidationError", message)
    }

    pub fn unknown_action(call: &Call) -> Self {
        Self::new(400, "InvalidAction", format!("the fake does not know {}:{}", call.service, call.action))
    }
}

#[derive(Clone, Debug)]
pub struct Call {
    pub service: String,
    pub action: String,
    /// The access key id that signed it.
    pub key: String,
    pub region: String,
    /// The form and the query, with names such as `Tags.member.1.Key`. For EKS also `name` and `nodegroupName`.
    pub fields: BTreeMap<String, String>,
    pub path: String,
    pub body: String,
}

impl Call {
    pub(super) fn read(head: &Parts, body: String) -> Self {
        let authorization = head.headers.get("authorization").map_or("", |value| value.to_str().unwrap());
        let scope = authorization.split_once("Credential=").unwrap_or_default().1;
        let [key, region, service] = [0, 2, 3].map(|at| scope.split('/').nth(at).unwrap_or_default().into());
        let (path, fields) = (head.uri.path().into(), decode(head.uri.query().unwrap_or_default()));
        let mut call = Self { service, action: String::new(), key, region, fields, path, body };
        call.action = match (call.service.as_str(), head.method.as_str()) {
            ("eks", method) => super::eks::route(method, &call.path, &mut call.fields).into(),
            ("cloudtrail" | "logs", _) => {
                head.headers["x-amz-target"].to_str().unwrap().split_once('.').unwrap().1.into()
            }
            ("s3", "PUT") => "PutObject".into(),
            ("s3", _) => "GetObject".into(),
            _ => {
                call.fields = decode(&call.body);
                call.text("Action").into()
            }
        };
        call
    }

    pub fn get(&self, field: &str) -> Option<&str> {
        self.fields.get(field).map(String::as_str)
    }

    /// Empty if the field was not sent.
    pub fn text(&self, field: &str) -> &str {
        self.get(field).unwrap_or_default()
    }

    /// The values of the fields that match a pattern such as `Tags.member.#.Key`.
    pub fn list(&self, pattern: &str) -> Vec<String> {
        (1..).map_while(|n: u32| self.fields.get(&pattern.replace('#', &n.to_string())).cloned()).collect()
    }

    /// The page of `items` that the call asks for, and the token of the next.
    pub(super) fn page(&self, items: Vec<Value>, size: usize) -> (Vec<Value>, Option<String>) {
        let start = self.get("NextToken").or(self.get("nextToken")).map_or(0, |token| token.parse().unwrap());
        let next = (start + size < items.len()).then(|| (start + size).to_string());
        (items.into_iter().skip(start).take(size).collect(), next)
    }

    pub(super) fn respond(&self, answer: Answer) -> Response {
        let Self { action, service, .. } = self;
        let body = match (answer, service.as_str()) {
            (Err(refusal), _) => return self.refuse(&refusal),
            (Ok(answer), "eks" | "cloudtrail" | "logs") => answer.to_string(),
            (Ok(answer), "s3") => answer.as_str().unwrap_or_default().into(),
            (Ok(answer), "ec2") => xml(&json!({format!("{action}Response"): answer}), "item"),
            (Ok(answer), _) => {
                xml(&json!({format!("{action}Response"): {format!("{action}Result"): answer}}), "member")
            }
        };
        body.into_response()
    }

    fn refuse(&self, Refusal { status, code, message }: &Refusal) -> Response {
        let error = json!({"Error": {"Code": code, "Message": message}});
        let body = match self.service.as_str() {
            "eks" | "cloudtrail" | "logs" => json!({"message": message}).to_string(),
            "s3" => xml(&error, ""),
            "ec2" => xml(&json!({"Response": {"Errors": error}}), ""),
            _ => xml(&json!({"ErrorResponse": error}), ""),
        };
        (StatusCode::from_u16(*status).unwrap(), [("x-amzn-errortype", *code)], body).into_response()
    }
}

pub(super) fn decode(form: &str) -> BTreeMap<String, String> {
    form_urlencoded::parse(form.as_bytes()).into_owned().collect()
}

/// A string as it is, and anything else as JSON.
pub(super) fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

pub(super) fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

/// CloudFormation gives templates and outputs back like this.
pub(super) fn ascii(text: &str) -> String {
    text.replace(|letter: char| !letter.is_ascii(), "?")
}

/// Leaves out nulls.
fn xml(value: &Value, list_tag: &str) -> String {
    let element = |name: &str, value| format!("<{name}>{}</{name}>", xml(value, list_tag));
    match value {
        Value::Object(fields) => fields
            .iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(name, value)| element(name, value))
            .collect(),
        Value::Array(items) => items.iter().map(|item| element(list_tag, item)).collect(),
        scalar => plain(scalar).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"),
    }
}
