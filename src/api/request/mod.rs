//! Refuses a request that no command line could have made, before the engine hears of it.

pub mod body;
pub mod changes;
mod locations;
pub mod parameters;
mod selections;
mod shape;

use axum::body::Body;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use wherefore_model::{Context, Error, Result};

use self::shape::Shape;

pub async fn parse<T: DeserializeOwned + JsonSchema + Send + 'static>(body: Body) -> Result<T> {
    let json = body::read(body).await?;
    // It can take seconds, in which the socket must go on answering.
    tokio::task::spawn_blocking(move || decode(&json)).await.cannot("read the request")?
}

fn decode<T: DeserializeOwned + JsonSchema>(json: &[u8]) -> Result<T> {
    let malformed =
        |cause: &dyn std::fmt::Display| Error::input(format!("the request is malformed: {cause}"));
    Shape::of::<T>().check(json).map_err(|cause| malformed(&cause))?;
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(json))
        .map_err(|cause| malformed(&cause))
}

/// An empty text is more often a variable that was not set than a wish for the default.
fn check_optional(member: &str, text: Option<&str>) -> Result<()> {
    match text {
        Some("") => Err(Error::input(format!("{member} is empty")).hint("give it a value, or leave it out")),
        _ => Ok(()),
    }
}
