//! From a URL to a connection's settings. Any part of a malformed URL may be its password, so no refusal quotes one.

use std::convert::Infallible;
use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::Deserialize;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode, TargetSessionAttrs};
use tokio_postgres_rustls::MakeRustlsConnect;
use wherefore_api::{is_loopback_host, read_secret, tls_trusting};
use wherefore_model::{Error, Result};

const PASSWORD_SETTING: &str = "journal-password-file";
/// They go to the client as they are.
const PASSED_ON: [&str; 9] = [
    "application_name",
    "channel_binding",
    "connect_timeout",
    "dbname",
    "host",
    "options",
    "port",
    "sslnegotiation",
    "user",
];
const FORM: &str = "it reads postgres://USER@HOST:5432/DATABASE; in a password, write @ as %40, or use journal-password-file";

#[derive(Clone, PartialEq, Deserialize)]
pub struct DatabaseUrl(String);

impl FromStr for DatabaseUrl {
    type Err = Infallible;

    fn from_str(text: &str) -> std::result::Result<Self, Infallible> {
        Ok(Self(text.into()))
    }
}

impl fmt::Debug for DatabaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("DatabaseUrl")
    }
}

pub struct Settings {
    config: Config,
    password_file: Option<PathBuf>,
    /// `None` without TLS.
    pub(crate) tls: Option<MakeRustlsConnect>,
}

fn refusal(problem: impl Into<String>) -> Error {
    Error::input(problem).at("journal")
}

impl Settings {
    pub fn new(url: &DatabaseUrl, ca_file: Option<&Path>, password_file: Option<&Path>) -> Result<Self> {
        let (mut config, ssl_mode, root_certificate) = parse(url.0.trim())?;
        let hosts = config.get_hosts();
        let is_local = |host: &Host| match host {
            Host::Tcp(name) => is_loopback_host(name),
            Host::Unix(_) => true,
        };
        let ca_file = ca_file.or(root_certificate.as_deref().filter(|file| *file != "system").map(Path::new));
        let mode = match ssl_mode.as_deref() {
            Some("require" | "verify-ca" | "verify-full") => SslMode::Require,
            None if ca_file.is_some() || !hosts.iter().all(is_local) => SslMode::Require,
            Some("disable" | "allow" | "prefer") if !hosts.iter().all(is_local) => {
                let mode = ssl_mode.unwrap_or_default();
                return Err(refusal(format!(
                    "sslmode={mode} is accepted only for loopback or a Unix socket"
                ))
                .hint("leave it out, and name the server's authority in journal-ca-file"));
            }
            Some("disable") if ca_file.is_some() => {
                return Err(refusal("sslmode=disable cannot be used with a certificate authority"));
            }
            Some("disable") => SslMode::Disable,
            None | Some("allow" | "prefer") if hosts.iter().all(|host| matches!(host, Host::Unix(_))) => {
                SslMode::Disable
            }
            None | Some("allow" | "prefer") => SslMode::Prefer,
            Some(_) => return Err(refusal("sslmode is verify-full or disable")),
        };
        // A replica that lags would pass for a database that has lost commits.
        config.ssl_mode(mode).target_session_attrs(TargetSessionAttrs::ReadWrite);
        if config.get_application_name().is_none() {
            config.application_name("wherefore");
        }
        match (config.get_password(), password_file) {
            (Some(_), Some(_)) => {
                return Err(refusal(format!("it has a password, and so has {PASSWORD_SETTING}")));
            }
            (None, None) => drop(std::env::var("PGPASSWORD").map(|password| config.password(password))),
            _ => {}
        }
        let tls = (mode != SslMode::Disable).then(|| tls_trusting(ca_file)).transpose()?.map(|mut tls| {
            // A server that is reached with sslnegotiation=direct insists on it.
            tls.alpn_protocols = vec![b"postgresql".into()];
            MakeRustlsConnect::new(tls)
        });
        let settings = Self { config, password_file: password_file.map(Into::into), tls };
        settings.config().map(|_| settings)
    }

    /// The password is read for each connection, so that it can be rotated.
    pub(crate) fn config(&self) -> Result<Config> {
        let mut config = self.config.clone();
        if let Some(file) = &self.password_file {
            config.password(read_secret(PASSWORD_SETTING, file)?);
        }
        Ok(config)
    }
}

