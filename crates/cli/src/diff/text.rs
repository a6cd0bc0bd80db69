//! A report for a terminal or a CI log.

use std::fmt::{self, Display, Formatter};

use anstyle::Style;
use capi_label_sync_judge::report::{Entry, FieldChange, LabelChange, Report, Verdict, Warning};

use super::words;
use crate::output::{BAD, BOLD, DIM, GOOD, Printable, WARN, line};

pub struct Text<'a>(pub &'a Report);

impl Display for Text<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let report = self.0;
        let mut spaced = true;
        for entry in report.entries() {
            // One-line entries stay together; longer ones get room.
            let long = words::has_details(entry);
            if long && !spaced {
                writeln!(f)?;
            }
            write_entry(f, entry)?;
            if long {
                writeln!(f)?;
            }
            spaced = long;
        }
        if !spaced {
            writeln!(f)?;
        }
        for unjudged in &report.unjudged {
            writeln!(f, "{BAD}can't judge{BAD:#} {}\n", line(&words::unjudged(unjudged)))?;
        }
        for it in &report.warnings {
            writeln!(f, "{}\n", warning(it))?;
        }
        writeln!(f, "{} {BOLD}{}{BOLD:#}", words::counts(report), words::conclusion(report))
    }
}

fn style(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Rollout | Verdict::CannotJudge => BAD,
        Verdict::InPlace | Verdict::Added => GOOD,
        Verdict::Removed | Verdict::OnlyInCluster => WARN,
        Verdict::Unchanged => DIM,
    }
}

fn write_entry(f: &mut Formatter<'_>, entry: &Entry) -> fmt::Result {
    let style = style(entry.verdict);
    writeln!(
        f,
        "{} {BOLD}{}/{}{BOLD:#}{}: {style}{}{style:#}{}",
        line(&entry.kind),
        line(&entry.namespace),
        line(&entry.name),
        line(&words::whereabouts(entry)),
        words::verdict(entry.verdict),
        words::meaning(entry)
    )?;
    section(f, "Replaces Machines:", entry.rollout_fields.iter().map(field))?;
    section(f, "Because of:", entry.causes.iter().map(|cause| line(&words::cause(cause))))?;
    section(f, "Changes in place:", entry.in_place_fields.iter().map(field))?;
    for (sort, heading) in words::NODE_SECTIONS {
        let changes = entry.node_changes.iter().filter(|it| it.field == sort);
        section(f, heading, changes.map(|it| key(&it.change, it.disruptive)))?;
    }
    if let Some(recipe) = &entry.in_place_alternative {
        let changes = recipe.kubelet_labels.iter().chain(&recipe.kubelet_taints);
        section(f, words::kubelet_heading(recipe), changes.map(|change| key(change, false)))?;
        if let Some((advice, commands)) = words::recipe(entry, recipe) {
            writeln!(f, "  {BOLD}{}{BOLD:#}\n{}", line(&advice), Printable(commands))?;
        }
    }
    entry.warnings.iter().try_for_each(|it| writeln!(f, "  {}", warning(it)))
}

fn section(f: &mut Formatter<'_>, heading: &str, lines: impl Iterator<Item = String>) -> fmt::Result {
    for (position, line) in lines.enumerate() {
        if position == 0 {
            writeln!(f, "  {heading}")?;
        }
        writeln!(f, "    {line}")?;
    }
    Ok(())
}

fn field(change: &FieldChange) -> String {
    let [old, new] = [&change.old, &change.new].map(|it| words::value(it.as_deref()));
    line(&format!("{}: {old} -> {new}", words::field(change)))
}

fn key(change: &LabelChange, is_disruptive: bool) -> String {
    let style = match (&change.old, &change.new) {
        (None, _) => GOOD,
        (_, None) => BAD,
        _ => WARN,
    };
    let mark = if is_disruptive { format!("  {BAD}disruptive{BAD:#}") } else { String::new() };
    format!("{style}{}{style:#}  {DIM}({}){DIM:#}{mark}", line(&words::key(change)), line(&change.source))
}

fn warning(warning: &Warning) -> String {
    format!("{WARN}warning:{WARN:#} {}", line(&warning.message))
}
