//! ProviderIDs that two components spell differently for one instance.

use capi_label_sync_api::ProviderId;

use crate::digest::digest;

/// The scheme and the parts of the path, in lower case.
fn parts(id: &ProviderId) -> Vec<String> {
    id.as_str().split('/').filter(|part| !part.is_empty()).map(str::to_lowercase).collect()
}

/// The same for any two IDs that are near each other.
pub(crate) fn bucket(id: &ProviderId) -> u64 {
    digest(&parts(id).last())
}

/// Whether two IDs differ only in letter case, or by a zone or region that one of them leaves out.
pub fn is_near_miss(a: &ProviderId, b: &ProviderId) -> bool {
    let mut both = [parts(a), parts(b)];
    both.sort_by_key(Vec::len);
    let [short, long] = both;
    let is_short_without = |zone: usize| long[..zone].iter().chain(&long[zone + 1..]).eq(&short);
    a != b && (short == long || (1..long.len().saturating_sub(1)).any(is_short_without))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_case_and_a_missing_zone_make_a_near_miss() {
        for (a, b, is_near) in [
            ("azure:///subscriptions/s/Prod/0", "azure:///subscriptions/s/prod/0", true),
            ("aws:///eu-west-1a/i-1", "aws:///i-1", true),
            ("aws:///eu-west-1a/i-1", "aws:////I-1", true),
            ("gce://project/zone/vm", "gce://project//vm", true),
            ("openstack://RegionOne/7", "openstack:///7", true),
            ("aws:///eu-west-1a/i-1", "aws:///eu-west-1a/i-1", false),
            ("aws:///eu-west-1a/i-1", "aws:///eu-west-1b/i-1", false),
            ("aws:///eu-west-1a/i-1", "aws:///eu-west-1a/i-2", false),
            ("aws:///eu-west-1a/i-1", "aws:///eu-west-1a", false),
            ("aws:///i-1", "gce:///i-1", false),
            ("azure:///subscriptions/s/prod/0", "azure:///0", false),
            ("/", "a", false),
        ] {
            let [a, b] = [a, b].map(ProviderId::from);
            assert_eq!([is_near_miss(&a, &b), is_near_miss(&b, &a)], [is_near; 2], "{a} and {b}");
            assert!(!is_near || bucket(&a) == bucket(&b));
        }
    }
}
