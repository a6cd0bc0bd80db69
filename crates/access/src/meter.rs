//! Measures an answer as it arrives, before anything is decoded.

use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use crate::Failure;

pub(crate) const MAX_PAGE: usize = 32 * 1024 * 1024;
/// etcd stores no object over 1.5 MiB.
pub(crate) const MAX_OBJECT: usize = 4 * 1024 * 1024;
/// Decoded, `[[0],[0],…]` takes dozens of times its size. So a tenant's server gets one JSON value for each
/// of this many bytes of the limit.
const BYTES_A_VALUE: usize = 32;
/// Lines of a tenant's watch, empty ones and bookmarks included.
const LINES_A_SECOND: u32 = 5_000;
/// A watch that was quiet has saved up no more than this much time for them.
const BURST: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(8);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Server {
    Management,
    Tenants,
}

/// Counts what the caller has to buffer: the whole body, or a watch's current line.
#[derive(Debug, Default)]
pub(crate) struct Meter {
    max_bytes: usize,
    is_tenants: bool,
    by_line: bool,
    bytes: usize,
    values: usize,
    place: Place,
}

#[derive(Clone, Copy, Debug, Default)]
enum Place {
    #[default]
    Outside,
    InString,
    AfterBackslash,
}

impl Meter {
    pub(crate) fn new(max_bytes: usize, server: Server, by_line: bool) -> Self {
        Self { max_bytes, is_tenants: server == Server::Tenants, by_line, ..Self::default() }
    }

    /// Returns how many of a watch's lines this ends.
    pub(crate) fn admit(&mut self, mut data: &[u8]) -> Result<u32, Failure> {
        let mut lines = 0_u32;
        while self.by_line
            && let Some(end) = memchr::memchr(b'\n', data)
        {
            self.add(&data[..end])?;
            (self.bytes, self.values, self.place) = (0, 0, Place::Outside);
            lines = lines.saturating_add(1);
            data = &data[end + 1..];
        }
        self.add(data).map(|()| lines)
    }

    /// The bytes so far of a watch's current line.
    pub(crate) fn unfinished_line(&self) -> usize {
        if self.by_line { self.bytes } else { 0 }
    }

    fn add(&mut self, data: &[u8]) -> Result<(), Failure> {
        self.bytes += data.len();
        let mut rest = if self.is_tenants { data } else { &[] };
        while let Some((byte, after)) = rest.split_first() {
            rest = after;
            match (self.place, byte) {
                (Place::Outside, b',' | b'[' | b'{') => self.values += 1,
                (Place::Outside, b'"') | (Place::AfterBackslash, _) => self.place = Place::InString,
                (Place::InString, b'"') => self.place = Place::Outside,
                (Place::InString, b'\\') => self.place = Place::AfterBackslash,
                (Place::InString, _) => {
                    rest = &rest[memchr::memchr2(b'"', b'\\', rest).unwrap_or(rest.len())..];
                }
                (Place::Outside, _) => {}
            }
        }
        let fits = self.bytes <= self.max_bytes && self.values <= self.max_bytes / BYTES_A_VALUE;
        if fits { Ok(()) } else { Err(Failure::TooLarge) }
    }
}

/// Slows the lines of a tenant's watch.
#[derive(Debug)]
pub(crate) struct Pace {
    /// When the lines so far will have taken their time. `None` for the management cluster.
    paid: Option<Instant>,
}

impl Pace {
    pub(crate) fn new(server: Server) -> Self {
        Self { paid: (server == Server::Tenants).then(Instant::now) }
    }

    pub(crate) fn charge(&mut self, lines: u32) {
        if let Some(paid) = &mut self.paid {
            let now = Instant::now();
            *paid =
                ((*paid).max(now) + Duration::from_secs(1) * lines / LINES_A_SECOND).min(now + LONGEST_WAIT);
        }
    }

    pub(crate) async fn wait(&self) {
        if let Some(paid) = self.paid.filter(|paid| *paid > Instant::now() + BURST) {
            sleep_until(paid - BURST).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fits(server: Server, by_line: bool, text: &str) -> bool {
        let [mut whole, mut bytewise] = [(); 2].map(|()| Meter::new(128, server, by_line));
        let fits = whole.admit(text.as_bytes()).is_ok();
        assert_eq!(text.bytes().all(|byte| bytewise.admit(&[byte]).is_ok()), fits, "{text}");
        fits
    }

    #[test]
    fn a_watch_is_limited_by_the_line_and_anything_else_as_a_whole() {
        let line = format!("{}\n", "x".repeat(128));
        assert!(fits(Server::Management, true, &line.repeat(3)));
        assert!(!fits(Server::Management, true, &format!("{line}x{line}")));
        assert!(!fits(Server::Management, false, &line));
    }

    #[test]
    fn a_tenants_values_are_counted_but_not_what_its_strings_hold() {
        assert!(fits(Server::Tenants, false, "[0,0,0,0]"));
        assert!(!fits(Server::Tenants, false, "[0,0,0,0,0]"));
        assert!(!fits(Server::Tenants, false, r#"["\\",[[{}]]]"#));
        assert!(fits(Server::Tenants, false, r#"["\",,,,,,{{{{[[[["]"#));
        assert!(fits(Server::Management, false, "[0,0,0,0,0]"));
    }

    #[tokio::test(start_paused = true)]
    async fn a_tenants_watch_saves_up_only_a_seconds_worth_of_lines() {
        for (server, seconds) in [(Server::Tenants, 3), (Server::Management, 0)] {
            let mut pace = Pace::new(server);
            tokio::time::advance(Duration::from_mins(1)).await;
            let started = Instant::now();
            for _ in 0..4 {
                pace.charge(LINES_A_SECOND);
                pace.wait().await;
            }
            assert_eq!(started.elapsed().as_secs(), seconds);
        }
    }
}
