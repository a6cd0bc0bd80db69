//! Progress on stderr: a bar on a terminal, and elsewhere a line for each change.

use std::time::Duration;

use capi_label_sync_plan::Reason;
use indicatif::{ProgressBar, ProgressStyle};

use super::summary::Summary;
use crate::output::{self, Printable};

const TICK: Duration = Duration::from_millis(200);

/// These pass by themselves, and need no advice.
fn is_routine(reason: Reason) -> bool {
    matches!(
        reason,
        Reason::Syncing
            | Reason::CoreHeadStart
            | Reason::DeletionGrace
            | Reason::WaitingForCore
            | Reason::ReportOutdated
            | Reason::NoReport
    )
}

pub struct Progress {
    /// `None` off a terminal.
    bar: Option<ProgressBar>,
    line: String,
    said: String,
}

impl Progress {
    pub fn new() -> Self {
        let bar = Some(ProgressBar::new(0)).filter(|bar| !bar.is_hidden());
        if let Some(bar) = &bar {
            let style = ProgressStyle::with_template("{elapsed:>3} [{bar:24}] {wide_msg}");
            bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> "));
        }
        Self { bar, line: String::new(), said: String::new() }
    }

    pub fn show(&mut self, summary: &Summary) {
        let mut behind = summary.groups.iter().filter(|group| !group.synced);
        let Some(first) = behind.next() else { return };
        let done: u64 =
            summary.groups.iter().filter_map(|it| it.nodes.as_ref()).map(|it| u64::from(it.in_sync)).sum();
        let all: u64 = summary.groups.iter().map(|group| u64::from(group.size)).sum();
        let others = match behind.count() {
            0 => String::new(),
            more => format!(" and {more} more"),
        };
        let reason = Printable(&first.reason);
        let line = format!("{done} of {all} Nodes in sync, waiting for {} ({reason}){others}", first.name);
        match &self.bar {
            Some(bar) => {
                bar.update(|state| {
                    state.set_len(all.max(1));
                    state.set_pos(done);
                });
                bar.set_message(line.clone());
                if self.line.is_empty() {
                    bar.enable_steady_tick(TICK);
                }
            }
            None if line != self.line => output::remark(&line),
            None => {}
        }
        self.line = line;

        let is_stuck = |reason: &str| !Reason::parse(reason).is_some_and(is_routine);
        if let Some(stuck) = summary.groups.iter().find(|group| !group.synced && is_stuck(&group.reason)) {
            let message = stuck.obstacles.first().map_or(&stuck.message, |obstacle| &obstacle.message);
            self.say(&format!("{}: {message}", stuck.name));
        }
    }

    /// Something to read while waiting. It isn't repeated.
    pub fn say(&mut self, text: &str) {
        if self.said != text {
            text.clone_into(&mut self.said);
            match &self.bar {
                Some(bar) => bar.suspend(|| output::remark(text)),
                None => output::remark(text),
            }
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}
