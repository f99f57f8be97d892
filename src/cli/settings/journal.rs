//! From the daemon's settings to those of a journal in PostgreSQL.

use std::time::Duration;

use wherefore_model::{Error, Result};
use wherefore_postgres::Settings;
use wherefore_store::mirror::SealingKey;

use super::DaemonOptions;
use super::https::{needs, refuse_any};

const LEASE: Duration = Duration::from_secs(15);

pub struct JournalSettings {
    pub database: Settings,
    pub key: SealingKey,
    pub lease: Duration,
    pub advertise_address: Option<String>,
}

impl DaemonOptions {
    pub fn for_journal(&self) -> Result<Option<JournalSettings>> {
        let Some(url) = &self.journal else {
            let given = [
                ("key-file", self.key_file.is_some()),
                ("lease", self.lease.is_some_and(|lease| lease.0 != LEASE)),
                ("journal-password-file", self.journal_password_file.is_some()),
                ("journal-ca-file", self.journal_ca_file.is_some()),
                ("advertise-address", self.advertise_address.is_some()),
            ];
            return refuse_any(given, "journal").map(|()| None);
        };
        let is_host_and_port = |address: &str| {
            address.rsplit_once(':').is_some_and(|(host, port)| {
                !host.is_empty() && !host.contains(['/', '@']) && port.parse::<u16>().is_ok()
            })
        };
        if self.advertise_address.as_deref().is_some_and(|address| !is_host_and_port(address)) {
            return Err(Error::input("advertise-address: expected a host and a port, such as 10.0.0.7:8443"));
        }
        Ok(Some(JournalSettings {
            database: Settings::new(
                url,
                self.journal_ca_file.as_deref(),
                self.journal_password_file.as_deref(),
            )?,
            key: SealingKey::read(self.key_file.as_deref().ok_or_else(|| needs("journal", "key-file"))?)?,
            lease: self.lease.map_or(LEASE, |lease| lease.0),
            advertise_address: self.advertise_address.clone(),
        }))
    }
}
