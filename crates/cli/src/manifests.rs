//! `manifests`: what installs the controller, for kubectl or for clusterctl.
//!
//! The CRDs come from their Rust types. The rest is config/clusterctl as `cargo xtask generate` rendered it
//! into this crate, since a packaged crate can't reach config/.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use capi_label_sync_api::all_crds;
use kube::ResourceExt;

use crate::answer::Answer;
use crate::output;

const COMPONENTS: &str = include_str!("manifests/components.yaml");
const HINT_RIGHTS: &str = include_str!("manifests/hint-rights.yaml");
const METADATA: &str = include_str!("manifests/metadata.yaml");
const VERSION: &str = concat!("v", env!("CARGO_PKG_VERSION"));
const DEFAULT_IMAGE: &str = concat!("localhost/capi-label-sync:v", env!("CARGO_PKG_VERSION"));
/// Where the manifests put the controller, and have it look for global policies.
pub const SYSTEM_NAMESPACE: &str = "capi-label-sync-system";
const PROVIDER: &str = "addon-label-sync";

const EXAMPLES: &str = "\
Examples:
  capi-label-sync manifests --image registry.example.com/capi-label-sync:v1 | kubectl apply --server-side -f -
  capi-label-sync manifests --image registry.example.com/capi-label-sync:v1 --clusterctl-repo repo > clusterctl.yaml";

/// Print the install manifests, or lay out a local clusterctl repository
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The controller's image, as you built and pushed it
    #[arg(long, value_name = "REF", default_value = DEFAULT_IMAGE, value_parser = Image::parse)]
    image: Image,

    /// Write a clusterctl repository here, and print the entry for clusterctl's config file
    #[arg(long, value_name = "DIR")]
    clusterctl_repo: Option<PathBuf>,

    /// Have the controller keep the autoscaler's hints, with the right to patch groups and the admission policy
    /// that narrows it to those annotations
    #[arg(long, conflicts_with = "clusterctl_repo")]
    write_autoscaler_hints: bool,
}

pub fn run(args: &Args) -> Result<Answer> {
    let printed = match &args.clusterctl_repo {
        Some(dir) => write_repository(dir, &args.image)?,
        None if args.write_autoscaler_hints => with_defaults(&with_hints(&components(&args.image)?)),
        None => with_defaults(&components(&args.image)?),
    };
    output::text(&printed)?;
    Ok(Answer::Fine)
}

/// An image reference, with nothing in it that means something to YAML or to clusterctl.
#[derive(Debug, Clone)]
struct Image(String);

impl Image {
    fn parse(text: &str) -> Result<Self> {
        let alphanumeric = |c: char| c.is_ascii_alphanumeric();
        ensure!(
            text.starts_with(alphanumeric)
                && text.ends_with(alphanumeric)
                && text.chars().all(|c| alphanumeric(c) || "._-:/@".contains(c))
                && !text.contains("//"),
            "an image is written like registry.example.com/team/capi-label-sync:{VERSION}"
        );
        Ok(Self(text.to_owned()))
    }

    fn names_its_registry(&self) -> bool {
        self.0.split_once('/').is_some_and(|(host, _)| host == "localhost" || host.contains(['.', ':']))
    }
}

/// Every object, with clusterctl's `${VARIABLE:=default}` still in place.
fn components(image: &Image) -> Result<String> {
    let mut yaml = String::new();
    for mut crd in all_crds() {
        let labels = [("app.kubernetes.io/name", "capi-label-sync"), ("cluster.x-k8s.io/provider", PROVIDER)];
        crd.labels_mut().extend(labels.map(|(key, value)| (key.to_owned(), value.to_owned())));
        yaml += &serde_saphyr::to_string(&crd)?;
        yaml += "---\n";
    }
    Ok(yaml + &without_header(COMPONENTS).replace(DEFAULT_IMAGE, &format!("\"{}\"", image.0)))
}

fn without_header(generated: &str) -> String {
    generated.split_inclusive('\n').skip_while(|line| line.starts_with('#')).collect()
}

/// What the component config/autoscaler-hints makes of them.
fn with_hints(components: &str) -> String {
    let switched_on = components.replace("${LABEL_SYNC_WRITE_AUTOSCALER_HINTS:=false}", "true");
    format!("{switched_on}---\n{}", without_header(HINT_RIGHTS))
}

