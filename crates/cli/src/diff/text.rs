//! A report for a terminal or a CI log.

use std::fmt::{self, Display, Formatter};

use anstyle::Style;

use super::report::{Alternative, FieldChange, GroupReport, LabelChange, Report, Unjudged, Verdict, Warning};
use crate::output::{BAD, BOLD, DIM, GOOD, Printable, WARN};

const VERDICTS: [Verdict; 7] = [
    Verdict::Rollout,
    Verdict::CannotJudge,
    Verdict::InPlace,
    Verdict::Added,
    Verdict::Removed,
    Verdict::OnlyInCluster,
    Verdict::Unchanged,
];

impl Verdict {
    /// Its name, its colour and what it means for Machines.
    fn words(self) -> (&'static str, Style, &'static str) {
        match self {
            Self::Rollout => ("rollout", BAD, ""),
            Self::CannotJudge => ("can't judge", BAD, ""),
            Self::InPlace => ("in place", GOOD, ""),
            Self::Added => ("added", GOOD, ""),
            Self::Removed => ("removed", WARN, " (deleting it deletes its Machines)"),
            Self::OnlyInCluster => {
                ("only in the cluster", WARN, " (kubectl apply leaves it; Helm or pruning may not)")
            }
            Self::Unchanged => ("unchanged", DIM, ""),
        }
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut spaced = true;
        for group in &self.machine_deployments {
            let text = group.to_string();
            // One-line entries stay together; longer ones get room.
            let long = text.lines().nth(1).is_some();
            write!(f, "{}{text}{}", if long && !spaced { "\n" } else { "" }, if long { "\n" } else { "" })?;
            spaced = long;
        }
        if !spaced {
            writeln!(f)?;
        }
        for unjudged in &self.unjudged {
            writeln!(f, "{BAD}can't judge{BAD:#} {}\n", Printable(unjudged))?;
        }
        for warning in &self.warnings {
            writeln!(f, "{warning}\n")?;
        }
        let counts = VERDICTS.into_iter().filter_map(|verdict| {
            let count = match verdict {
                Verdict::CannotJudge => self.unjudged.len(),
                _ => self.machine_deployments.iter().filter(|group| group.verdict == verdict).count(),
            };
            (count > 0).then(|| format!("{count} {}", verdict.words().0))
        });
        let conclusion = match self.verdict {
            Verdict::Rollout => "Machines would be replaced or left outdated.",
            Verdict::CannotJudge => "Machines may be replaced.",
            Verdict::Removed => "The groups that stay keep their Machines.",
            _ => "No Machine would be replaced.",
        };
        writeln!(f, "{}. {BOLD}{conclusion}{BOLD:#}", counts.collect::<Vec<_>>().join(", "))
    }
}

impl Display for GroupReport {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (verdict, style, meaning) = self.verdict.words();
        let (namespace, name) = (Printable(&self.namespace), Printable(&self.name));
        writeln!(
            f,
            "MachineDeployment {BOLD}{namespace}/{name}{BOLD:#}: {style}{verdict}{style:#}{meaning}"
        )?;
        section(f, "Replaces Machines:", &self.rollout_fields)?;
        section(f, "Changes in place:", &self.in_place_fields)?;
        section(f, "Node labels:", &self.node_labels)?;
        if let Some(alternative) = &self.in_place_alternative {
            alternative.write(f, self.rollout_fields.len() == 1)?;
        }
        self.warnings.iter().try_for_each(|warning| writeln!(f, "  {warning}"))
    }
}

fn section(f: &mut Formatter<'_>, heading: &str, lines: &[impl Display]) -> fmt::Result {
    if !lines.is_empty() {
        writeln!(f, "  {heading}")?;
    }
    lines.iter().try_for_each(|line| writeln!(f, "    {line}"))
}

impl Alternative {
    fn write(&self, f: &mut Formatter<'_>, only_cause: bool) -> fmt::Result {
        let heading = "The two bootstrap templates differ only in the kubelet's node-labels:";
        section(f, heading, &self.kubelet_labels)?;
        if self.command.is_none() && self.policy.is_none() {
            return Ok(());
        }
        let keep = Printable(&self.keep_template);
        let besides = if only_cause { "" } else { " (the other fields above would still roll)" };
        writeln!(
            f,
            "  {BOLD}To get these labels in place{BOLD:#}{besides}, keep the template {keep} and run:"
        )?;
        if let Some(command) = &self.command {
            writeln!(f, "{}", Printable(command))?;
        }
        if let Some(policy) = &self.policy {
            writeln!(f, "kubectl apply -f - <<'EOF'\n{}EOF", Printable(policy))?;
        }
        Ok(())
    }
}

/// Quoted only where it would be hard to see.
struct Shown<'a>(Option<&'a str>);

impl Display for Shown<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.0 {
            None => f.write_str("(not set)"),
            Some(value) if value.is_empty() || value.contains(char::is_control) => write!(f, "{value:?}"),
            Some(value) => f.write_str(value),
        }
    }
}

impl Display for FieldChange {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}: {} -> {}",
            Printable(&self.field),
            Shown(self.old.as_deref()),
            Shown(self.new.as_deref())
        )
    }
}

impl Display for LabelChange {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let key = Printable(&self.key);
        match (self.old.as_deref(), self.new.as_deref()) {
            (None, Some(new)) => write!(f, "{GOOD}+ {key}={}{GOOD:#}", Printable(new)),
            (Some(old), None) => write!(f, "{BAD}- {key}={}{BAD:#}", Printable(old)),
            (old, new) => write!(f, "{WARN}~ {key}: {} -> {}{WARN:#}", Shown(old), Shown(new)),
        }?;
        write!(f, "  {DIM}({}){DIM:#}", Printable(&self.source))
    }
}

impl Display for Warning {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{WARN}warning:{WARN:#} {}", Printable(&self.message))
    }
}

impl Display for Unjudged {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}: {}", self.kind, self.namespace, self.name, self.reason)
    }
}
