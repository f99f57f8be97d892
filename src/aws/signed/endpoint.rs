//! Where a service is reached.

use wherefore_model::{ProviderError, Retry};

use crate::Account;

/// By the start of a region's name. All other regions are under `amazonaws.com`.
const DOMAINS: [(&str, &str); 6] = [
    ("cn-", "amazonaws.com.cn"),
    ("eusc-", "amazonaws.eu"),
    ("us-iso-", "c2s.ic.gov"),
    ("us-isob-", "sc2s.sgov.gov"),
    ("eu-isoe-", "cloud.adc-e.uk"),
    ("us-isof-", "csp.hci.ic.gov"),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Service {
    CloudTrail,
    Logs,
    Ec2,
    Eks,
    S3,
    Sts,
}

impl Service {
    /// The same in host names, signatures and IAM actions.
    pub fn name(self) -> &'static str {
        match self {
            Self::CloudTrail => "cloudtrail",
            Self::Logs => "logs",
            Self::Ec2 => "ec2",
            Self::Eks => "eks",
            Self::S3 => "s3",
            Self::Sts => "sts",
        }
    }

    /// What goes before an action in `x-amz-target`, for the services that speak JSON at one path.
    pub fn target_prefix(self) -> Option<&'static str> {
        match self {
            Self::CloudTrail => Some("CloudTrail_20131101"),
            Self::Logs => Some("Logs_20140328"),
            _ => None,
        }
    }
}

/// With no slash at its end.
pub fn endpoint(account: &Account, service: Service) -> Result<String, ProviderError> {
    let config = account.config();
    let id = if service == Service::Logs { "cloudwatch_logs" } else { service.name() };
    let variable = format!("AWS_ENDPOINT_URL_{}", id.to_uppercase());
    // As in the SDK, an endpoint set in code comes before the environment's.
    let own = std::env::var(&variable)
        .ok()
        .filter(|url| !url.is_empty() && !config.get_origin("endpoint_url").is_client_config());
    if let Some(url) = own.as_deref().or(config.endpoint_url()) {
        return Ok(url.trim_end_matches('/').to_owned());
    }
    if config.use_fips() == Some(true) || config.use_dual_stack() == Some(true) {
        let message =
            format!("with use_fips_endpoint or use_dualstack_endpoint, {variable} must name the endpoint");
        return Err(ProviderError::new(Retry::Never, message));
    }
    Ok(standard(service, account.region()))
}

pub fn standard(service: Service, region: &str) -> String {
    let domain =
        DOMAINS.iter().find(|(start, _)| region.starts_with(start)).map_or("amazonaws.com", |entry| entry.1);
    format!("https://{}.{region}.{domain}", service.name())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_partition_has_its_domain() {
        assert_eq!(standard(Service::Ec2, "eu-west-1"), "https://ec2.eu-west-1.amazonaws.com");
        assert_eq!(standard(Service::Eks, "us-gov-west-1"), "https://eks.us-gov-west-1.amazonaws.com");
        assert_eq!(standard(Service::S3, "cn-north-1"), "https://s3.cn-north-1.amazonaws.com.cn");
        assert_eq!(standard(Service::Ec2, "us-isob-east-1"), "https://ec2.us-isob-east-1.sc2s.sgov.gov");
    }
}
