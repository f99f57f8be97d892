//! The ways in which a status says that waiting will not help.

use serde_json::Value;
use wherefore_model::object::text;

use super::conditions::{self, TOPOLOGY};
use super::phase;

pub struct Failure {
    pub message: String,
    /// The generation that it is known to be about.
    pub generation: Option<i64>,
}

impl Failure {
    pub fn of(object: &Value) -> Option<Self> {
        let status = &object["status"];
        let generation = status["observedGeneration"].as_i64();
        let of_object = |message| Self { message, generation };
        let of_condition = |condition: &Value| Self {
            message: conditions::describe(condition),
            // The topology's controller is not the one that sets the status's.
            generation: (condition["observedGeneration"].as_i64())
                .or(generation.filter(|_| condition["type"] != TOPOLOGY)),
        };
        // In v1beta2 these fields are never cleared, though the object can recover.
        let deprecated =
            terminal(&status["deprecated"]["v1beta1"]).filter(|_| !conditions::say_ready(object));
        (terminal(status).or(deprecated).map(of_object))
            .or_else(|| {
                conditions::all(object).filter(|found| is_error(object, found)).last().map(of_condition)
            })
            .or_else(|| (phase(object) == "Failed").then(|| of_object("it is in the phase Failed".into())))
    }
}

fn terminal(status: &Value) -> Option<String> {
    match (text(status, "/failureReason"), text(status, "/failureMessage")) {
        ("", "") => None,
        ("", message) => Some(conditions::with_message("its controller gave up".into(), message)),
        (reason, message) => Some(conditions::with_message(reason.into(), message)),
    }
}

/// An error in another condition may pass, and reaches the summary if it matters.
fn is_error(object: &Value, condition: &Value) -> bool {
    let is_severe = condition["severity"] == "Error";
    match (text(condition, "/type"), text(condition, "/status")) {
        ("Stalled", "True") => true,
        // A new Cluster fails like this until its class and templates have arrived.
        (TOPOLOGY, _) if object["spec"]["controlPlaneRef"].is_null() && !conditions::say_ready(object) => {
            false
        }
        (TOPOLOGY, "False") => is_severe || text(condition, "/reason").ends_with("ReconcileFailed"),
        (_, "False") => is_severe && conditions::is_summary(condition),
        _ => false,
    }
}
