//! Files as people have them.

use serde_json::{Value, json};

use crate::{Desk, GPU, diff, edit, pair, patched};

const CONFIG_MAP: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\n";

fn upgraded() -> String {
    edit(&edit(GPU, "v1.33.1", "v1.34.0"), "gold", "silver")
}

fn as_json(yaml: &str) -> Value {
    serde_saphyr::from_str(yaml).unwrap()
}

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(unit).collect()
}

fn from_kubectl_get(yaml: &str) -> String {
    let mut object = as_json(yaml);
    let stored = json!({
        "metadata": {
            "uid": "1", "resourceVersion": "7", "creationTimestamp": "2026-01-01T00:00:00Z",
            "labels": {"cluster.x-k8s.io/cluster-name": "prod"},
            "annotations": {"machinedeployment.clusters.x-k8s.io/revision": "4"},
            "managedFields": [{"manager": "kubectl", "fieldsV1": {"f:spec": {".": {}, "k:{\"uid\":\"1\"}": {}}}}],
        },
        "spec": {
            "minReadySeconds": 0, "revisionHistoryLimit": 1, "progressDeadlineSeconds": 600,
            "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}},
            "selector": {"matchLabels": {"cluster.x-k8s.io/cluster-name": "prod"}},
            "template": {
                "metadata": {"labels": {"cluster.x-k8s.io/cluster-name": "prod"}},
                "spec": {"nodeDrainTimeout": "5m0s", "infrastructureRef": {"namespace": "prod"}},
            },
        },
        "status": {"replicas": 3},
    });
    json_patch::merge(&mut object, &stored);
    serde_saphyr::to_string(&json!({"apiVersion": "v1", "kind": "List", "items": [object]})).unwrap()
}

fn with_anchors(yaml: &str) -> String {
    let yaml = edit(yaml, "    matchLabels:\n", "    matchLabels: &selector\n");
    let yaml = edit(&yaml, "        pool: gpu\n", "        <<: [*selector, {pool: loses}]\n");
    let yaml = edit(&yaml, "configRef:\n", "configRef: &ref\n");
    let yaml = edit(&yaml, "infrastructureRef:\n", "infrastructureRef:\n        <<: *ref\n");
    edit(&yaml, "Metal3MachineTemplate\n        name: gpu", "Metal3MachineTemplate")
}

fn forms(yaml: &str) -> Vec<(&'static str, Vec<u8>)> {
    let crlf = yaml.replace('\n', "\r\n");
    let json = serde_json::to_string_pretty(&as_json(yaml)).unwrap();
    let others = format!(
        "Pulled: chart\n---\n# Source: a\n---\n{CONFIG_MAP}data: {{a: '${{HOME}}', a: yes}}\n---\n{yaml}...\n---\n\
         apiVersion: machine.sapcloud.io/v1alpha1\nkind: MachineDeployment\nmetadata: {{name: gpu}}\n---\n"
    );
    vec![
        ("other kinds, comments and empty documents", others.into()),
        ("kubectl get", from_kubectl_get(yaml).into()),
        ("JSON", json.clone().into()),
        ("JSON with tabs", json.replace("  ", "\t").into()),
        ("a JSON array", format!("[{json}]").into()),
        ("a JSON stream", format!("{}\n{json}\n", as_json(CONFIG_MAP)).into()),
        ("CRLF", crlf.clone().into()),
        ("a byte-order mark", format!("\u{FEFF}{yaml}").into()),
        ("files joined by cat", format!("\u{FEFF}{CONFIG_MAP}\u{FEFF}---\n{yaml}").into()),
        ("UTF-16 from PowerShell", utf16(&format!("\u{FEFF}{crlf}"), u16::to_le_bytes)),
        ("UTF-16, big-endian", utf16(&format!("\u{FEFF}{yaml}"), u16::to_be_bytes)),
        ("UTF-16 with no mark", utf16(yaml, u16::to_le_bytes)),
        ("a comment in Latin-1", [b"# Z\xFCrich\n", yaml.as_bytes()].concat()),
        ("anchors and merge keys", with_anchors(yaml).into()),
        ("the same object twice", format!("{yaml}---\n{yaml}").into()),
        ("a tagged string", edit(yaml, "rack-1", "!!str rack-1").into()),
    ]
}

#[test]
fn every_form_of_a_file_gives_the_answer_of_the_clean_one() {
    let new = upgraded();
    let answer = diff(GPU, &new).exits(1).stdout;
    let hash = Desk::new().pipe(GPU, "hash -").exits(0).stdout;
    for ((form, old_form), (_, new_form)) in forms(GPU).into_iter().zip(forms(&new)) {
        let desk = pair(old_form, &new);
        assert_eq!(desk.run("diff old.yaml new.yaml").exits(1).stdout, answer, "{form} as OLD");
        assert_eq!(desk.run("hash old.yaml").stdout, hash, "{form}");
        assert_eq!(diff(GPU, new_form).exits(1).stdout, answer, "{form} as NEW");
    }
    assert_eq!(pair(GPU, "").pipe(&new, "diff old.yaml -").stdout, answer);
    assert_eq!(pair("", &new).pipe(GPU, "diff - -o text new.yaml").stdout, answer);
}

