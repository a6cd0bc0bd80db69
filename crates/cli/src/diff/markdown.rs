//! A report for a pull request's comment. Text from the input is only ever inside code, where it stays text.

use std::{
    cmp::Reverse,
    fmt::{self, Display, Formatter, Write},
};

use capi_label_sync_judge::report::{Entry, FieldChange, LabelChange, Report, Verdict};

use super::words;
use crate::markdown::{MAX_LENGTH, code, prose};

const MAX_LINES_IN_SECTION: usize = 50;

pub struct Markdown<'a>(pub &'a Report);

impl Display for Markdown<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let report = self.0;
        writeln!(f, "### {}\n\n{}", words::conclusion(report), words::counts(report))?;
        let unjudged =
            report.unjudged.iter().map(|it| format!("\n**Can't judge** {}\n", prose(&words::unjudged(it))));
        let warnings = report.warnings.iter().map(|it| format!("\n**Warning:** {}\n", prose(&it.message)));
        let is_quiet = |entry: &Entry| entry.verdict == Verdict::Unchanged && !words::has_details(entry);
        let mut entries: Vec<_> = report.entries().filter(|entry| !is_quiet(entry)).collect();
        // The worst come first, so that they are never the ones left out.
        entries.sort_by_key(|entry| {
            Reverse((entry.verdict >= Verdict::Removed, entry.disruptive, entry.verdict))
        });

        let total = report.unjudged.len() + report.warnings.len() + entries.len();
        let mut length = 0;
        for (written, block) in unjudged.chain(warnings).chain(entries.into_iter().map(block)).enumerate() {
            length += block.len();
            if length > MAX_LENGTH {
                return writeln!(
                    f,
                    "\n**{} more are left out for length.** The text form has them all.",
                    total - written
                );
            }
            f.write_str(&block)?;
        }
        Ok(())
    }
}

fn block(entry: &Entry) -> String {
    let mut block = format!(
        "\n#### {} {}{}: {}{}\n",
        prose(&entry.kind),
        code(&format!("{}/{}", entry.namespace, entry.name)),
        prose(&words::whereabouts(entry)),
        words::verdict(entry.verdict),
        words::meaning(entry)
    );
    section(&mut block, "Replaces Machines:", entry.rollout_fields.iter().map(field));
    section(&mut block, "Because of:", entry.causes.iter().map(|cause| prose(&words::cause(cause))));
    section(&mut block, "Changes in place:", entry.in_place_fields.iter().map(field));
    for (sort, heading) in words::NODE_SECTIONS {
        let changes = entry.node_changes.iter().filter(|it| it.field == sort);
        section(&mut block, heading, changes.map(|it| key(&it.change, it.disruptive)));
    }
    if let Some(recipe) = &entry.in_place_alternative {
        let changes = recipe.kubelet_labels.iter().chain(&recipe.kubelet_taints);
        section(&mut block, words::kubelet_heading(recipe), changes.map(|change| key(change, false)));
        if let Some((advice, commands)) = words::recipe(entry, recipe) {
            // The commands have only valid names, keys and values, and so no backtick.
            let _ = writeln!(block, "\n{}\n\n```sh\n{commands}\n```", prose(&advice));
        }
    }
    section(&mut block, "Warnings:", entry.warnings.iter().map(|it| prose(&it.message)));
    block
}

fn section(block: &mut String, heading: &str, mut lines: impl Iterator<Item = String>) {
    let mut shown: Vec<_> = lines.by_ref().take(MAX_LINES_IN_SECTION).collect();
    match lines.count() {
        0 => {}
        more => shown.push(format!("and {more} more")),
    }
    if !shown.is_empty() {
        let _ = writeln!(block, "\n{heading}\n\n- {}", shown.join("\n- "));
    }
}

fn field(change: &FieldChange) -> String {
    let [old, new] = [&change.old, &change.new].map(|it| code(&words::value(it.as_deref())));
    format!("{}: {old} → {new}", code(&words::field(change)))
}

fn key(change: &LabelChange, is_disruptive: bool) -> String {
    let mark = if is_disruptive { " **disruptive**" } else { "" };
    format!("{} from {}{mark}", code(&words::key(change)), prose(&change.source))
}
