//! `cargo xtask image`: builds the Dockerfile with buildah, and runs the result as the Deployment would.
//!
//! It pulls nothing. Both base images are made from this machine's own files.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use capi_label_sync_e2e::tools::{self, cargo};
use capi_label_sync_e2e::{CoreVersion, Lab};
use serde_json::Value;
use tempfile::TempDir;

const IMAGE: &str = "localhost/capi-label-sync";
const TIER: &str = "node.cluster.x-k8s.io/tier";

#[derive(clap::Args)]
pub struct Args {
    /// The cargo profile of the binary in the image
    #[arg(long, default_value = "release")]
    profile: String,
}

pub fn run(args: &Args) -> Result<()> {
    let buildah = Buildah(tempfile::tempdir()?);
    build(&buildah, &args.profile)?;
    tools::product()?;
    tokio::runtime::Runtime::new()?.block_on(async {
        let lab = Lab::start("image", CoreVersion::Current).await?;
        lab.with_logs(Box::pin(run_as_pod(&buildah, &lab)).await)
    })
}

/// buildah, with a store of its own that goes when this does.
struct Buildah(TempDir);

impl Buildah {
    fn global_flags(&self) -> [String; 3] {
        let dir = self.0.path().display();
        [format!("--root={dir}/store"), format!("--runroot={dir}/run"), "--storage-driver=vfs".into()]
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new("buildah");
        command.args(self.global_flags()).args(args);
        command
    }

    fn run(&self, args: &[&str]) -> Result<String> {
        Ok(tools::run(&mut self.command(args))?.trim().to_owned())
    }

    /// Makes an image of these files, each at the path that it has here.
    fn base(&self, name: &str, files: &[&str], variables: &[String]) -> Result<()> {
        let container = self.run(&["from", "scratch"])?;
        for file in files {
            let target = Path::new(file).canonicalize()?;
            self.run(&["copy", "--quiet", &container, &target.to_string_lossy(), file])?;
        }
        for variable in variables {
            self.run(&["config", "--env", variable, &container])?;
        }
        self.run(&["commit", "--quiet", "--rm", &container, name]).map(drop)
    }
}

fn build(buildah: &Buildah, profile: &str) -> Result<()> {
    // Like the distroless base: the C runtime that a Rust program links, and nothing else.
    let linked = tools::run(Command::new("ldd").arg(tools::product()?))?;
    let libraries: Vec<_> = linked.split_whitespace().filter(|word| word.starts_with('/')).collect();
    buildah.base("localhost/runtime", &libraries, &[])?;

    // The builder is empty, and has this machine's toolchain and downloaded crates mounted in.
    tools::run(cargo().args(["fetch", "--locked"]))?;
    let sysroot = PathBuf::from(tools::run(Command::new("rustc").arg("--print=sysroot"))?.trim());
    let cargo_home = PathBuf::from(std::env::var_os("CARGO_HOME").context("run this with `cargo xtask`")?);
    let target = tools::checkout().join("target/image");
    fs::create_dir_all(&target)?;
    let variables = [
        format!("PATH={}/bin:/usr/bin:/bin", sysroot.display()),
        format!("CARGO_HOME={}", cargo_home.display()),
        "CARGO_NET_OFFLINE=true".into(),
        "CARGO_TARGET_DIR=/target".into(),
        "TMPDIR=/target".into(),
    ];
    buildah.base("localhost/builder", &[], &variables)?;

    // chroot isolation needs no container runtime or cgroups, so it works inside another sandbox too.
    let mut build = buildah.command(&["build", "--isolation=chroot", "--pull-never", "--tag", IMAGE]);
    for argument in
        ["BUILDER_IMAGE=localhost/builder", "RUNTIME_IMAGE=localhost/runtime", &format!("PROFILE={profile}")]
    {
        build.args(["--build-arg", argument]);
    }
    let system = ["/usr", "/bin", "/lib", "/lib64", "/etc/alternatives"].map(PathBuf::from);
    for dir in system.iter().chain([&sysroot]).filter(|dir| dir.exists()) {
        build.arg(format!("--volume={0}:{0}:ro", dir.display()));
    }
    build.arg(format!("--volume={0}:{0}", cargo_home.display()));
    build.arg(format!("--volume={}:/target", target.canonicalize()?.display()));
    ensure!(
        build.arg(tools::checkout()).stdin(Stdio::null()).status()?.success(),
        "the Dockerfile didn't build"
    );
    Ok(())
}

