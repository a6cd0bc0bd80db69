//! The verdict on one slot of a topology.

use super::{
    assemble,
    blueprint::Blueprint,
    causes,
    patches::{Rendering, render},
    shape::Slot,
    templates,
    twins::Twin,
};
use crate::{
    error::Result,
    gotemplate::Engine,
    group::{Group, Sort},
    object::Id,
    report::{Entry, FieldChange, Verdict, WarningCode},
    rules::{self, History, deployment},
    run::Run,
    sides::Sides,
};

pub struct Case<'c, 'a> {
    pub run: &'c mut Run<'a>,
    pub engine: &'c mut Engine,
    pub cluster: &'c Id,
}

impl Case<'_, '_> {
    /// For the Cluster's own infrastructure. What keeps that from being rendered is said of the groups too.
    pub fn judge_infrastructure(
        &mut self,
        blueprints: Sides<&Blueprint<'_>>,
        entry: &mut Entry,
    ) -> Result<()> {
        if let Some(renderings) = self.render(blueprints, entry) {
            self.judge_templates(&Slot::Infrastructure, renderings.as_ref(), entry)?;
        }
        Ok(())
    }

    pub fn judge_group(
        &mut self,
        blueprints: Sides<Option<&Blueprint<'_>>>,
        twin: Option<&Twin<'_>>,
    ) -> Result<()> {
        let verdict = blueprints.presence();
        let mut entry =
            Entry { verdict, topology: true, cluster: Some(self.cluster.name.clone()), ..Entry::default() };
        let renderings = blueprints.both().and_then(|both| self.render(both, &mut entry));
        let rendered = renderings.as_ref().map_or(Sides::default(), |both| both.as_ref().map(Some));
        let mut groups = blueprints.zip(rendered).try_map(|(blueprint, rendering)| match blueprint {
            Some(blueprint) => assemble::group(blueprint, rendering),
            None => Ok(None),
        })?;
        let Some(latest) = groups.each_ref().latest() else { return Ok(()) };
        entry.kind = latest.view.kind.to_string();
        entry.namespace.clone_from(&self.cluster.namespace);
        entry.name = latest.view.meta.name.to_string();
        if let Some(twin) = twin {
            adopt_labels(twin, &mut groups);
        }

        if let Some((groups, blueprints)) = groups.each_ref().both().zip(blueprints.both()) {
            rules::judge(groups, &self.history(groups.new, twin)?, &mut entry);
            if let Some(renderings) = &renderings {
                self.judge_templates(blueprints.new.slot, renderings.as_ref(), &mut entry)?;
            }
            if entry.rollout_fields.iter().any(|change| change.object.is_some()) {
                deployment::warn_if_held(groups.new, &mut entry);
            }
            judge_deferral(blueprints, twin, &mut entry);
        } else if let Some(added) = blueprints.new {
            self.try_out(added, &mut entry);
        }

        entry.settle();
        match twin {
            // The real one has an entry of its own.
            Some(_) if entry.verdict == Verdict::Unchanged => return Ok(()),
            Some(twin) if self.run.pair(&twin.object.id).is_untouched() => {
                self.run.claim(&twin.object.id);
            }
            _ => {}
        }
        // A policy's groupNames may go by the name that core made up.
        for (group, twin) in groups.as_mut().into_iter().flatten().zip(twin.into_iter().cycle()) {
            group.view.meta.name = twin.object.id.name.as_str().into();
        }
        self.run.planner.judge(groups.each_ref(), &mut entry);
        let is_context = blueprints.into_iter().flatten().all(|it| it.side.cluster.is_context);
        self.run.add_group(entry, is_context)
    }

