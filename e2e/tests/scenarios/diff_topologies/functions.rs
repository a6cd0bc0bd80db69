//! Templates that between them call every function that `diff` has. Core says what each should give.

use serde_json::{Value, json};

/// The variable `v`.
pub fn data() -> Value {
    json!({
        "n": 3, "big": 1_500_000, "half": 0.5, "s": "Hello World", "on": true, "none": "",
        "list": ["b", "a", "", "b"], "map": {"k": "<v>", "n": 2}, "lines": "name: address\n  value: old\n",
    })
}

pub const TEMPLATES: &[&str] = &[
    "{{ .v.n }}",
    "{{ .v.big }}",
    "x{{ .v.big }} {{ .v.half }} {{ .v.list }} {{ .v.map }} {{ .v.missing }} {{ .v.missing.deeper }}",
    "0644",
    "yes",
    "[1.0, '1.10', off]",
    r#"x{{ printf "%s %q %d %5.2f %v %t" .v.s .v.s (int .v.n) .v.half .v.n .v.on }}"#,
    r#"x{{ printf "%v %d" .v.big .v.n }} {{ print .v.big .v.s 1 2 }} {{ println 1 .v.s | b64enc }} {{ printf "%03d%% %-6s|" 7 "a" }}"#,
    "x{{ range $k, $v := .v.map }}{{ $k }}={{ $v }},{{ else }}none{{ end }}",
    r#"x{{ and .v.on .v.s }} {{ or .v.none .v.n }} {{ not .v.none }} {{ eq .v.s "a" "Hello World" }} {{ ne .v.missing "" }}"#,
    r#"x{{ gt (len .v.list) 0 }} {{ lt .v.half 1.0 }} {{ index .v.list 1 }} {{ index .v.map "gone" }} {{ slice .v.list 1 3 }}"#,
    "x{{ quote .v.s .v.n .v.missing }} {{ squote .v.s }} {{ cat .v.n .v.on }} {{ toString .v.big }}",
    r#"x{{ upper .v.s }} {{ lower .v.s }} {{ trim "  a " }} {{ nospace .v.s }} {{ trimAll "Hd" .v.s }}"#,
    r#"x{{ trimPrefix "Hel" .v.s }} {{ trimSuffix "x" .v.s }} {{ hasPrefix "H" .v.s }} {{ hasSuffix "H" .v.s }} {{ contains "o W" .v.s }}"#,
    r#"x{{ replace "l" "L" .v.s }} {{ splitList "o" .v.s }} {{ (split " " .v.s)._1 }} {{ splitList "" "ab" }} {{ repeat 2 "ab" }}"#,
    "x{{ trunc 4 .v.s }} {{ trunc 40 .v.s }} {{ substr 1 4 .v.s }}",
    r#"x{{ indent 2 .v.lines | b64enc }} {{ nindent 1 "a" | b64enc }} {{ "aGk=" | b64dec }} {{ sha256sum "a" }}"#,
    "x{{ toJson .v.map }} {{ toRawJson .v.map }} {{ toJson .v.big }} {{ toPrettyJson .v.map | b64enc }}",
    r#"x{{ default "d" .v.none }} {{ .v.missing | default 1 }} {{ default "d" .v.s }} {{ empty .v.map }} {{ coalesce .v.none 0 "c" }}"#,
    r#"x{{ all 1 .v.none }} {{ any 0 .v.s }} {{ ternary "a" "b" .v.on }}"#,
    "x{{ first .v.list }} {{ last .v.list }} {{ rest .v.list }} {{ compact .v.list }} {{ uniq .v.list }} {{ sortAlpha (list 2 10) }}",
    r#"x{{ append .v.list 1 }} {{ prepend .v.list 1 }} {{ concat .v.list (list 1) }} {{ has "a" .v.list }} {{ has 3 (list .v.n) }}"#,
    r#"x{{ join "," .v.list }} {{ join "," .v.s }} {{ until 3 }} {{ dict "a" 1 "b" }} {{ keys .v.map | sortAlpha }}"#,
    r#"x{{ get .v.map "k" }}{{ get .v.map "gone" }} {{ hasKey .v.map "k" }} {{ dig "map" "n" 0 .v }} {{ dig "map" "x" 7 .v }}"#,
    r#"x{{ int .v.big }} {{ int64 "7" }} {{ atoi "x" }} {{ float64 "1.5" }} {{ int .v.half }}"#,
    "x{{ add .v.n 1 2 }} {{ add1 .v.n }} {{ sub 1 .v.n }} {{ mul .v.n 2 }} {{ div 7 .v.n }} {{ mod 7 .v.n }} {{ max 1 .v.n }} {{ min 1 .v.n }}",
    r#"x{{ regexMatch "^H\\w+" .v.s }} {{ regexFind "l+" .v.s }} {{ regexReplaceAll "(l+)o" .v.s "${1}_$1x" }} {{ regexReplaceAllLiteral "l*" .v.s "$1" }}"#,
    r#"x{{ regexReplaceAll "(name: address\n +value:).*" .v.lines (printf "$1 %s" "new") | b64enc }}"#,
    r#"x{{ $v := semver "v1.33.2-rc.1+k3s" }}{{ printf "v%d.%d %s" $v.Major $v.Minor $v }} {{ $v }} {{ $v.Patch }} {{ $v.Prerelease }} {{ $v.Metadata }} {{ $v.Original }}"#,
    r#"x{{ range list ">= v1.33" "> 1.33" "<= 1.33" "< v1.34-0" "1.33" "!= 1.33.x" "~1.33.3" "^1.2" "1.30 - 1.33" ">1.30, <1.33 || =1.33.2" "*" "1.x" }}{{ semverCompare . "v1.33.2+k3s" }} {{ end }}"#,
    r#"x{{ range list ">= 1.33" ">= 1.33.0-0" "< 1.33.0-0" ">=1.0.0-0 <2" "^0.2" }}{{ semverCompare . "1.33.0-rc.1" }} {{ semverCompare . "0.3" }} {{ end }}"#,
    "x{{ with .builtin.cluster }}{{ .name }} {{ .topology }} {{ .network }}{{ end }}",
    "x{{ .builtin.cluster.metadata.labels }}",
    "x{{ with .builtin.machineDeployment }}{{ .class }} {{ .topologyName }} {{ .version }} {{ .replicas }} {{ len .metadata.labels }}{{ end }}",
];
