//! The times that leader election goes by.

use std::time::Duration;

/// For requests that are on their way when a leader stops, and for clocks that run at different rates.
const MARGIN: Duration = Duration::from_secs(1);
/// `release` waits this long at most to see whether a Lease is still renewed.
const RETRY_LIMIT: Duration = Duration::from_mins(1);
const LONGEST_LEASE: Duration = Duration::from_hours(1);

/// Times with which a leader stops before another may start. The default is Cluster API's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LeaseTimings {
    lease_seconds: i32,
    renew_deadline: Duration,
    retry_period: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum UnsafeTimings {
    #[error("--leader-elect-lease-duration must be a whole number of seconds, and 1h at most")]
    LeaseDuration,
    #[error(
        "--leader-elect-lease-duration must be at least 1s longer than --leader-elect-renew-deadline, or two \
         replicas could write at once"
    )]
    Overlap,
    #[error(
        "--leader-elect-renew-deadline must be over 1.2 times --leader-elect-retry-period, or the leader has no \
         time to renew"
    )]
    NoTimeToRenew,
    #[error("--leader-elect-retry-period must be over 0s and under 1m")]
    RetryPeriod,
}

impl Default for LeaseTimings {
    fn default() -> Self {
        Self {
            lease_seconds: 15,
            renew_deadline: Duration::from_secs(10),
            retry_period: Duration::from_secs(2),
        }
    }
}

impl LeaseTimings {
    /// A standby waits for `lease_duration`. A leader renews every `retry_period`, and stops when it hasn't for
    /// `renew_deadline`.
    pub fn new(
        lease_duration: Duration,
        renew_deadline: Duration,
        retry_period: Duration,
    ) -> Result<Self, UnsafeTimings> {
        let lease_seconds = i32::try_from(lease_duration.as_secs())
            .ok()
            .filter(|_| lease_duration <= LONGEST_LEASE && lease_duration.subsec_nanos() == 0)
            .ok_or(UnsafeTimings::LeaseDuration)?;
        if retry_period.is_zero() || retry_period >= RETRY_LIMIT {
            return Err(UnsafeTimings::RetryPeriod);
        }
        if lease_duration < renew_deadline.saturating_add(MARGIN) {
            return Err(UnsafeTimings::Overlap);
        }
        if renew_deadline <= retry_period * 6 / 5 {
            return Err(UnsafeTimings::NoTimeToRenew);
        }
        Ok(Self { lease_seconds, renew_deadline, retry_period })
    }

    pub(crate) fn lease_seconds(self) -> i32 {
        self.lease_seconds
    }

    /// Counted from when the last good renewal was sent, so that writing stops before anyone else may start.
    pub(crate) fn renew_deadline(self) -> Duration {
        self.renew_deadline
    }

    pub(crate) fn retry_period(self) -> Duration {
        self.retry_period
    }

    /// One request that hangs leaves time for another.
    pub(crate) fn request_deadline(self) -> Duration {
        self.renew_deadline / 2
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_that_could_give_two_leaders_or_none_are_refused() {
        let new = |times: [u64; 3]| {
            let [lease, renew, retry] = times.map(Duration::from_millis);
            LeaseTimings::new(lease, renew, retry)
        };
        assert_eq!(new([15_000, 10_000, 2000]), Ok(LeaseTimings::default()));
        for (times, problem) in [
            ([137_000, 107_000, 26_000], None),
            ([11_000, 10_000, 8000], None),
            ([11_000, 10_001, 2000], Some(UnsafeTimings::Overlap)),
            ([15_000, u64::MAX, 2000], Some(UnsafeTimings::Overlap)),
            ([15_500, 10_000, 2000], Some(UnsafeTimings::LeaseDuration)),
            ([3_601_000, 10_000, 2000], Some(UnsafeTimings::LeaseDuration)),
            ([15_000, 6000, 5000], Some(UnsafeTimings::NoTimeToRenew)),
            ([15_000, 10_000, 0], Some(UnsafeTimings::RetryPeriod)),
            ([300_000, 200_000, 60_000], Some(UnsafeTimings::RetryPeriod)),
        ] {
            assert_eq!(new(times).err(), problem, "{times:?}");
        }
    }
}