    /// `None` if no template can have changed, or if that can't be known. Then the entry says so.
    fn render<'b>(
        &mut self,
        blueprints: Sides<&Blueprint<'b>>,
        entry: &mut Entry,
    ) -> Option<Sides<Rendering<'b>>> {
        let changed = blueprints.changed_inputs();
        if changed.is_empty() && !blueprints.builtins_differ() {
            return None;
        }
        let lacking = blueprints.new.lacks().or_else(|| blueprints.old.lacks());
        let Some(obstacle) = lacking.clone().or_else(|| external(blueprints)) else {
            let rendered = blueprints.try_map(|it| render(it, self.engine));
            let class = &blueprints.new.side.class_id;
            let reason = |cause| format!("{class} can't be rendered: {cause}");
            return rendered
                .map_err(|cause| self.run.ledger.cannot_judge(entry, self.cluster, reason(cause)))
                .ok();
        };
        if !changed.is_empty() {
            let reason = format!("{} changed, and {obstacle}", listed(&changed));
            self.run.ledger.cannot_judge(entry, self.cluster, reason);
            return None;
        }
        let is_upgrade = blueprints.map(|it| &it.side.topology.version).differ();
        let read = match blueprints.new.slot {
            _ if is_upgrade => None,
            Slot::Infrastructure => Some("the Cluster's labels or annotations"),
            _ if blueprints.map(|it| &it.builtin).differ() => {
                Some("the group's labels, annotations or replicas")
            }
            _ => None,
        };
        if let Some(read) = read {
            entry.assume(format!("this assumes that no patch reads {read}: {obstacle}"));
        }
        // Beside external patches, the inline ones can still show a rollout.
        if lacking.is_some() { None } else { blueprints.try_map(|it| render(it, self.engine)).ok() }
    }

    fn judge_templates(
        &mut self,
        slot: &Slot,
        renderings: Sides<&Rendering<'_>>,
        entry: &mut Entry,
    ) -> Result<()> {
        if let Err(reason) = templates::judge(slot, renderings, entry) {
            self.run.ledger.cannot_judge(entry, self.cluster, reason);
        }
        causes::explain(renderings, entry)
    }

    /// A new group replaces nothing, but core makes it only if it renders.
    fn try_out(&mut self, added: &Blueprint<'_>, entry: &mut Entry) {
        let failure = match added.lacks() {
            Some(lacking) => added.side.class.is_some().then_some(lacking),
            None if added.external_patches().is_empty() => render(added, self.engine).err(),
            None => None,
        };
        if let Some(cause) = failure {
            entry.assume(format!(
                "this assumes that Cluster API can make the group, which diff can't: {cause}"
            ));
        }
    }

    fn history(&self, group: &Group, twin: Option<&Twin<'_>>) -> Result<History> {
        match twin {
            Some(twin) if group.sort == Sort::Deployment => {
                self.run.history(&twin.object.id, &Group::read(twin.object, Sort::Deployment, "")?)
            }
            Some(twin) => self.run.history(&twin.object.id, group),
            None => Ok(History::unknown(self.run.now)),
        }
    }
}

fn external(blueprints: Sides<&Blueprint<'_>>) -> Option<String> {
    let names = blueprints.map(Blueprint::external_patches);
    let names = if names.new.is_empty() { names.old } else { names.new };
    (!names.is_empty()).then(|| format!("only Cluster API can run the external patch {}", listed(&names)))
}

fn listed(names: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 5;
    let shown: Vec<_> = names.iter().take(SHOWN).map(AsRef::as_ref).collect();
    match names.len().saturating_sub(SHOWN) {
        0 => shown.join(" and "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

fn adopt_labels(twin: &Twin<'_>, groups: &mut Sides<Option<Group>>) {
    let mut extra = twin.labels.clone();
    extra.retain(|key, _| groups.old.as_ref().is_some_and(|old| !old.view.meta.labels.contains_key(key)));
    for group in groups.as_mut().into_iter().flatten() {
        for (key, value) in &extra {
            group.view.meta.labels.entry(key.clone()).or_insert_with(|| value.clone());
        }
    }
}

/// An annotation can keep a worker at an older version than its topology's.
fn judge_deferral(blueprints: Sides<&Blueprint<'_>>, twin: Option<&Twin<'_>>, entry: &mut Entry) {
    const FIELD: &str = "spec.template.spec.version";
    let versions = blueprints.map(|it| &it.side.topology.version);
    let deferred = blueprints.map(|it| it.member.is_deferred);
    if versions.differ() {
        if deferred.new {
            entry.warn(
                WarningCode::RolloutHeld,
                "an annotation defers the group's upgrade until it is removed",
            );
        }
    } else if deferred.differ() {
        entry.in_place_fields.push(FieldChange::new(
            "(upgrade deferred)",
            Some(deferred.old),
            Some(deferred.new),
        ));
        match twin.and_then(|twin| twin.version.as_ref()) {
            _ if deferred.new => {}
            Some(running) if running == versions.new => {}
            Some(running) => {
                entry.rollout_fields.push(FieldChange::new(FIELD, Some(running), Some(versions.new)));
            }
            None => {
                let pending = FieldChange::new(FIELD, Some("(deferred)"), Some(versions.new));
                entry.rollout_fields.push(pending);
                let message =
                    "a group that has that version already is not replaced. Only the cluster shows which";
                entry.warn(WarningCode::SomeMachines, message);
            }
        }
    }
}
