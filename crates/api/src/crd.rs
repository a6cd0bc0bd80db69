//! The CustomResourceDefinitions that are installed.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSONSchemaProps, JSONSchemaPropsOrArray,
};
use kube::CustomResourceExt;

use crate::policy::NodeLabelPolicy;
use crate::report::NodeLabelReport;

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
