//! The header in which a client says who it is, beyond the uid that the socket shows.

use axum::extract::Request;
use http::HeaderValue;
use wherefore_model::{Actor, Caller, Error};
use wherefore_query::without_credentials;

use crate::error::Handled;

pub const HEADER: &str = "wherefore-caller";
const LONGEST_NAME: usize = 512;

/// As a query string, since a name need not be ASCII.
pub fn encode(Caller { user, role, claimed }: &Caller) -> String {
    let pairs = [("user", user), ("role", role), ("claimed", claimed)];
    let given = pairs.into_iter().filter_map(|(key, value)| Some((key, value.as_ref()?)));
    form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish()
}

/// Adds what the header says to the request's actor.
pub async fn identify(mut request: Request) -> Handled<Request> {
    let caller = request.headers().get(HEADER).map(decode).transpose()?.unwrap_or_default();
    request
        .extensions_mut()
        .get_mut::<Actor>()
        .into_iter()
        .for_each(|actor| actor.caller.clone_from(&caller));
    Ok(request)
}

pub fn decode(header: &HeaderValue) -> Handled<Caller> {
    let mut caller = Caller::default();
    for (key, name) in form_urlencoded::parse(header.as_bytes()) {
        let member = match &*key {
            _ if name.len() > LONGEST_NAME => {
                return Err(
                    Error::input(format!("a caller's name has more than {LONGEST_NAME} bytes")).into()
                );
            }
            "user" => &mut caller.user,
            "role" => &mut caller.role,
            "claimed" => &mut caller.claimed,
            _ => {
                return Err(Error::input(format!("{HEADER} has no member {key}"))
                    .hint("it takes: user, role, claimed")
                    .into());
            }
        };
        // A pipeline's URL may have a token in it.
        *member = Some(without_credentials(name.into())).filter(|name| !name.is_empty());
    }
    Ok(caller)
}
