//! The scenarios hold the functions' results against core. These are about failures and limits.

use serde_json::json;

use super::*;

fn evaluate(source: &str) -> Outcome<(Json, Reads)> {
    let data = json!({"size": 1_000_000, "secret": "hunter2", "net": {"mtu": 9000}, "disks": [{"gb": 1}]});
    Engine::new().evaluate(source, &from_json(&data))
}

#[test]
fn the_output_is_read_as_yaml() {
    for (source, value) in [
        ("", json!(null)),
        ("{{ if .missing }}true{{ end }}", json!(null)),
        ("{{ .missing }}", json!("<no value>")),
        ("x{{ .size }}", json!("x1e+06")),
        ("on", json!(true)),
        ("{{ range .disks }}- gb: {{ .gb }}\n{{ end }}", json!([{"gb": 1}])),
        (r#"{{ define "a" }}{{ .mtu }}{{ end }}{{ template "a" .net }}"#, json!(9000)),
    ] {
        assert_eq!(evaluate(source).unwrap().0, value, "{source}");
    }
}

#[test]
fn what_a_template_reads_is_known() {
    let (_, reads) =
        evaluate("{{ range .disks }}{{ .gb }}{{ $.size }}{{ else }}{{ .net.mtu }}{{ end }}").unwrap();
    assert_eq!(reads.iter().collect::<Vec<_>>(), ["disks", "net.mtu", "size"]);
}

#[test]
fn a_failure_says_why_and_quotes_no_value() {
    for (source, cause) in [
        ("{{ .secret | bcrypt }}", "it calls bcrypt"),
        ("{{ semver .secret }}", "semver: wants a version"),
        ("{{ upper .net }}", "upper: wants text"),
        ("{{ div 1 0 }}", "divides by 0"),
        ("{{ if }}", "1:"),
        ("a: [{{ .secret }}", "of its output"),
    ] {
        let error = evaluate(source).unwrap_err();
        assert!(error.contains(cause) && !error.contains("hunter2"), "{source}: {error}");
    }
}

#[test]
fn a_template_that_runs_away_is_stopped() {
    let halves = r#"{{ define "a" }}{{ if lt . 60 }}{{ template "a" add1 . }}{{ template "a" add1 . }}{{ end }}{{ end }}"#;
    for (source, cause) in [
        ("{{ range 9999999 }}{{ range 9999999 }}{{ end }}{{ end }}", "too long"),
        (&format!(r#"{halves}{{{{ template "a" 0 }}}}"#), "too long"),
        (r#"{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}"#, "recursion"),
        ("{{ range 999999 }}some text{{ end }}", "output is over"),
        (r#"{{ $a := "a" }}{{ range 99 }}{{ $a = print $a $a }}{{ end }}"#, "over 1 MiB"),
        ("{{ $a := 1 }}{{ range 99 }}{{ $a = list $a $a }}{{ end }}", "over 1 MiB"),
        ("{{ $a := 1 }}{{ range 9999 }}{{ $a = list $a }}{{ end }}", "levels deep"),
        (r#"{{ repeat 99999999999 "a" }}"#, "over 1 MiB"),
        (r#"{{ $a := repeat 99999 "a" }}{{ replace "a" $a $a }}"#, "over 1 MiB"),
        (r#"{{ $a := repeat 9999 "a" }}{{ regexReplaceAll "a" $a $a }}"#, "over 1 MiB"),
        (r#"{{ printf "%99999999999d" 1 }}"#, "over 1 MiB"),
        (r#"{{ printf "%[1]s%[1]s" "a" }}"#, "only a letter"),
        ("{{ until 99999999999 }}", "over 1 MiB"),
    ] {
        let error = evaluate(source).unwrap_err();
        assert!(error.contains(cause), "{source}: {error}");
    }
}

#[test]
fn templates_still_run_after_the_cache_has_been_emptied() {
    let mut engine = Engine::new();
    for number in (0..12).chain(0..12) {
        let source = format!("{number}{}", " ".repeat(MAX_SOURCE / 2));
        assert_eq!(engine.evaluate(&source, &Value::Nil).unwrap().0, json!(number));
    }
}
