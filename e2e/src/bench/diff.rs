//! `diff` on large files. It needs no server.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};

use super::command::{Ended, measure_command};
use super::journal::Journal;
use super::results::Diff;
use crate::tools;

const GROUPS: u32 = Diff::GROUPS;
/// A control plane and its workers.
const GROUPS_IN_A_CLUSTER: u32 = 10;
const ROUNDS: usize = 3;

/// As a chart renders a group: `EDIT` ends the name of its bootstrap template.
const DEPLOYMENT: &str = "---
apiVersion: cluster.x-k8s.io/v1beta1
kind: MachineDeployment
metadata:
  name: NAME
  labels: {node.cluster.x-k8s.io/tier: EDIT}
spec:
  clusterName: prod
  replicas: 3
  selector:
    matchLabels: {pool: NAME}
  template:
    metadata:
      labels: {pool: NAME}
    spec:
      clusterName: prod
      version: v1.34.1
      bootstrap:
        configRef: {apiVersion: bootstrap.cluster.x-k8s.io/v1beta1, kind: KubeadmConfigTemplate, name: NAME-EDIT}
      infrastructureRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1, kind: LabMachineTemplate, name: NAME}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta1
kind: KubeadmConfigTemplate
metadata: {name: NAME-EDIT}
spec:
  template:
    spec:
      preKubeadmCommands: [swapoff -a, systemctl restart containerd]
      joinConfiguration:
        nodeRegistration:
          kubeletExtraArgs: {cloud-provider: external, node-labels: example.com/team=EDIT}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: LabMachineTemplate
metadata: {name: NAME}
spec:
  template:
    spec: {size: large, image: ubuntu, disk: {gb: 50}}
";

const CLASS: &str = r#"
apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata: {name: standard}
spec:
  controlPlane:
    templateRef: {apiVersion: controlplane.cluster.x-k8s.io/v1beta2, kind: KubeadmControlPlaneTemplate, name: standard}
    machineInfrastructure: &machine
      templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1, kind: LabMachineTemplate, name: standard}
  infrastructure:
    templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1, kind: LabClusterTemplate, name: standard}
  workers:
    machineDeployments:
    - class: worker
      infrastructure: *machine
      bootstrap:
        templateRef: {apiVersion: bootstrap.cluster.x-k8s.io/v1beta2, kind: KubeadmConfigTemplate, name: standard}
  variables:
  - {name: image, schema: {openAPIV3Schema: {type: string}}}
  - {name: disk, schema: {openAPIV3Schema: {type: object, default: {}, properties: {gb: {type: integer, default: 50}}}}}
  patches:
  - name: machine
    enabledIf: '{{ semverCompare ">= 1.30" .builtin.cluster.topology.version }}'
    definitions:
    - selector:
        apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
        kind: LabMachineTemplate
        matchResources: {controlPlane: true, machineDeploymentClass: {names: [worker]}}
      jsonPatches:
      - {op: add, path: /spec/template/spec/disk, valueFrom: {variable: disk}}
      - op: add
        path: /spec/template/spec/image
        valueFrom: {template: '{{ .image }}-{{ .builtin.cluster.topology.version | trimPrefix "v" }}'}
---
{apiVersion: controlplane.cluster.x-k8s.io/v1beta2, kind: KubeadmControlPlaneTemplate, metadata: {name: standard},
 spec: {template: {spec: {kubeadmConfigSpec: {preKubeadmCommands: [swapoff -a]}}}}}
---
{apiVersion: bootstrap.cluster.x-k8s.io/v1beta2, kind: KubeadmConfigTemplate, metadata: {name: standard},
 spec: {template: {spec: {preKubeadmCommands: [swapoff -a]}}}}
---
{apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1, kind: LabMachineTemplate, metadata: {name: standard},
 spec: {template: {spec: {size: large}}}}
---
{apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1, kind: LabClusterTemplate, metadata: {name: standard},
 spec: {template: {spec: {region: east}}}}
"#;

const CLUSTER: &str = "---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: NAME}
spec:
  topology:
    classRef: {name: standard}
    version: v1.34.1
    variables: [{name: image, value: EDIT}]
    workers:
      machineDeployments:
";

fn repeated(text: &str, count: u32) -> String {
    (0..count).map(|number| text.replace("NAME", &format!("n{number}"))).collect()
}

pub(super) fn run(journal: &mut Journal) -> Result<()> {
    let cluster =
        CLUSTER.to_owned() + &repeated("      - {class: worker, name: NAME}\n", GROUPS_IN_A_CLUSTER - 1);
    let inputs = [
        ("MachineDeployments, each with two templates", repeated(DEPLOYMENT, GROUPS)),
        ("Topologies of one class", CLASS.to_owned() + &repeated(&cluster, GROUPS / GROUPS_IN_A_CLUSTER)),
    ];
    let mut measured = Vec::new();
    for (input, manifests) in inputs {
        journal.say(format!("diff: {input}"));
        let mut rounds = (0..ROUNDS).map(|_| measure(input, &manifests)).collect::<Result<Vec<_>>>()?;
        rounds.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        measured.push(rounds.swap_remove(ROUNDS / 2));
    }
    journal.record(|results| results.diff = measured)
}

fn measure(input: &str, manifests: &str) -> Result<Diff> {
    let directory = tempfile::tempdir()?;
    for side in ["old", "new"] {
        fs::write(directory.path().join(side), manifests.replace("EDIT", side))?;
    }
    let mut command = Command::new(tools::product()?);
    command.args(["diff", "old", "new"]).current_dir(&directory).env_clear();
    let Ended { code, printed, seconds, peak } = measure_command(&mut command)?;
    ensure!(code == Some(1) && printed.contains(&format!("\n{GROUPS} rollout")), "not every group rolled");
    Ok(Diff { input: input.to_owned(), seconds, peak })
}
