//! What follows when `configure` gives a set a service account or an AWS role, or takes one away.

use wherefore_core::set_rules::{AWS_ROLE, IDENTITIES, NOT_ROLLED_BACK, SERVICE_ACCOUNT};
use wherefore_core::state::State;
use wherefore_model::request::ConfigureRequest;
use wherefore_model::text::first_few;
use wherefore_model::{AwsCredentials, Error, EventKind, Location, NewEvent, Result};

use super::Accepted;
use super::confinement::{check_target, needs_role};
use super::guards::check_set;
use super::set_rules::Rules;

/// The rules of `then`, with the identities and the approval of now.
pub fn restored_rules(state: &State, then: &State, set: &str) -> Rules {
    let stays = |(key, _): &(String, String)| NOT_ROLLED_BACK.contains(&key.as_str());
    let earlier = then.rules_of(set).into_iter().filter(|rule| !stays(rule));
    earlier.chain(state.rules_of(set).into_iter().filter(stays)).collect()
}

impl Accepted {
    pub(super) fn follow_identities(
        &mut self,
        state: &State,
        ConfigureRequest { set, location, .. }: &ConfigureRequest,
        [old, new]: [&Rules; 2],
    ) -> Result<()> {
        let role = new.get(AWS_ROLE).cloned().map(AwsCredentials::of_role);
        role.iter().try_for_each(AwsCredentials::check)?;
        for location in state.members_of(set).filter_map(|(id, ..)| state.targets.get(&id.target)) {
            match (location, role.as_ref().and_then(AwsCredentials::account)) {
                (Location::Aws { account, .. }, Some(of_role)) if account != of_role => {
                    return Err(Error::input(format!(
                        "set {set} has stacks in AWS account {account}, and the role is in {of_role}"
                    )));
                }
                (Location::Aws { .. }, None) if new.contains_key(SERVICE_ACCOUNT) => {
                    return Err(needs_role(set));
                }
                (Location::Directory { .. }, _) if new.contains_key(SERVICE_ACCOUNT) => {
                    check_target(state, Some(location.clone()), set)?
                }
                _ => {}
            }
        }
        location.iter().try_for_each(|location| self.place(state, set, location))?;
        if new.get(AWS_ROLE) != old.get(AWS_ROLE) {
            self.choose_credentials(state, Some(set), &role.unwrap_or_default());
        }
        if IDENTITIES.iter().any(|key| new.get(*key) != old.get(*key)) {
            let failing = state.members_of(set).filter(|(_, member, _)| member.attempt.failure.is_some());
            let failing = Vec::from_iter(failing.map(|(id, ..)| id.clone()));
            if old.contains_key(SERVICE_ACCOUNT) && !new.contains_key(SERVICE_ACCOUNT) && !failing.is_empty()
            {
                let names = Vec::from_iter(failing.iter().map(ToString::to_string));
                return Err(Error::input(format!(
                    "what the service account was refused would be written with wherefore's own rights: {}",
                    first_few(&names)
                ))
                .hint("first mend those, or `wherefore forget` them"));
            }
            self.retried.extend(failing);
        }
        Ok(())
    }

    fn place(&mut self, state: &State, set: &str, location: &Location) -> Result<()> {
        check_target(state, Some(location.clone()), set)?;
        let target = self.target(state, location);
        check_set(state, set, Some((&target, location)), &[])?;
        if state.sets.get(set) != Some(&target) {
            self.new_events.push(NewEvent::new(EventKind::SetPlaced { set: set.into(), target }));
        }
        Ok(())
    }
}
