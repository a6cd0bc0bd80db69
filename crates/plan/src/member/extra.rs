//! What annotations and taints have in common, and which of them core keeps on a Node itself.

use std::fmt::Display;

use capi_label_sync_api::record::PolicyRef;
use capi_label_sync_api::view::{CoreExtras, Machine, Node};
use capi_label_sync_api::{LabelKey, LabelValue, TaintId, names};

use crate::group::Offers;
use crate::head_start::{core_copies_annotation, core_lists};
use crate::{Field, GroupPlan};

/// The key of an annotation, or the identity of a taint.
pub(crate) trait Extra: Ord + Clone + Display {
    const FIELD: Field;
    /// The Node's annotation in which core lists those that it keeps.
    const CORE_LIST: &'static LabelKey;

    fn key(&self) -> &LabelKey;
    fn on<'a>(&self, node: &'a Node) -> Option<&'a str>;
    /// Its value in a Machine or a template, if core carries it from there to the Node.
    fn carried<'a>(&self, from: &'a CoreExtras, node: Option<&Node>) -> Option<&'a str>;

    /// The policy whose `includeAnnotations` has it.
    fn included_by<'a>(&self, _: &'a GroupPlan) -> Option<&'a PolicyRef> {
        None
    }

    /// Whether a policy's `absentTaints` has it.
    fn is_kept_off(&self, _: &Offers) -> bool {
        false
    }

    /// The value that core keeps on the Node, and would put back.
    fn cores_value<'a>(&self, machine: Option<&'a Machine>, node: Option<&Node>) -> Option<&'a str> {
        self.carried(&machine?.core_extras, node)
    }

    /// Core lags, so a key is core's as soon as the template has it. With no Machine it carries nothing.
    fn is_cores(&self, group: &GroupPlan, machine: Option<&Machine>, node: Option<&Node>) -> bool {
        let in_template = group.group().and_then(|group| self.carried(&group.template_extras, node));
        self.cores_value(machine, node).is_some() || (machine.is_some() && in_template.is_some())
    }

    fn is_listed(&self, node: &Node) -> bool {
        core_lists(node, Self::CORE_LIST, &self.to_string())
    }
}

impl Extra for LabelKey {
    const FIELD: Field = Field::Annotation;
    const CORE_LIST: &'static LabelKey = &names::CORE_ANNOTATION_LIST;

    fn key(&self) -> &LabelKey {
        self
    }

    fn on<'a>(&self, node: &'a Node) -> Option<&'a str> {
        node.annotation(self)
    }

    fn carried<'a>(&self, from: &'a CoreExtras, node: Option<&Node>) -> Option<&'a str> {
        let value = from.annotations.get(self)?;
        core_copies_annotation(node, self).then_some(value.as_str())
    }

    fn included_by<'a>(&self, group: &'a GroupPlan) -> Option<&'a PolicyRef> {
        group.annotation_included_by(self)
    }
}

impl Extra for TaintId {
    const FIELD: Field = Field::Taint;
    const CORE_LIST: &'static LabelKey = &names::CORE_TAINT_LIST;

    fn key(&self) -> &LabelKey {
        &self.key
    }

    fn on<'a>(&self, node: &'a Node) -> Option<&'a str> {
        node.taint(self).map(|taint| taint.value.as_str())
    }

    /// Not by the Node's list, or a kubelet could keep a taint off by listing it.
    fn carried<'a>(&self, from: &'a CoreExtras, _: Option<&Node>) -> Option<&'a str> {
        from.taints.get(self).map(LabelValue::as_str)
    }

    fn is_kept_off(&self, offers: &Offers) -> bool {
        offers.absent_taints.contains_key(self)
    }
}
