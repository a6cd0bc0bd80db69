//! Asks the plan about each Machine and Node of the topic, and counts how far each label got.

use std::collections::BTreeMap;

use capi_label_sync_api::leads::Leads;
use capi_label_sync_api::record::Record;
use capi_label_sync_api::report::{KeyUse, ReportStatus, SourceKind};
use capi_label_sync_api::view::Report;
use capi_label_sync_api::{LabelKey, LabelValue, Labels};
use capi_label_sync_plan::{
    Context, Field, GroupPlan, Issue, LinkFault, LinkFaultKind, Listings, Member, Membership, NodeLabels,
    NodeLookup, Nodes, Reason, Source, Strays, given_extras, plan,
};
use jiff::Timestamp;

use super::explanation::{Explanation, GroupName, Label, Origin, Reach};
use super::extras::{Extras, of_hidden_policies, with_hidden_source};
use super::findings::{Blind, Findings};
use super::history;
use super::lookup::Topic;
use crate::fleet::{Fleet, FleetGroup};

const NO_NODE: &str = "there is no Node yet, and it gets its labels when it registers. If this lasts, check the \
                       infrastructure provider, and that the Node has the providerID of its Machine.";
const NO_MACHINE: &str = "no Machine or MachinePool of this Cluster has the Node's providerID, so it is never \
                          written. Check spec.providerID on the Node and on its Machine.";
const DELETING: &str =
    "the Machine is being deleted, so it is no longer written. Its replacement gets the labels.";

type NodeList<'a> = Result<&'a Nodes, &'a LinkFault>;
type Origins = BTreeMap<LabelKey, Origin>;

fn origin(key: &LabelKey, value: Option<&LabelValue>, source: Option<&Source>) -> (LabelKey, Origin) {
    let value = value.cloned();
    let policy = source.and_then(Source::policy).map(ToString::to_string);
    (key.clone(), Origin { key: key.clone(), value, source: source.map(Source::kind), policy })
}

/// The row for a label that only an issue speaks of.
fn origin_of(issue: &Issue, node: Option<&Labels>) -> Option<(LabelKey, Origin)> {
    match issue {
        Issue::Refused { field: Field::Label, key, source, .. } => {
            Some(origin(&key.parse().ok()?, None, Some(source)))
        }
        Issue::Stray(key) => Some(origin(key, node.and_then(|labels| labels.get(key)), None)),
        _ => None,
    }
}

pub fn explain(fleet: &Fleet, topic: &Topic<'_>, nodes: NodeList<'_>, key: Option<&LabelKey>) -> Explanation {
    let Topic { identity, group, member } = topic;
    let machine = member.and_then(Member::machine);
    let current_report = group.and_then(|it| it.believable(&fleet.inventory.digests(&it.plan), true).ok());
    let blind = Blind {
        to_hints: current_report.is_some(),
        to_global_policies: group
            .is_some_and(|group| group.hidden_policies.is_some() && group.status().is_some()),
        to_nodes: nodes.is_err(),
    };
    let mut survey = Survey {
        fleet,
        group: *group,
        nodes,
        findings: Findings::new(blind),
        rows: BTreeMap::new(),
        extras: Extras::default(),
        strays: Strays::default(),
        nodes_seen: 0,
    };
    let ungrouped = match machine.map(|machine| fleet.inventory.membership(machine)) {
        Some(Membership::Ungrouped) => fleet.inventory.ungrouped_plan(&identity.namespace, &identity.cluster),
        _ => None,
    };
    match (group.map(|group| &group.plan).or(ungrouped.as_ref()), machine) {
        (_, Some(machine)) if machine.meta.deleting => {
            survey.findings.add(Reason::Deleting, None, &DELETING, None);
        }
        (Some(plan), _) => survey.run(plan, *member, key),
        (None, Some(_)) => survey.findings.add_issue(&Issue::UnknownOwner, None),
        (None, None) => survey.findings.add(Reason::NoMachine, None, &NO_MACHINE, None),
    }

    let mut caveats: Vec<_> = group.iter().flat_map(|group| group.notes()).collect();
    if let Err(LinkFault { kind: LinkFaultKind::Unreachable, detail }) = nodes {
        let reported = group.and_then(FleetGroup::status).map(|status| &status.nodes.summary);
        let reported =
            reported.map(|count| format!(" The group's report has {count} in sync.")).unwrap_or_default();
        caveats.push(format!("The Nodes can't be read from here: {detail}.{reported}"));
    }
    let rows = survey.rows.into_iter().filter(|(origin, _)| key.is_none_or(|key| *key == origin.key));
    let label =
        |(origin, (machines, reach))| Label { origin, machines, nodes: nodes.is_ok().then_some(reach) };
    Explanation {
        kind: identity.sort,
        namespace: identity.namespace.clone(),
        name: identity.name.clone(),
        cluster: identity.cluster.clone(),
        group: group.map(|group| GroupName { kind: group.id.kind, name: group.name.clone() }),
        machine: machine.map(|machine| machine.meta.name.clone()),
        nodes: match nodes {
            Ok(nodes) => {
                member.and_then(Member::provider_id).map(|id| nodes.named_by(id).to_vec()).unwrap_or_default()
            }
            Err(_) => Vec::from_iter(machine.and_then(|machine| machine.node_name.clone())),
        },
        labels: rows.map(label).collect(),
        initial_labels: survey.extras.rows(Field::Label, key, nodes.is_ok()),
        annotations: survey.extras.rows(Field::Annotation, key, nodes.is_ok()),
        taints: survey.extras.rows(Field::Taint, key, nodes.is_ok()),
        autoscaler_hints: current_report.map(|report| report.autoscaler_hints.clone()).unwrap_or_default(),
        findings: survey.findings.finish(key.map(LabelKey::as_str)),
        changes: history::concerning(group.and_then(FleetGroup::status).map_or(&[], |it| &it.changes), key),
        notes: caveats,
    }
}

