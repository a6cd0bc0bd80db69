//! A target, and what a run says of it.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Met,
    Missed,
    /// What it is compared with wasn't measured.
    NotJudged,
}

pub struct Target {
    pub aim: String,
    pub measured: String,
    pub verdict: Verdict,
}

pub(super) fn target(aim: impl Into<String>, measured: impl Into<String>, met: bool) -> Target {
    let verdict = if met { Verdict::Met } else { Verdict::Missed };
    Target { aim: aim.into(), measured: measured.into(), verdict }
}
