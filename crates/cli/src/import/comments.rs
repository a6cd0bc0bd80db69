//! The comments around the policies: what was looked at, what was left out, and what to check.

use capi_label_sync_api::Name;
use capi_label_sync_plan::adoption::{
    Adoption, Finding, Key, LeftOut, Outcome, Proposal, Survey, Unread, Variant,
};

use super::reading::Reading;
use super::text::on_one_line;
use crate::output::counted;

/// More Nodes or values than this are only counted.
const FEW: usize = 5;
/// A kubelet chooses how many keys its Node has.
const MAX_ITEMS: usize = 500;

const PREAMBLE: [&str; 2] = [
    "Applying these policies changes no Node. From then on their keys are kept in place, and new Nodes get them.",
    "Deleting one takes its keys off the Nodes, unless you give it keepOnDelete: true.",
];

/// The one way into the output for text that isn't a policy's.
fn comment(lines: impl IntoIterator<Item = String>) -> String {
    let mut text = String::new();
    for line in lines {
        text.extend(["# ", &on_one_line(&line), "\n"]);
    }
    text
}

fn joined(items: impl IntoIterator<Item = impl ToString>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

pub(super) fn preamble(reading: &Reading) -> String {
    let mut surveys = reading.adoptions.iter().filter_map(|adoption| adoption.survey.as_ref().ok());
    let has_policies = surveys.any(|survey| matches!(survey.outcome, Outcome::Policy(_)));
    let mut lines = if has_policies { PREAMBLE.map(str::to_owned).into() } else { Vec::new() };
    lines.extend(reading.notes.iter().cloned());
    lines.extend(reading.unread.iter().map(|line| format!("NOT READ: {line}")));
    comment(lines)
}

pub(super) fn of_group(adoption: &Adoption) -> String {
    let Adoption { namespace, cluster, group, name, survey } = adoption;
    let title = format!("{} {namespace}/{name} of Cluster {cluster}", group.kind);
    comment(match survey {
        Ok(survey) => of_survey(&title, survey),
        Err(unread) => of_unread(&title, unread),
    })
}

fn of_unread(title: &str, unread: &[Unread]) -> Vec<String> {
    let mut lines = vec![format!("{title}: NOT READ, so it has no policy.")];
    lines.extend(unread.iter().take(MAX_ITEMS).map(|cause| format!("  {cause}")));
    lines.extend(and_more(unread.len()));
    lines
}

fn and_more(count: usize) -> Option<String> {
    (count > MAX_ITEMS).then(|| format!("  and {} more", count - MAX_ITEMS))
}

fn of_survey(title: &str, survey: &Survey) -> Vec<String> {
    let nodes = counted(survey.nodes, "Node");
    let mut lines = Vec::new();
    match &survey.outcome {
        Outcome::Nothing if survey.nodes == 0 => lines.push(format!("{title}: it has no Node to look at.")),
        Outcome::Nothing if survey.left_out.is_empty() => {
            lines.push(format!("{title}, {nodes}: nothing to import."));
        }
        Outcome::Nothing => lines.push(format!("{title}, {nodes}: nothing that a policy can take over.")),
        Outcome::Policy(policy) => {
            lines.push(format!("{title}, {nodes}."));
            lines.extend(cautions(policy));
        }
        Outcome::NoPolicy(why, settings) => {
            lines.push(format!("{title}, {nodes}."));
            lines.push(format!("NO POLICY: {why}"));
            lines.push("Set by hand on all its Nodes:".to_owned());
            lines.extend(settings.iter().take(MAX_ITEMS).map(|setting| format!("  {setting}")));
            lines.extend(and_more(settings.len()));
        }
    }
    if !survey.without_node.is_empty() {
        lines.push(format!(
            "Not looked at, since they have no Node: {}.",
            named(&survey.without_node, "Machine")
        ));
    }
    if !survey.left_out.is_empty() {
        lines.push("Left out:".to_owned());
        for finding in survey.left_out.iter().take(MAX_ITEMS) {
            lines.extend(of_finding(finding, survey.nodes));
        }
        lines.extend(and_more(survey.left_out.len()));
    }
    if !survey.others.is_empty() {
        let owners = survey.others.iter().take(MAX_ITEMS).map(|(owner, keys)| format!("{owner} ({keys})"));
        lines.push(format!("Keys left to their owners: {}.", joined(owners, ", ")));
    }
    lines
}

fn cautions(policy: &Proposal) -> Vec<String> {
    let mut lines = Vec::new();
    if policy.is_global {
        lines.push(
            "Check: a policy in this namespace is global. It would select a later group with these labels in any \
             namespace."
                .to_owned(),
        );
    }
    if policy.is_loose {
        lines.push(
            "Check: another group goes by this name, so it selects by labels too. Editing one of those takes its \
             keys off the Nodes."
                .to_owned(),
        );
    }
    if policy.spec.allow_cloud_labels {
        lines.push(
            "Check: allowCloudLabels is for clusters with no cloud controller. The zone, region and instance type \
             that these Nodes have now are never changed or removed."
                .to_owned(),
        );
    }
    for (manager, keys) in &policy.unfamiliar {
        lines.push(format!(
            "Check: if the field manager {:?} is a controller and not a script, take out {}.",
            manager.as_str(),
            joined(keys, ", ")
        ));
    }
    if !policy.spec.taints.is_empty() {
        lines.push(
            "Check: Kubernetes doesn't record who set each taint. Take out any that isn't yours.".to_owned(),
        );
    }
    lines
}

fn named(names: &[Name], noun: &str) -> String {
    if names.len() > FEW { counted(names.len(), noun) } else { joined(names, ", ") }
}

fn of_finding(Finding { key, variants, lacking, why }: &Finding, nodes: usize) -> Vec<String> {
    let value = |variant: &Variant| variant.value.as_ref().map(|value| format!("{:?}", value.as_str()));
    let mut lines = Vec::new();
    let holders = nodes.saturating_sub(lacking.len());
    let share = format!("on {holders} of {}", counted(nodes, "Node"));
    if let [only] = &variants[..] {
        let value = value(only).map(|value| format!(" is {value}")).unwrap_or_default();
        let which = match (only.nodes.len(), lacking.len()) {
            (_, 0) => String::new(),
            (have, lack) if have <= FEW && have <= lack => format!(": {}", joined(&only.nodes, ", ")),
            (_, lack) if lack <= FEW => format!(": not on {}", joined(lacking, ", ")),
            _ => String::new(),
        };
        lines.push(format!("  {key}{value} {share}{which}"));
    } else {
        lines.push(format!("  {key} has {} different values {share}", variants.len()));
        for variant in variants.iter().take(FEW) {
            let value = value(variant).unwrap_or_else(|| "one".to_owned());
            lines.push(format!("    {value} on {}", named(&variant.nodes, "Node")));
        }
        if variants.len() > FEW {
            lines.push(format!("    and {} more", variants.len() - FEW));
        }
        if !lacking.is_empty() {
            lines.push(format!("    none on {}", named(lacking, "Node")));
        }
    }
    // The counts say that already.
    if *why != LeftOut::Uneven {
        lines.push(format!("    Why: {why}"));
    } else if matches!(key, Key::Annotation(_)) {
        lines.push(
            "    To keep each Node's own, put it on its Machine and list the key under includeAnnotations."
                .to_owned(),
        );
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(range: std::ops::Range<usize>) -> Vec<Name> {
        range.map(|number| format!("n{number}").as_str().into()).collect()
    }

    #[test]
    fn the_few_nodes_that_differ_are_named_and_the_many_are_counted() {
        for (values, expected) in [
            (&[("a", 0..1)][..], "  label k is \"a\" on 1 of 20 Nodes: n0"),
            (&[("a", 0..18)], "  label k is \"a\" on 18 of 20 Nodes: not on n18, n19"),
            (&[("a", 0..10)], "  label k is \"a\" on 10 of 20 Nodes"),
            (
                &[("a", 0..18), ("", 18..19)],
                "  label k has 2 different values on 19 of 20 Nodes\n    \"a\" on 18 Nodes\n    \"\" on n18\n    none on n19",
            ),
        ] {
            let variants = values
                .iter()
                .map(|(value, nodes)| Variant { value: value.parse().ok(), nodes: names(nodes.clone()) });
            let finding = Finding {
                key: Key::Label("k".parse().unwrap()),
                variants: variants.collect(),
                lacking: names(values.last().unwrap().1.end..20),
                why: LeftOut::Uneven,
            };
            assert_eq!(of_finding(&finding, 20).join("\n"), expected);
        }
    }

    #[test]
    fn nothing_breaks_out_of_a_comment() {
        assert_eq!(comment(["a\nkind: Secret\u{2028}b".to_owned()]), "# a\\u000Akind: Secret\\u2028b\n");
    }
}
