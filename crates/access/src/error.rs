//! Why a request failed, in a fixed vocabulary that is safe to put in a report or a metric.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Failure {
    #[error("the object was changed by someone else first")]
    Conflict,
    #[error("the server answered 404 Not Found")]
    NotFound,
    #[error("the server did not accept the credentials")]
    Unauthorized,
    #[error("the server answered 403 Forbidden")]
    Forbidden,
    #[error("the watch expired")]
    Expired,
    #[error("the server answered 429 Too Many Requests")]
    Throttled,
    #[error("the server refused the request with HTTP {0}")]
    Rejected(u16),
    #[error("the server failed with HTTP {0}")]
    Server(u16),
    #[error("the server did not answer in time")]
    TimedOut,
    #[error("the server's answer is over the size limit")]
    TooLarge,
    #[error("the server's answer can't be decoded")]
    Undecodable,
    #[error("the TLS handshake failed")]
    Tls,
    #[error("the connection failed")]
    Unreachable,
}

impl Failure {
    /// A metric's label value.
    pub fn cause(self) -> &'static str {
        match self {
            Self::Conflict => "conflict",
            Self::NotFound => "not_found",
            Self::Unauthorized | Self::Forbidden => "denied",
            Self::Throttled => "throttled",
            Self::Rejected(_) | Self::Expired => "rejected",
            Self::Server(_) => "server",
            Self::TimedOut => "timeout",
            Self::TooLarge | Self::Undecodable => "bad_answer",
            Self::Tls | Self::Unreachable => "unreachable",
        }
    }

    /// The object moved on or went away, which a watch is about to show.
    pub fn is_race(self) -> bool {
        matches!(self, Self::Conflict | Self::NotFound)
    }

    /// The server looked at a write, and turned it down for its content or for who sent it.
    #[doc(hidden)]
    pub fn is_rejection(self) -> bool {
        matches!(self, Self::Forbidden | Self::Rejected(_))
    }

    pub(crate) fn of_code(code: u16) -> Self {
        match code {
            401 => Self::Unauthorized,
            403 => Self::Forbidden,
            404 => Self::NotFound,
            409 => Self::Conflict,
            410 => Self::Expired,
            429 => Self::Throttled,
            400..=499 => Self::Rejected(code),
            500..=599 => Self::Server(code),
            _ => Self::Undecodable,
        }
    }

    /// Looks through the layers of wrapping for something that we can name.
    fn within(error: &(dyn std::error::Error + 'static)) -> Option<Self> {
        if let Some(failure) = error.downcast_ref::<Self>() {
            return Some(*failure);
        }
        if error.downcast_ref::<hyper::Error>().is_some_and(hyper::Error::is_timeout) {
            return Some(Self::TimedOut);
        }
        if error.is::<rustls::Error>() {
            return Some(Self::Tls);
        }
        // An io::Error's `source` skips the error that it wraps.
        let wrapped = error.downcast_ref::<std::io::Error>().and_then(std::io::Error::get_ref);
        wrapped.and_then(|inner| Self::within(inner)).or_else(|| Self::within(error.source()?))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub failure: Failure,
    /// The management API server's own words. A workload server's are never kept.
    detail: Option<String>,
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self { failure, detail: None }
    }
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self {
                failure: Failure::of_code(status.code),
                detail: Some(status.message.chars().take(500).collect()),
            },
            // A decoding error quotes what it read, and that may be a Secret.
            kube::Error::SerdeError(_) | kube::Error::FromUtf8(_) => Failure::Undecodable.into(),
            other => Failure::within(&other).unwrap_or(Failure::Unreachable).into(),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.detail {
            Some(detail) if !detail.is_empty() => write!(f, "{} ({detail})", self.failure),
            _ => self.failure.fmt(f),
        }
    }
}

impl std::error::Error for Error {}

/// For the answer to a JSON Patch. A failed `test` is a 422 that names no object and no cause, unlike one from
/// validation or admission.
pub(crate) fn of_tested_write(error: kube::Error) -> Error {
    if let kube::Error::Api(status) = &error
        && (status.code, status.reason.as_str()) == (422, "Invalid")
        && status.details.as_ref().is_some_and(|details| details.name.is_empty() && details.causes.is_empty())
    {
        return Failure::Conflict.into();
    }
    error.into()
}

/// Turns "not found" into `None`.
pub(crate) fn optional<T>(result: Result<T, impl Into<Error>>) -> Result<Option<T>, Error> {
    match result.map_err(Into::into) {
        Ok(value) => Ok(Some(value)),
        Err(Error { failure: Failure::NotFound, .. }) => Ok(None),
        Err(error) => Err(error),
    }
}
