//! The results as Markdown.

mod fleet;
mod parts;
mod section;

use self::fleet::{costs, neighbour, requests, steady, times};
use self::parts::{clusters, diff, groups, idle, large, paced, preview};
use self::section::section;
use super::results::Results;
use super::targets::{self, Verdict};

pub(super) fn markdown(results: &Results) -> String {
    let mut sections = vec![setting(results), times(results)];
    if let Some(nodes) = results.largest_size() {
        sections.extend([costs(results, nodes), requests(results, nodes)]);
    }
    sections.extend([
        steady(results),
        neighbour(results),
        idle(results),
        groups(results),
        large(results),
        clusters(results),
        paced(results),
        diff(results),
        preview(results),
        verdicts(results),
    ]);
    sections.concat()
}

fn setting(results: &Results) -> String {
    let rows = results.runs.iter().map(|run| {
        let build = if run.optimised { "release" } else { "debug: not a measurement" };
        vec![
            run.started.clone(),
            run.machine.clone(),
            run.load.clone(),
            run.versions.join(", "),
            build.into(),
        ]
    });
    let note = "All the servers, core, the controller and the benchmark share the machine.";
    section("Machine and versions", note, "Run | Machine | Load before | Versions | Build", &rows.collect())
}

fn verdicts(results: &Results) -> String {
    let rows = targets::judge(results).into_iter().map(|it| {
        let verdict = match it.verdict {
            Verdict::Met => "met",
            Verdict::Missed => "**missed**",
            Verdict::NotJudged => "not judged",
        };
        vec![it.aim, it.measured, verdict.into()]
    });
    let note = "\"Core\" is core alone at its defaults, with a template label. \"The baseline\" is the build that \
                `--baseline` names. A time is until the last Node follows, unless it says Machine.";
    section("Targets", note, "Target | Measured | Result", &rows.collect())
}
