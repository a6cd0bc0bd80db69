//! Any object on a lab's server, as the JSON that an operator would see.

use std::fmt;

use anyhow::{Context, Result, ensure};
use kube::api::{ApiResource, DeleteParams, DynamicObject, ListParams, Patch, PatchParams, PostParams};
use kube::{Api, Client};
use serde_json::{Value, json};

use crate::kinds::Kind;
use crate::tools::CoreVersion;
use crate::wait::eventually;

const PAUSED: &str = "cluster.x-k8s.io/paused";

pub(crate) fn name_of(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

/// Turns an API server's answer with this status code into `None`.
pub(crate) fn unless_code<T>(code: u16, outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Ok(value) => Ok(Some(value)),
        Err(error) => match error.downcast_ref() {
            Some(kube::Error::Api(status)) if status.code == code => Ok(None),
            _ => Err(error),
        },
    }
}

/// A handle: nothing is cached, and the object need not exist.
#[derive(Clone)]
pub struct Object {
    api: Api<DynamicObject>,
    kind: String,
    name: String,
}

impl Object {
    pub(crate) fn new(client: Client, resource: &ApiResource, namespace: Option<&str>, name: &str) -> Self {
        let api = match namespace {
            Some(namespace) => Api::namespaced_with(client, namespace, resource),
            None => Api::all_with(client, resource),
        };
        Self { api, kind: resource.kind.clone(), name: name.into() }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub async fn get(&self) -> Result<Value> {
        Ok(serde_json::to_value(self.api.get(&self.name).await.with_context(|| format!("reading {self}"))?)?)
    }

    pub async fn exists(&self) -> Result<bool> {
        Ok(unless_code(404, self.get().await)?.is_some())
    }

    pub(crate) async fn create(&self, manifest: Value) -> Result<()> {
        let created = self.api.create(&PostParams::default(), &serde_json::from_value(manifest)?).await;
        created.map(drop).with_context(|| format!("creating {self}"))
    }

    /// A merge patch.
    pub async fn patch(&self, patch: Value) -> Result<()> {
        self.send(
            PatchParams { field_manager: Some("lab".into()), ..PatchParams::default() },
            Patch::Merge(&patch),
        )
        .await
    }

    pub async fn patch_status(&self, status: Value) -> Result<()> {
        let patch = Patch::Merge(json!({"status": status}));
        let patched = self.api.patch_status(&self.name, &PatchParams::default(), &patch).await;
        patched.map(drop).with_context(|| format!("patching the status of {self}"))
    }

    /// Forced server-side apply, as this field manager.
    pub async fn apply_as(&self, manager: &str, manifest: &Value) -> Result<()> {
        self.send(PatchParams::apply(manager).force(), Patch::Apply(manifest)).await
    }

    async fn send(&self, params: PatchParams, patch: Patch<&Value>) -> Result<()> {
        self.api
            .patch(&self.name, &params, &patch)
            .await
            .map(drop)
            .with_context(|| format!("patching {self}"))
    }

    /// Sends the merge patch that `edit` makes from the object, again if someone else wrote first.
    /// This is how to change a list.
    pub async fn edit(&self, edit: impl Fn(&Value) -> Result<Value>) -> Result<()> {
        loop {
            let current = self.get().await?;
            let mut patch = edit(&current)?;
            patch["metadata"]["resourceVersion"] = current["metadata"]["resourceVersion"].clone();
            if unless_code(409, self.patch(patch).await)?.is_some() {
                return Ok(());
            }
        }
    }

    pub async fn label(&self, key: &str, value: &str) -> Result<()> {
        self.patch(json!({"metadata": {"labels": {key: value}}})).await
    }

    pub async fn unlabel(&self, key: &str) -> Result<()> {
        self.patch(json!({"metadata": {"labels": {key: null}}})).await
    }

    pub async fn annotate(&self, key: &str, value: &str) -> Result<()> {
        self.patch(json!({"metadata": {"annotations": {key: value}}})).await
    }

    pub async fn unannotate(&self, key: &str) -> Result<()> {
        self.patch(json!({"metadata": {"annotations": {key: null}}})).await
    }

    /// By the annotation, not by `spec.paused`.
    pub async fn pause(&self) -> Result<()> {
        self.annotate(PAUSED, "").await
    }

    pub async fn unpause(&self) -> Result<()> {
        self.unannotate(PAUSED).await
    }

    /// Asks for deletion, unless it is gone already. Finalizers may keep it a while.
    pub async fn delete(&self) -> Result<()> {
        let deleted = self.api.delete(&self.name, &DeleteParams::default()).await;
        unless_code(404, deleted.with_context(|| format!("deleting {self}"))).map(drop)
    }

    /// Deletes it and drops its finalizers.
    pub async fn force_delete(&self) -> Result<()> {
        self.delete().await?;
        unless_code(404, self.patch(json!({"metadata": {"finalizers": null}})).await).map(drop)
    }

    /// Waits until it exists and passes `check`. `what` completes a sentence that starts with its name.
    pub async fn eventually<T>(&self, what: &str, check: impl Fn(&Value) -> Result<T>) -> Result<T> {
        eventually(&format!("{self} {what}"), async || check(&self.get().await?)).await
    }

    /// Waits until the field at a JSON pointer has this value. A missing field is `null`.
    pub async fn field_eventually_is(&self, pointer: &str, wanted: impl Into<Value>) -> Result<()> {
        let wanted = wanted.into();
        self.eventually(&format!("has {wanted} at {pointer}"), |object| {
            let found = object.pointer(pointer).unwrap_or(&Value::Null);
            ensure!(*found == wanted, "it has {found}");
            Ok(())
        })
        .await
    }

    /// Waits for a condition to have this status, and returns the condition.
    pub async fn condition_eventually_is(&self, condition: &str, status: &str) -> Result<Value> {
        self.eventually(&format!("has {condition}={status}"), |object| {
            let conditions = &object["status"]["conditions"];
            let mut all = conditions.as_array().into_iter().flatten();
            let found = all.find(|it| it["type"] == condition && it["status"] == status);
            found.cloned().with_context(|| format!("its conditions are {conditions}"))
        })
        .await
    }

    pub async fn eventually_gone(&self) -> Result<()> {
        eventually(&format!("{self} is gone"), async || {
            ensure!(!self.exists().await?, "it exists");
            Ok(())
        })
        .await
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.api.namespace() {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.kind, self.name),
            None => write!(f, "{} {}", self.kind, self.name),
        }
    }
}