/// With `sslmode` and `sslrootcert`, which the client does not understand as libpq does.
fn parse(url: &str) -> Result<(Config, Option<String>, Option<String>)> {
    let malformed = || refusal("this is no PostgreSQL URL").hint(FORM);
    let rest = url.strip_prefix("postgres://").or(url.strip_prefix("postgresql://")).ok_or_else(malformed)?;
    let (credentials, place) = rest.split_once('@').unwrap_or(("", rest));
    let user = credentials.split(':').next().unwrap_or_default();
    if place.contains('@') || user.contains(['/', '?']) {
        return Err(malformed());
    }
    let (place, query) = place.split_once('?').unwrap_or((place, ""));
    // A parameter in the wrong place would be quoted as part of a name.
    if place.contains(['=', '&']) || user.contains('=') {
        return Err(malformed());
    }
    let (mut passed, mut ssl_mode, mut root_certificate) = (Vec::new(), None, None);
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let value = || form_urlencoded::parse(pair.as_bytes()).next().map(|(_, value)| value.into_owned());
        match pair.split_once('=').ok_or_else(malformed)? {
            ("sslmode", _) => ssl_mode = value(),
            ("sslrootcert", _) => root_certificate = value(),
            ("target_session_attrs", "read-write" | "primary") => {}
            (key, _) if key == "password" || PASSED_ON.contains(&key) => passed.push(pair),
            (key, _) => {
                // A password that has an & in it runs on into this.
                let key = if query.contains("password=") { "one that it has" } else { key };
                return Err(refusal(format!("of the URL's parameters, {key} is not supported"))
                    .hint(format!("it takes: sslmode, sslrootcert, password, {}", PASSED_ON.join(", "))));
            }
        }
    }
    let at = if credentials.is_empty() { "" } else { "@" };
    let config: Config = format!("postgres://{credentials}{at}{place}?{}", passed.join("&"))
        .parse()
        .map_err(|_| malformed())?;
    if [config.get_dbname(), config.get_user()].iter().flatten().any(|name| name.contains("password=")) {
        return Err(malformed());
    }
    if config.get_hosts().is_empty() {
        return Err(refusal("the URL names no host").hint("for a Unix socket, end it with ?host=/FOLDER"));
    }
    Ok((config, ssl_mode, root_certificate))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(url: &str) -> Result<Settings> {
        Settings::new(&url.parse().unwrap(), None, None)
    }

    #[test]
    fn only_loopback_and_sockets_may_do_without_tls() {
        let mode = |url: &str| settings(url).ok().map(|settings| settings.config.get_ssl_mode());
        for local in ["127.0.0.1:5/d?", "localhost/d?", "[::1]/d?", "%2Frun/d?", "/d?host=/run&"] {
            assert_eq!(
                mode(&format!("postgres://u@{local}sslmode=disable")),
                Some(SslMode::Disable),
                "{local}"
            );
        }
        for remote in
            ["db.example/d?", "10.0.0.1/d?", "localhost,db.example/d?", "localhost/d?host=db.example&"]
        {
            for weak in ["disable", "allow", "prefer"] {
                assert_eq!(mode(&format!("postgres://u@{remote}sslmode={weak}")), None, "{remote}");
            }
            for strong in ["", "sslmode=require", "sslmode=verify-full&sslrootcert=system"] {
                assert_eq!(
                    mode(&format!("postgresql://u@{remote}{strong}")),
                    Some(SslMode::Require),
                    "{remote}"
                );
            }
        }
        assert_eq!(mode("postgres://u@localhost/d?hostaddr=10.0.0.1&sslmode=disable"), None);
    }

    #[test]
    fn no_refusal_quotes_a_password() {
        for url in [
            "postgres://u:hunter@hunter@h/d",
            "postgres://u:hunter/d",
            "postgres://h/d?password=hunter@hunter",
            "postgres://h/d?password=a&hunter=b",
            "postgres://h/d?password=a&hunter",
            "postgres://u:hunter@h/d?sslmode=hunter",
            "host=h password=hunter",
            "postgres://u@h/d&password=hunter",
            "postgres://u@h/d;password=hunter",
            "postgres://h?dbname=d?password=hunter",
            "mysql://u:hunter@h/d",
        ] {
            let error = settings(url).err().expect(url);
            assert!(!format!("{error:?}").contains("hunter"), "{error:?}");
        }
        assert!(settings("postgres://h/d?sslcert=a").err().unwrap().message.contains("sslcert"));
        let config = settings("postgres://u:a?b/c%40@h/d").unwrap().config;
        assert_eq!(config.get_password(), Some(&b"a?b/c@"[..]));
    }
}
