//! What the controller aims for, each judged from the results. One with nothing to judge by is left out.

use super::numbers::{count, seconds};
use super::results::{Diff, Paced, Results, Sample, Sender, Usage};
use super::series::Operation::{self, Add, Change, Remove};
use super::series::Series;

/// The default of `--core-head-start`, in seconds.
const HEAD_START: f64 = 2.0;
/// How much more a Node may cost in the large group and still be in proportion.
const PROPORTION: f64 = 1.25;

pub(super) struct Target {
    pub aim: String,
    pub measured: String,
    pub met: bool,
}

fn target(aim: impl Into<String>, measured: impl Into<String>, met: bool) -> Target {
    Target { aim: aim.into(), measured: measured.into(), met }
}

pub(super) fn judge(results: &Results) -> Vec<Target> {
    let mut targets = Vec::new();
    for &nodes in results.times.keys() {
        targets.extend(against_core(results, nodes));
    }
    if let Some(nodes) = results.largest_size().filter(|&nodes| nodes >= 1000) {
        targets.extend(
            [Series::Group, Series::Policy].into_iter().filter_map(|it| against_floor(results, nodes, it)),
        );
        targets.extend(footprint(results, nodes).into_iter().flatten());
    }
    targets.extend(flaps(results));
    targets.extend(Series::OURS.into_iter().filter_map(|series| requests(results, series)));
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

/// A target that holds when it does for each operation. `judge` is given our time and the other series'.
fn compare(
    results: &Results,
    (nodes, ours, other): (u32, Series, Series),
    operations: &[Operation],
    aim: &str,
    judge: impl Fn(Operation, f64, f64) -> (String, bool),
) -> Option<Target> {
    let mut figures = Vec::new();
    let mut met = true;
    for &operation in operations {
        let time = |series| Some(results.median(nodes, series, operation)?.seconds);
        let (figure, holds) = judge(operation, time(ours)?, time(other)?);
        figures.push(format!("{operation} {figure}"));
        met &= holds;
    }
    Some(target(format!("{} Nodes, {ours} label: {aim}", count(nodes)), figures.join(", "), met))
}

fn against_core(results: &Results, nodes: u32) -> impl Iterator<Item = Target> {
    let at_once = if nodes < 100 { 10.0 } else { 3.0 };
    let after_head_start = if nodes < 1000 { 1.5 } else { 2.5 };
    [
        (Series::Group, &[Add][..], at_once),
        (Series::Group, &[Change, Remove], after_head_start),
        (Series::Policy, &[Add, Change, Remove], at_once),
        (Series::Template, &[Add, Change, Remove], 1.0),
    ]
    .into_iter()
    .filter_map(move |(series, operations, factor)| {
        let aim = match series {
            Series::Template => "no slower than core alone".into(),
            _ => format!("at least {factor} times as fast as core"),
        };
        compare(results, (nodes, series, Series::Core), operations, &aim, |_, ours, core| {
            (format!("{:.2}×", core / ours), core / ours >= factor)
        })
    })
}

fn against_floor(results: &Results, nodes: u32, series: Series) -> Option<Target> {
    let aim = "within 1.2 times the floor, plus any head start";
    compare(results, (nodes, series, Series::Floor), &Operation::ALL, aim, |operation, ours, floor| {
        let head_start = if series.involves_core() && operation != Add { HEAD_START } else { 0.0 };
        let ratio = (ours - head_start).max(0.0) / floor;
        (format!("{ratio:.2}×"), ratio <= 1.2)
    })
}

/// Our costliest series against core alone at its defaults, over an add, a change and a removal.
fn footprint(results: &Results, nodes: u32) -> Option<[Target; 2]> {
    let total = |series, of: fn(&Sample) -> Option<Usage>| {
        let each = results.medians(nodes, series).filter_map(|(_, sample)| of(sample));
        each.reduce(|a, b| Usage { cpu: a.cpu + b.cpu, peak: a.peak.max(b.peak) })
    };
    let core = total(Series::Core, |sample| sample.cost.core)?;
    let ours = Series::OURS.into_iter().filter_map(|series| total(series, |sample| sample.cost.controller));
    let ours = ours.reduce(|a, b| Usage { cpu: a.cpu.max(b.cpu), peak: a.peak.max(b.peak) })?;
    let share = |aim: &str, unit: &str, ours: f64, core: f64, most: f64| {
        let measured = format!("{ours:.1} of {core:.1} {unit}, {:.0}%", 100.0 * ours / core);
        target(format!("{} Nodes: at most {aim}", count(nodes)), measured, ours <= core * most)
    };
    Some([
        share("a tenth of core's CPU", "s", ours.cpu, core.cpu, 0.1),
        share("a fifth of core's memory", "MiB", ours.peak, core.peak, 0.2),
    ])
}

fn flaps(results: &Results) -> Option<Target> {
    let timed =
        results.times.values().flat_map(|all| all.values()).flat_map(|rounds| rounds.values()).flatten();
    let samples = timed.chain(results.large.iter().map(|large| &large.add));
    let each = samples.map(|sample| sample.flaps).chain(results.neighbour.as_ref().map(|it| it.flaps));
    each.reduce(|a, b| a + b).map(|flaps| target("No flap anywhere", count(flaps), flaps == 0))
}

/// The worst add or change, in any round at any size.
fn requests(results: &Results, series: Series) -> Option<Target> {
    let rounds = |&nodes| [Add, Change].into_iter().flat_map(move |it| results.rounds(nodes, series, it));
    let each = results.times.keys().flat_map(rounds).map(|Sample { cost, .. }| {
        let reads = cost.count(Sender::Controller, |it| it.verb == "get" && it.is_for_a_machine_or_node());
        (cost.most_writes.0, cost.most_writes.1, reads)
    });
    let (machine, node, reads) = each.reduce(|a, b| (a.0.max(b.0), a.1.max(b.1), a.2.max(b.2)))?;
    Some(target(
        format!(
            "Adding or changing a {series} label: at most one write to each Machine and Node, and no read of one"
        ),
        format!("{machine} to a Machine, {node} to a Node, {} reads", count(reads)),
        machine <= 1 && node <= 1 && reads == 0,
    ))
}

fn large(results: &Results) -> Option<[Target; 2]> {
    let [small, large] = &results.large[..] else { return None };
    let less = small.add.cost.controller?;
    let more = large.add.cost.controller?;
    let scale = f64::from(large.nodes) / f64::from(small.nodes);
    let time = large.add.seconds / small.add.seconds / scale;
    let cpu = more.cpu / less.cpu / scale;
    let few = count(small.nodes);
    let many = count(large.nodes);
    Some([
        target(
            format!("{many} Nodes: at most 150 MiB at peak"),
            format!("{:.0} MiB", more.peak),
            more.peak <= 150.0,
        ),
        target(
            format!("{many} Nodes: time and CPU for each Node within {PROPORTION} times those at {few}"),
            format!("time {time:.2}×, CPU {cpu:.2}×"),
            time <= PROPORTION && cpu <= PROPORTION,
        ),
    ])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn results(nodes: u32, times: &[(Series, [f64; 3])]) -> Results {
        let mut results = Results::default();
        for &(series, each) in times {
            let samples = each.map(|seconds| vec![Sample { seconds, ..Sample::default() }]);
            results
                .times
                .entry(nodes)
                .or_default()
                .insert(series, Operation::ALL.into_iter().zip(samples).collect());
        }
        results
    }

    #[test]
    fn the_speed_that_is_asked_for_depends_on_the_size_and_the_operation() {
        let times = [(Series::Core, [12.0; 3]), (Series::Group, [3.0, 4.0, 6.0])];
        for (nodes, expected) in [(10, [false, true]), (100, [true, true]), (1000, [true, false])] {
            let met: Vec<_> = against_core(&results(nodes, &times), nodes).map(|it| it.met).collect();
            assert_eq!(met, expected, "{nodes}");
        }
    }

    #[test]
    fn only_a_change_or_removal_in_a_default_domain_is_allowed_the_head_start() {
        for (series, ours, expected) in [
            (Series::Group, [11.0, 13.5, 13.5], true),
            (Series::Group, [13.5, 11.0, 11.0], false),
            (Series::Policy, [11.0, 13.5, 11.0], false),
        ] {
            let results = results(1000, &[(Series::Floor, [10.0; 3]), (series, ours)]);
            assert_eq!(against_floor(&results, 1000, series).unwrap().met, expected, "{series} {ours:?}");
        }
    }

    #[test]
    fn nothing_is_met_for_want_of_a_measurement() {
        assert!(judge(&Results::default()).is_empty());
    }
}