/// The objects of one kind in one namespace of a management cluster.
#[derive(Clone)]
pub(crate) struct Objects {
    client: Client,
    pub kind: Kind,
    pub core: CoreVersion,
    pub namespace: String,
}

impl Objects {
    pub fn new(client: Client, kind: Kind, core: CoreVersion, namespace: &str) -> Self {
        Self { client, kind, core, namespace: namespace.into() }
    }

    /// Another kind in the same namespace.
    pub fn of(&self, kind: Kind) -> Self {
        Self { kind, ..self.clone() }
    }

    pub fn named(&self, name: &str) -> Object {
        Object::new(self.client.clone(), &self.kind.resource(self.core), Some(&self.namespace), name)
    }

    pub async fn create(&self, name: &str, body: Value) -> Result<Object> {
        let object = self.named(name);
        object.create(self.kind.manifest(self.core, name, body)).await?;
        Ok(object)
    }

    pub async fn list(&self, selector: &str) -> Result<Vec<Value>> {
        let list = self.named("").api.list(&ListParams::default().labels(selector)).await;
        let list = list.with_context(|| format!("listing each {} in {}", self.kind.name, self.namespace))?;
        list.into_iter().map(|item| Ok(serde_json::to_value(item)?)).collect()
    }

    /// A kind that isn't installed has nothing to delete.
    pub async fn force_delete_all(&self) -> Result<()> {
        for object in unless_code(404, self.list("").await)?.unwrap_or_default() {
            self.named(name_of(&object)).force_delete().await?;
        }
        Ok(())
    }
}