#[test]
fn a_directory_is_read_to_the_bottom_for_its_manifests() {
    let desk = (Desk::new().file("old.yaml", GPU))
        .file("out/chart/templates/gpu.YML", upgraded())
        .file("out/values.yaml", "replicas: 3")
        .file("out/README.md", "not: [yaml")
        .file("out/.git/stale.yaml", GPU);
    #[cfg(unix)]
    std::os::unix::fs::symlink("..", desk.0.path().join("out/chart/loop")).unwrap();
    assert_eq!(desk.run("diff old.yaml out").exits(1).stdout, diff(GPU, upgraded()).stdout);
}

#[test]
fn hash_prints_the_pinned_hash_and_the_name_in_order() {
    let hash = "v1:e5f3f167b4fc1f3edbd10eed42fe81919073579174e8c0738f5c265e50f30d20";
    let desk = Desk::new().file("a.yaml", format!("{GPU}---\n{}", edit(GPU, "  namespace: prod\n", "")));
    assert_eq!(desk.run("hash a.yaml").exits(0).stdout, format!("{hash}  default/gpu\n{hash}  prod/gpu\n"));
    assert_eq!(
        desk.run("hash a.yaml -n test -o json").json()["machineDeployments"][1],
        json!({"namespace": "test", "name": "gpu", "hash": hash})
    );
}