/// Gives each `${VARIABLE:=default}` its default.
fn with_defaults(mut yaml: &str) -> String {
    let mut plain = String::new();
    while let Some((before, rest)) = yaml.split_once("${")
        && let Some((variable, after)) = rest.split_once('}')
        && let Some((_, default)) = variable.split_once(":=")
    {
        plain += before;
        plain += default.trim();
        yaml = after;
    }
    plain + yaml
}

/// Returns the entry for clusterctl's config file. Other versions in `base` stay, for `clusterctl upgrade`.
fn write_repository(base: &Path, image: &Image) -> Result<String> {
    ensure!(
        image.names_its_registry(),
        "--image {0}: clusterctl wants the registry's host as well, as in registry.example.com/{0}",
        image.0
    );
    let dir = std::path::absolute(base.join(PROVIDER).join(VERSION))?;
    let components_file = dir.join("addon-components.yaml");
    let path = components_file.to_str().context("--clusterctl-repo: clusterctl needs a path in UTF-8")?;
    // clusterctl parses the path as a URL.
    let url = path.replace('%', "%25").replace('#', "%23").replace('?', "%3F");
    let cannot_write = || format!("--clusterctl-repo: can't write to {}", dir.display());
    fs::create_dir_all(&dir).with_context(cannot_write)?;
    fs::write(&components_file, components(image)?).with_context(cannot_write)?;
    fs::write(dir.join("metadata.yaml"), METADATA).with_context(cannot_write)?;
    let url = serde_json::to_string(&url)?;
    Ok(format!("providers:\n- name: label-sync\n  type: AddonProvider\n  url: {url}\n"))
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    fn image(text: &str) -> Image {
        Image::parse(text).unwrap()
    }

    fn manager(yaml: &str) -> Value {
        let objects: Vec<Value> = serde_saphyr::from_multiple(yaml).unwrap();
        let deployment = objects.iter().find(|object| object["kind"] == "Deployment").unwrap();
        deployment["spec"]["template"]["spec"]["containers"][0].clone()
    }

    #[test]
    fn plain_manifests_have_the_image_and_no_variable() {
        let pinned = "registry.example.com:5000/a/b:v2@sha256:0123abcd";
        let plain = with_defaults(&components(&image(pinned)).unwrap());
        assert!(!plain.contains("${"));
        let manager = manager(&plain);
        assert_eq!(manager["image"], pinned, "the tag in config/manager must be this crate's version");
        for argument in ["--namespace=", "--dry-run=false", "--leader-elect-namespace=$(POD_NAMESPACE)"] {
            assert!(manager["args"].as_array().unwrap().contains(&argument.into()), "{argument}");
        }
    }

    #[test]
    fn the_metadata_has_this_release_series() {
        let metadata: Value = serde_saphyr::from_str(METADATA).unwrap();
        let mut series = metadata["releaseSeries"].as_array().unwrap().iter();
        assert!(series.any(|it| VERSION.starts_with(&format!("v{}.{}.", it["major"], it["minor"]))));
    }

    #[test]
    fn the_printed_entry_leads_to_components_with_their_variables() {
        let dir = tempfile::tempdir().unwrap();
        let entry = write_repository(&dir.path().join("my: repo"), &image(DEFAULT_IMAGE)).unwrap();
        let entry: Value = serde_saphyr::from_str(&entry).unwrap();
        let file = Path::new(entry["providers"][0]["url"].as_str().unwrap());
        assert!(file.ends_with(format!("addon-label-sync/{VERSION}/addon-components.yaml")));
        assert!(file.with_file_name("metadata.yaml").exists());
        let arguments = &manager(&fs::read_to_string(file).unwrap())["args"];
        assert!(arguments.as_array().unwrap().contains(&"--dry-run=${LABEL_SYNC_DRY_RUN:=false}".into()));
    }

    #[test]
    fn an_image_that_clusterctl_would_refuse_writes_no_repository() {
        let dir = tempfile::tempdir().unwrap();
        let error = write_repository(dir.path(), &image("team/capi-label-sync:v1")).unwrap_err();
        assert!(error.to_string().contains("registry.example.com/team/capi-label-sync:v1"));
        assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 0);
    }

    #[test]
    fn what_is_no_image_is_refused() {
        for text in ["", "a b", "a\nb: c", "a:", "https://example.com/a", "${IMAGE}", "a\"b"] {
            assert!(Image::parse(text).is_err(), "{text:?}");
        }
    }
}
