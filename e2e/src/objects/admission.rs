//! Admission rules, as an administrator would write them.

use anyhow::Result;
use serde_json::json;

use super::Object;
use crate::servers::ApiServer;

impl ApiServer {
    /// Denies every update of this resource for which the CEL expression holds. Returns the binding: deleting it
    /// lifts the rule. Either takes a moment to come into force.
    pub async fn deny_updates(&self, name: &str, resource: &str, when: &str) -> Result<Object> {
        let api_version = "admissionregistration.k8s.io/v1";
        let rule = json!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["UPDATE"], "resources": [resource]});
        let spec = json!({
            "failurePolicy": "Ignore",
            "matchConstraints": {"resourceRules": [rule]},
            "validations": [{"expression": format!("!({when})"), "message": "the lab's rule denies this"}],
        });
        let kind = "ValidatingAdmissionPolicy";
        self.apply(
            json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec}),
        )
        .await?;
        let spec = json!({"policyName": name, "validationActions": ["Deny"]});
        let kind = "ValidatingAdmissionPolicyBinding";
        self.apply(json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec}))
            .await
    }
}