#[test]
fn a_flaw_is_reported_with_its_file_line_and_cause() {
    for (from, to, line, cause) in [
        ("gold", "true", 7, r#"metadata.labels["node.cluster.x-k8s.io/tier"] is an unquoted true"#),
        ("gold", "1.10", 7, r#"write "1.10""#),
        ("gold", "on", 7, "unquoted on"),
        ("gold", "not valid", 7, "is not a label: a value must be"),
        ("  labels:", "  annotations: {min-size: 0}\n  labels:", 6, "is an unquoted 0"),
        ("/gpu: \"\"", "/gpu:", 18, "has no value"),
        ("v1.33.1", "1.33", 21, "version is an unquoted 1.33"),
        ("v1.33.1", "${KUBERNETES_VERSION}", 21, "variable left in it"),
        ("v1.33.1", "'{{ .Values.version }}'", 21, "variable left in it"),
        ("v1.33.1", "{{ .Values.version }}", 21, "render it first"),
        ("name: gpu", "name: ${CLUSTER_NAME}-md-0", 4, "metadata.name has a variable"),
        ("name: gpu", "name: gpu; true", 4, "lowercase letters"),
        ("name: gpu", "generateName: gpu", 1, "metadata.name is missing"),
        (
            "  replicas: 3",
            "  replicas: 3\n  replicas: 4",
            11,
            r#"duplicate key "replicas", first on line 10"#,
        ),
        ("  replicas: 3", "  replicas: 3\n  <<: {replicas: 4}", 11, "move `<<` above it"),
        ("  replicas: 3", "  rolloutAfter: yesterday", 10, "write a time"),
        ("  replicas: 3", "\treplicas: 3", 10, "not YAML"),
        ("  replicas: 3", "  replicas: &a [*a]", 10, "inside its own anchor"),
        ("matchLabels:\n      pool: gpu", "matchLabels: [pool]", 12, "matchLabels must be a map"),
        ("kind: ", "kind:\u{A0}", 2, "no-break spaces"),
        ("v1beta1", "v1alpha4", 1, "use v1beta1 or v1beta2"),
        ("apiVersion: cluster.x-k8s.io/v1beta1\n", "", 1, "has no apiVersion"),
        ("apiVersion", &format!("{CONFIG_MAP}apiVersion"), 4, "missing `---`"),
        ("infrastructureRef", "infrastructureref", 1, "infrastructureRef is missing"),
    ] {
        let desk = pair(GPU, edit(GPU, from, to).replace('\n', "\r\n"));
        for command in ["diff old.yaml new.yaml", "diff new.yaml old.yaml", "hash new.yaml"] {
            let run = desk.run(command).fails_with(cause).fails_with(&format!("new.yaml:{line}: "));
            assert_eq!(run.stdout, "");
        }
    }
}

#[test]
fn a_misspelt_kind_is_an_error_and_not_another_object() {
    let beside = |group: &str, kind: &str| {
        diff(GPU, format!("apiVersion: {group}/v1alpha1\nkind: {kind}\nmetadata: {{name: x}}\n---\n{GPU}"))
    };
    for (group, kind, meant) in [
        ("cluster.x-k8s.io", "MachineDeploymnet", "MachineDeployment"),
        ("cluster.x-k8s.io", "MachinePools", "MachinePool"),
        ("cluster.x-k8s.io", "cluster", "Cluster"),
        ("controlplane.cluster.x-k8s.io", "KubeAdmControlplane", "KubeadmControlPlane"),
        ("addons.cluster.x-k8s.io", "NodeLabelsPolicy", "NodeLabelPolicy"),
    ] {
        beside(group, kind)
            .fails_with(&format!("new.yaml:2: no API server has the kind {kind}: write {meant},"));
    }
    for (group, kind) in [
        ("cluster.x-k8s.io", "MachineDrainRule"),
        ("controlplane.cluster.x-k8s.io", "KubeadmControlPlaneTemplate"),
        ("addons.cluster.x-k8s.io", "HelmChartProxy"),
        ("example.com", "Clusters"),
    ] {
        beside(group, kind).exits(0);
    }
}

#[test]
fn a_line_in_a_stream_of_json_counts_from_the_top_of_the_file() {
    let bad = patched(&json!({"metadata": {"labels": {"a": 1}}}));
    Desk::new().pipe(&format!("{{}}\n{{\n}}\n{bad}"), "hash -").fails_with("standard input:4: ");
}

#[test]
fn a_variable_in_a_field_that_decides_nothing_is_no_obstacle() {
    let template = edit(GPU, "replicas: 3", "replicas: ${WORKER_MACHINE_COUNT}");
    diff(&template, &template).exits(0).says("prod/gpu: unchanged");
}

#[test]
fn two_different_objects_of_one_name_are_refused() {
    diff(GPU, format!("{GPU}---\n{}", upgraded()))
        .fails_with("new.yaml:34: MachineDeployment prod/gpu is also at new.yaml:1");
}

#[test]
fn input_with_nothing_of_cluster_api_never_passes() {
    let foreign = "apiVersion: example.com/v1\nkind: Cluster\nmetadata: {name: a}";
    for nothing in
        ["", "# only a comment\n---\n", CONFIG_MAP, foreign, "Error: the chart failed to render", "<html>"]
    {
        let desk = pair(GPU, nothing);
        for command in [
            "diff old.yaml new.yaml",
            "diff new.yaml old.yaml",
            "diff new.yaml",
            "diff old.yaml old.yaml --with new.yaml",
        ] {
            desk.run(command).fails_with("no Cluster API object or policy in new.yaml");
        }
        desk.run("hash new.yaml").fails_with("no MachineDeployment of cluster.x-k8s.io in new.yaml");
    }
    Desk::new().run("hash missing.yaml").fails_with("can't read missing.yaml");
    Desk::new().run("diff a b c").fails_with("give their directory");
    Desk::new().run("diff - -").fails_with("only one of OLD and NEW");
    diff(GPU, b"\x1f\x8b\x08\0\0").fails_with("new.yaml is not text");
}

#[test]
fn a_closed_pipe_keeps_the_exit_status_and_says_nothing() {
    let desk = pair(GPU, upgraded());
    for (args, code) in [("diff old.yaml new.yaml", 1), ("hash old.yaml", 0), ("completions bash", 0)] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = desk.command(args).stdout(writer).output().unwrap();
        assert_eq!((output.status.code(), output.stderr), (Some(code), Vec::new()), "{args}");
    }
}

#[test]
fn colour_comes_only_when_asked_for_and_never_from_the_input() {
    let desk = pair(GPU, edit(GPU, "rack-1", r#""\e[2J""#));
    let stdout = |variables: &[(&str, &str)]| {
        let output = desk.command("diff old.yaml new.yaml").envs(variables.iter().copied()).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    let forced = stdout(&[("CLICOLOR_FORCE", "1")]);
    assert!(forced.contains('\x1b') && !forced.contains("\x1b[2J"));
    assert!(!stdout(&[]).contains('\x1b'));
    assert!(!stdout(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]).contains('\x1b'));
}

#[test]
fn a_bad_kubeconfig_is_reported_without_its_token() {
    let kubeconfig = |token: &str| {
        format!(
            "current-context: c\ncontexts: [{{name: c, context: {{cluster: c, user: u}}}}]\n\
             clusters: [{{name: c, cluster: {{server: 'https://127.0.0.1:0'}}}}]\n\
             users: [{{name: u, user: {{token: {token}}}}}]\n"
        )
    };
    for (token, cause) in [("\"s3cret", "kubeconfig is not valid"), (r#""s3cret\n""#, "line break")] {
        let desk = pair(GPU, GPU).file("config", kubeconfig(token));
        assert!(!desk.run("diff new.yaml --kubeconfig config").fails_with(cause).stderr.contains("s3cret"));
    }
    pair(GPU, GPU).run("diff new.yaml").fails_with("--kubeconfig");
}
