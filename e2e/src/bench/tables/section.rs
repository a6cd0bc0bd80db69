//! A titled table, and the cells that several share.

use crate::bench::numbers::seconds;
use crate::bench::results::{Sample, Usage};

pub(super) type Rows = Vec<Vec<String>>;

/// The cells for CPU and memory.
pub(super) fn usage(usage: Option<Usage>) -> [String; 2] {
    usage.map(|it| [seconds(it.cpu), format!("{:.1} MiB", it.peak)]).unwrap_or_default()
}

pub(super) fn report_rate(sample: &Sample) -> String {
    format!("{:.2}", f64::from(sample.report_writes) / sample.seconds)
}

/// Nothing, when there are no rows.
pub(super) fn section(title: &str, note: &str, header: &str, rows: &Rows) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let rule = vec!["---"; header.split('|').count()].join(" | ");
    let lines = [header.to_owned(), rule].into_iter().chain(rows.iter().map(|row| row.join(" | ")));
    let table: Vec<_> = lines.map(|line| format!("| {line} |\n")).collect();
    format!("## {title}\n\n{note}\n\n{}\n", table.concat())
}

/// The cells for the CPU of the management server, the workload servers and etcd.
pub(super) fn servers_cpu(sample: &Sample) -> [String; 3] {
    sample.cost.servers_cpu.map(|it| [it.management, it.workload, it.etcd].map(seconds)).unwrap_or_default()
}