async fn run_as_pod(buildah: &Buildah, lab: &Lab) -> Result<()> {
    lab.install_manifests().await?;
    let get = [
        "get",
        "deployment",
        "capi-label-sync",
        "-n",
        Lab::SYSTEM_NAMESPACE,
        "-o=jsonpath={.spec.template.spec}",
    ];
    let pod = lab.kubectl(&get).await?.exits(0)?.json()?;
    let user = format!("{}:{}", pod["securityContext"]["runAsUser"], pod["securityContext"]["runAsGroup"]);
    let image: Value = serde_json::from_str(&buildah.run(&["inspect", "--type=image", IMAGE])?)?;
    let config = &image["OCIv1"]["config"];
    ensure!(config["User"] == user, "the image's user is {}, and the Deployment's {user}", config["User"]);

    let container = buildah.run(&["from", "--pull-never", IMAGE])?;
    let root = buildah.run(&["mount", &container])?;
    // What makes it run here as it would on a read-only root.
    let unfit = ["(", "-name", "*sh", "-o", "-perm", "/022", "-o", "!", "-user", "0", ")", "-print"];
    let unfit = tools::run(Command::new("find").arg(&root).args(unfit))?;
    ensure!(unfit.is_empty(), "the image has a shell, or something that its user could write:\n{unfit}");

    let mut args = buildah.global_flags().to_vec();
    args.extend([
        "run".into(),
        "--isolation=chroot".into(),
        "--cap-drop=ALL".into(),
        format!("--user={user}"),
        format!("--volume={}:/var/run/secrets/kubernetes.io/serviceaccount:ro", service_account(lab).await?),
        "--env=KUBERNETES_SERVICE_HOST=127.0.0.1".into(),
        format!("--env=KUBERNETES_SERVICE_PORT={}", lab.management().port()),
        format!("--env=POD_NAMESPACE={}", Lab::SYSTEM_NAMESPACE),
        container,
        "--".into(),
    ]);
    let words = [&config["Entrypoint"], &pod["containers"][0]["args"]]
        .into_iter()
        .filter_map(Value::as_array)
        .flatten();
    let words =
        words.filter_map(Value::as_str).map(|word| word.replace("$(POD_NAMESPACE)", Lab::SYSTEM_NAMESPACE));
    let words: Vec<_> = words.collect();
    println!("Running as {user}, with in-cluster ServiceAccount files: {}", words.join(" "));
    let args: Vec<_> = args.iter().chain(&words).map(String::as_str).collect();
    let command = lab.management().command(Ok("buildah".into()), &args);
    let process = command.env("PATH", std::env::var_os("PATH").unwrap_or_default()).spawn("image")?;
    lab.show_on_failure(&process);

    let gpu = lab.deployment("gpu").label(TIER, "gold").ready().await?;
    process.assert_running()?;
    gpu.nodes_eventually_have(TIER, "gold").await?;
    println!("The image synced {TIER}=gold from a MachineDeployment to its Node.");
    process.terminate().await.map(drop)
}

/// The files that a kubelet mounts in a pod.
async fn service_account(lab: &Lab) -> Result<String> {
    let dir = lab.directory("serviceaccount")?;
    fs::set_permissions(&dir, fs::Permissions::from_mode(0o755))?;
    for (file, content) in [
        ("token", lab.management().token(Lab::SYSTEM_NAMESPACE, "capi-label-sync").await?),
        ("ca.crt", lab.management().authority_pem()),
        ("namespace", Lab::SYSTEM_NAMESPACE.into()),
    ] {
        let path = Path::new(&dir).join(file);
        fs::write(&path, content)?;
        fs::set_permissions(&path, fs::Permissions::from_mode(0o644))?;
    }
    Ok(dir)
}
