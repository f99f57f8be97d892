//! Sends notices to Slack and to webhooks. It reads the history as a client does, so no receiver can delay a repair.

mod delivery;
mod notifier;
mod outbox;
mod receiver;
mod settings;
mod slack;
mod webhook;

pub use notifier::Notifier;
pub use receiver::Receivers;
pub use settings::ReceiverSettings;