struct Survey<'a> {
    fleet: &'a Fleet,
    group: Option<&'a FleetGroup>,
    nodes: NodeList<'a>,
    findings: Findings,
    /// How far each label got on Machines, and on Nodes.
    rows: BTreeMap<Origin, (Reach, Reach)>,
    extras: Extras,
    strays: Strays,
    nodes_seen: u32,
}

impl Survey<'_> {
    fn run(&mut self, plan: &GroupPlan, only: Option<Member<'_>>, asked: Option<&LabelKey>) {
        let inventory = &self.fleet.inventory;
        let doubt = self.group.and_then(|group| group.believable(&inventory.digests(plan), true).err());
        if let Some(doubt) = doubt {
            self.findings.add(doubt.reason(), None, &doubt, None);
        }
        let members = only.map_or_else(|| inventory.members(plan), |member| vec![member]);
        let NodeLabels { wanted, out_of_scope, issues, .. } = plan.node_labels();
        let general = plan
            .paused()
            .map(Issue::Paused)
            .into_iter()
            .chain(self.nodes.err().cloned().map(Issue::Unreachable));
        for issue in general.chain(issues.iter().cloned()) {
            self.findings.add_issue(&issue, None);
        }

        // A later entry replaces an earlier one.
        let mut shared: Origins = issues.iter().filter_map(|issue| origin_of(issue, None)).collect();
        shared.extend(wanted.iter().map(|(key, it)| origin(key, Some(&it.value), Some(&it.source))));
        let report = self.group.and_then(FleetGroup::status);
        if let Some((report, hidden)) =
            report.zip(self.group.and_then(|group| group.hidden_policies.as_ref()))
        {
            shared.extend(from_hidden_policies(report, hidden.as_str(), plan));
        }
        // With no Machine to give it a value, such a label would have no row.
        let varying = plan.labels_from_failure_domain().filter(|_| members.is_empty());
        shared.extend(varying.map(|(key, source)| origin(key, None, Some(source))));
        for (key, label) in &out_of_scope {
            if !shared.contains_key(key) {
                shared.extend([origin(key, Some(&label.value), Some(&label.source))]);
                self.absent(plan, key, true);
            }
        }
        self.rows.extend(shared.values().map(|origin| (origin.clone(), Default::default())));
        let stored = self.group.and_then(|group| group.report.as_ref());
        let leads = self.fleet.inventory.leads(plan, stored, self.nodes);
        for member in &members {
            self.member((plan, &leads), *member, &shared);
        }
        self.add_strays(only.is_none());
        if members.is_empty() {
            self.extras.count(given_extras(plan, None, None, &Record::default()), NodeLookup::Absent);
        }
        if let Some(report) = report {
            self.findings.add_reported(report, only);
        }
        if let Some(key) = asked.filter(|key| self.rows.keys().all(|origin| origin.key != **key)) {
            self.unmentioned(plan, key, &members);
        }
    }

    fn add_strays(&mut self, is_whole_group: bool) {
        let strays: Vec<_> = self.strays.findings(is_whole_group.then_some(self.nodes_seen)).collect();
        // Or one on 1 of 20 Nodes would show as 1/1.
        for (origin, (_, nodes)) in &mut self.rows {
            let is_stray = strays.iter().any(|stray| stray.key.as_deref() == Some(origin.key.as_str()));
            if is_stray && origin.source.is_none() {
                nodes.of = self.nodes_seen;
            }
        }
        self.findings.add_strays(strays);
    }

    fn absent(&mut self, plan: &GroupPlan, key: &LabelKey, has_source: bool) {
        let absence = self.fleet.inventory.absence(plan, key, has_source);
        self.findings.add(absence.reason_code(), Some(key.as_str()), &absence, None);
    }

    /// A key that was asked about, and that the plan has nothing to say of.
    fn unmentioned(&mut self, plan: &GroupPlan, key: &LabelKey, members: &[Member<'_>]) {
        let on_machine = members.iter().find_map(|member| member.machine()?.meta.labels.get(key));
        let (source, value) = plan.strongest_source(key, on_machine).map(|it| (it.source, it.value)).unzip();
        if source.is_none() && self.extras.has(key) {
            return;
        }
        if self.findings.all.iter().all(|finding| finding.key.as_deref() != Some(key.as_str())) {
            self.absent(plan, key, source.is_some());
        }
        let (_, origin) = origin(key, value.as_ref(), source.as_ref());
        self.rows.entry(origin.clone()).or_default();
        for member in members {
            self.count(origin.clone(), *member, self.fleet.inventory.node_of(plan, *member, self.nodes));
        }
    }

    fn member(&mut self, (group, leads): (&GroupPlan, &Leads), member: Member<'_>, shared: &Origins) {
        let report = self.group.and_then(|group| group.report.as_ref());
        let record = report.map_or_else(|| Ok(Record::default()), Report::record);
        let mut context = Context::at(Timestamp::now());
        context.pool_record = record.as_ref().map_err(|cause| *cause);
        context.pool_record_written = report.and_then(Report::written);
        context.leads = leads;
        let node = self.fleet.inventory.node_of(group, member, self.nodes);
        context.near_miss =
            self.nodes.ok().and_then(|nodes| self.fleet.inventory.near_miss(group, member, nodes));
        let listings = Listings::new(group, self.group.and_then(FleetGroup::status), context.now);
        context.listings = Some(&listings);
        let plan = plan(group, member, node, &context);

        let extras = given_extras(group, member.machine(), node.node(), &plan.record).into_iter();
        match self.group.and_then(|group| group.status().zip(group.hidden_policies.as_ref())) {
            Some((report, hidden)) => {
                let extras = extras.map(|given| with_hidden_source(given, report));
                self.extras.count(extras.chain(of_hidden_policies(report, hidden)), node);
            }
            None => self.extras.count(extras, node),
        }
        if !plan.outcome.has_node && !plan.outcome.has_near_miss() {
            self.findings.add(Reason::NoNode, None, &NO_NODE, Some(member));
        }
        self.nodes_seen += u32::from(plan.outcome.has_node);
        for issue in &plan.outcome.issues {
            match (issue, node.node()) {
                (Issue::Stray(key), Some(node)) => self.strays.add(key, member.name(), &node.name),
                _ => self.findings.add_issue(issue, Some(member)),
            }
        }
        let on_node = node.node().map(|node| &node.labels);
        let mut origins: Origins =
            plan.outcome.issues.iter().filter_map(|issue| origin_of(issue, on_node)).collect();
        origins
            .extend(plan.labels.iter().map(|(key, it)| origin(key, it.value.as_ref(), it.source.as_ref())));
        let is_ignored = |key: &LabelKey| {
            let mut issues = plan.outcome.issues.iter();
            issues.any(|issue| matches!(issue, Issue::Ignored { key: ignored, .. } if ignored == key))
        };
        origins.extend(shared.clone().into_iter().filter(|(key, _)| !is_ignored(key)));
        for origin in origins.into_values() {
            self.count(origin, member, node);
        }
    }

    fn count(&mut self, origin: Origin, member: Member<'_>, node: NodeLookup<'_>) {
        let has = |labels: &Labels| {
            labels
                .get(&origin.key)
                .is_some_and(|found| origin.value.as_ref().is_none_or(|value| value == found))
        };
        let on_machine = member.machine().map(|machine| has(&machine.meta.labels));
        let on_node = node.node().is_some_and(|node| has(&node.labels));
        let (machines, nodes) = self.rows.entry(origin).or_default();
        if let Some(has) = on_machine {
            machines.count(has);
        }
        if !matches!(node, NodeLookup::Absent) {
            nodes.count(on_node);
        }
    }
}

/// The labels that policies which the user may not read set, or bring in scope.
fn from_hidden_policies(report: &ReportStatus, namespace: &str, plan: &GroupPlan) -> Origins {
    let is_hidden = |policy: &String| policy.split_once('/').is_some_and(|(own, _)| own == namespace);
    let mut origins = Origins::new();
    for label in &report.labels {
        let is_included = label.source != SourceKind::Policy && !plan.in_scope(&label.key);
        if is_included || label.policy.as_ref().is_some_and(is_hidden) {
            let key = label.key.clone();
            let value = Some(label.value.clone());
            let policy = label.policy.clone();
            origins.insert(key.clone(), Origin { key, value, source: Some(label.source), policy });
        }
    }
    for other in
        report.other_keys.iter().filter(|it| it.key_use == KeyUse::FromFailureDomain && is_hidden(&it.policy))
    {
        let origin = Origin {
            key: other.key.clone(),
            value: None,
            source: Some(SourceKind::Policy),
            policy: Some(other.policy.clone()),
        };
        origins.insert(other.key.clone(), origin);
    }
    origins
}
