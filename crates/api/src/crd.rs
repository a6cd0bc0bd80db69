//! The CustomResourceDefinitions that are installed.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSON, JSONSchemaProps, JSONSchemaPropsOrArray,
};
use kube::CustomResourceExt;

use crate::budget::NodeLabelBudget;
use crate::policy::NodeLabelPolicy;
use crate::report::NodeLabelReport;

/// Every CRD of this release.
pub fn all_crds() -> Vec<CustomResourceDefinition> {
    crds().into_iter().chain([budget_crd()]).collect()
}

/// The CRD of `NodeLabelBudget`.
pub fn budget_crd() -> CustomResourceDefinition {
    let mut budget = NodeLabelBudget::crd();
    for schema in schemas(&mut budget) {
        schema.required = None;
        // So that a budget with no `spec` shows the defaults that it works by.
        if let Some(spec) = schema.properties.as_mut().and_then(|fields| fields.get_mut("spec")) {
            spec.default = Some(JSON(serde_json::json!({})));
        }
        unwrap_descriptions(schema);
    }
    budget
}

/// The CRDs of `NodeLabelPolicy` and `NodeLabelReport`.
pub fn crds() -> [CustomResourceDefinition; 2] {
    let mut policy = NodeLabelPolicy::crd();
    for schema in schemas(&mut policy) {
        // Every field is optional, and so `spec` is too.
        schema.required = None;
    }
    let mut report = NodeLabelReport::crd();
    for version in &mut report.spec.versions {
        // Only the controller writes a report, and its record and status must change in one write.
        version.subresources = None;
    }
    schemas(&mut policy).chain(schemas(&mut report)).for_each(unwrap_descriptions);
    [policy, report]
}

fn schemas(crd: &mut CustomResourceDefinition) -> impl Iterator<Item = &mut JSONSchemaProps> {
    crd.spec.versions.iter_mut().filter_map(|version| version.schema.as_mut()?.open_api_v3_schema.as_mut())
}

/// `kubectl explain` wraps the text itself, and would keep a doc comment's line breaks as well.
fn unwrap_descriptions(schema: &mut JSONSchemaProps) {
    if let Some(description) = &mut schema.description {
        *description = description.replace('\n', " ");
    }
    schema.properties.iter_mut().flat_map(|fields| fields.values_mut()).for_each(unwrap_descriptions);
    if let Some(JSONSchemaPropsOrArray::Schema(item)) = &mut schema.items {
        unwrap_descriptions(item);
    }
}
