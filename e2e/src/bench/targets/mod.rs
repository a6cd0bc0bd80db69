//! What the controller aims for, each judged from the results. One that wasn't measured is left out.

mod cost;
mod speed;
mod verdict;

use self::cost::{footprint, groups, idle, large, removal, requests};
pub(super) use self::verdict::Verdict;
use self::verdict::{Target, target};
use super::numbers::{count, seconds};
use super::results::{Diff, Paced, Results};
use super::series::{Build, Series};

pub(super) fn judge(results: &Results) -> Vec<Target> {
    let mut targets = Vec::new();
    for &nodes in results.times.keys() {
        targets.extend(speed::judge(results, nodes));
    }
    if let Some(nodes) = results.largest_size().filter(|&nodes| nodes >= 1000) {
        targets.extend(footprint(results, nodes).into_iter().flatten());
    }
    targets.extend(flaps(results));
    targets.extend(Series::OURS.into_iter().filter_map(|series| requests(results, series)));
    targets.extend(removal(results));
    targets.extend(results.idle.iter().flat_map(idle));
    targets.extend(groups(results).into_iter().flatten());
    if let Some(steady) = &results.steady {
        for (what, cost) in [
            ("Node status updates cost", &steady.status_updates),
            ("A restart in sync costs", &steady.restart),
        ] {
            let writes = cost.controller_writes();
            targets.push(target(format!("{what} no writes"), count(writes), writes == 0));
        }
    }
    targets.extend(large(results).into_iter().flatten());
    if let Some(clusters) = &results.clusters {
        let aim = format!("{} Clusters: at most 1 MiB for each", clusters.count);
        let each = clusters.memory_each();
        targets.push(target(aim, format!("{each:.2} MiB"), each <= 1.0));
    }
    if let Some(it) = &results.neighbour {
        targets.push(target(
            format!(
                "A small group elsewhere doesn't queue behind {} Nodes: it takes under a quarter of the time they have left",
                count(it.large_nodes)
            ),
            format!("{} of {}", seconds(it.seconds_during), seconds(it.large_seconds_left)),
            it.seconds_during < it.large_seconds_left / 4.0,
        ));
    }
    for (operation, [without, with]) in results.paced.iter().flat_map(Paced::medians) {
        let ratio = with.controller_cpu() / without.controller_cpu();
        let aim =
            format!("{} Nodes, {operation}: a budget costs at most 1.5 times the CPU", count(Paced::NODES));
        targets.push(target(aim, format!("{ratio:.2}×"), ratio <= 1.5));
    }
    for it in &results.diff {
        let aim = format!("diff of {} groups in under 3 s and 300 MB: {}", count(Diff::GROUPS), it.input);
        let megabytes = it.peak * 1.048_576;
        let measured = format!("{}, {megabytes:.0} MB", seconds(it.seconds));
        targets.push(target(aim, measured, it.seconds < 3.0 && megabytes < 300.0));
    }
    for it in &results.preview {
        let aim = format!("preview in under 256 MiB: {}", it.fleet);
        targets.push(target(aim, format!("{:.0} MiB", it.peak), it.peak < 256.0));
    }
    targets
}

fn flaps(results: &Results) -> Option<Target> {
    let timed =
        results.times.values().flatten().filter(|(series, _)| series.build() != Some(Build::Baseline));
    let samples = timed
        .flat_map(|(_, rounds)| rounds.values().flatten())
        .chain(results.large.iter().map(|large| &large.add))
        .chain(results.groups.get(&Build::Ours).into_iter().flatten().map(|groups| &groups.remove));
    let each = samples.map(|sample| sample.flaps).chain(results.neighbour.as_ref().map(|it| it.flaps));
    each.reduce(|a, b| a + b).map(|flaps| target("No flap anywhere", count(flaps), flaps == 0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_is_met_for_want_of_a_measurement() {
        assert!(judge(&Results::default()).is_empty());
    }
}
