//! The patterns of a policy's `include` and `prune`.

use std::fmt;
use std::str::FromStr;

use smol_str::SmolStr;

use crate::key::{check_domain, is_subdomain, serde_as_text};
use crate::{InvalidLabel, LabelKey};

/// An exact key, `domain/*`, or `*.domain/*`, which matches subdomains and not the domain itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyPattern(Form);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Form {
    Exact(LabelKey),
    Domain(SmolStr),
    Subdomains(SmolStr),
}

impl KeyPattern {
    pub fn matches(&self, key: &LabelKey) -> bool {
        match &self.0 {
            Form::Exact(exact) => exact == key,
            Form::Domain(domain) => key.domain() == Some(domain),
            Form::Subdomains(domain) => key.domain().is_some_and(|own| is_subdomain(own, domain)),
        }
    }
}

impl FromStr for KeyPattern {
    type Err = InvalidLabel;

    fn from_str(text: &str) -> Result<Self, InvalidLabel> {
        let Some(domain) = text.strip_suffix("/*") else {
            return text.parse().map(|key| Self(Form::Exact(key)));
        };
        match domain.strip_prefix("*.") {
            Some(parent) => check_domain(parent).map(|()| Self(Form::Subdomains(parent.into()))),
            None => check_domain(domain).map(|()| Self(Form::Domain(domain.into()))),
        }
    }
}

impl fmt::Display for KeyPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Form::Exact(key) => write!(f, "{key}"),
            Form::Domain(domain) => write!(f, "{domain}/*"),
            Form::Subdomains(domain) => write!(f, "*.{domain}/*"),
        }
    }
}

serde_as_text!(KeyPattern);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_matches_only_what_it_names() {
        for (pattern, key, matches) in [
            ("runtime", "runtime", true),
            ("runtime", "example.com/runtime", false),
            ("example.com/*", "example.com/a", true),
            ("example.com/*", "x.example.com/a", false),
            ("example.com/*", "example.com", false),
            ("*.example.com/*", "x.y.example.com/a", true),
            ("*.example.com/*", "example.com/a", false),
            ("*.example.com/*", "xexample.com/a", false),
        ] {
            let parsed: KeyPattern = pattern.parse().unwrap();
            assert_eq!(parsed.matches(&key.parse().unwrap()), matches, "{pattern} on {key}");
            assert_eq!(parsed.to_string(), pattern);
        }
    }

    #[test]
    fn no_pattern_matches_everything() {
        for pattern in ["*", "*/*", "/*", "*./*", "example.com/a*", "*.example.com/a"] {
            assert!(pattern.parse::<KeyPattern>().is_err(), "{pattern}");
        }
    }
}
