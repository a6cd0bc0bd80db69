//! The targets for time, each against another series of the same size.

use super::verdict::{Target, Verdict, target};
use crate::bench::numbers::{count, seconds};
use crate::bench::results::{Results, Until};
use crate::bench::series::Operation::{self, Add, Change, Remove};
use crate::bench::series::Series;

#[derive(Clone, Copy)]
enum Rule {
    /// At least this many times as fast as core.
    Core(f64),
    /// At most this many times as long as the floor of Nodes alone.
    Floor(f64),
    /// At most this many times as long as the baseline.
    Baseline(f64, Until),
}

pub(super) fn judge(results: &Results, nodes: u32) -> Vec<Target> {
    let mut rules: Vec<(Series, &[Operation], Rule)> = Vec::new();
    // These need not wait for core's head start.
    for (series, operations) in [(Series::Group, &[Add][..]), (Series::Policy, &Operation::ALL)] {
        let rule = if nodes < 100 { Rule::Baseline(1.0, Until::Nodes) } else { Rule::Core(10.0) };
        rules.push((series, operations, rule));
        if nodes >= 1000 {
            rules.push((series, operations, Rule::Floor(1.3)));
        }
    }
    if nodes < 1000 {
        rules.push((Series::Group, &[Change, Remove], Rule::Core(1.5)));
    }
    rules.extend([
        (Series::Group, &[Change, Remove][..], Rule::Baseline(1.2, Until::Nodes)),
        (Series::Group, &Operation::ALL, Rule::Baseline(1.2, Until::Machines)),
        (Series::Policy, &Operation::ALL, Rule::Baseline(1.2, Until::Machines)),
        (Series::Template, &Operation::ALL, Rule::Core(1.0)),
    ]);
    rules
        .into_iter()
        .filter_map(|(series, operations, rule)| compare(results, nodes, series, operations, rule))
        .collect()
}

impl Rule {
    fn aim(self) -> String {
        match self {
            Self::Core(1.0) => "no slower than core alone".into(),
            Self::Core(factor) => format!("at least {factor} times as fast as core"),
            Self::Floor(factor) => format!("within {factor} times the floor of Nodes alone"),
            Self::Baseline(1.0, Until::Nodes) => "no slower than the baseline".into(),
            Self::Baseline(factor, Until::Nodes) => format!("within {factor} times the baseline"),
            Self::Baseline(factor, Until::Machines) => {
                format!("the last Machine within {factor} times the baseline")
            }
        }
    }

    /// The ratio as the aim words it, and whether it holds.
    fn ratio(self, ours: f64, other: f64) -> (f64, bool) {
        match self {
            Self::Core(least) => (other / ours, other / ours >= least),
            Self::Floor(most) | Self::Baseline(most, _) => (ours / other, ours / other <= most),
        }
    }
}

/// A target that holds when it does for each operation.
fn compare(
    results: &Results,
    nodes: u32,
    series: Series,
    operations: &[Operation],
    rule: Rule,
) -> Option<Target> {
    let (other, until) = match rule {
        Rule::Core(_) => (Series::Core, Until::Nodes),
        Rule::Floor(_) => (Series::FloorNodes, Until::Nodes),
        Rule::Baseline(_, until) => (series.baseline()?, until),
    };
    let time = |series, operation| results.median_time(nodes, series, operation, until);
    operations.iter().find_map(|&it| time(series, it))?;
    let (mut figures, mut met, mut is_whole) = (Vec::new(), true, true);
    for &operation in operations {
        // Core's rate limit paces its three edits alike, so its add can stand for the others.
        let stand_in = time(other, Add).filter(|_| other == Series::Core).map(|it| (it, " for core's add"));
        let theirs = time(other, operation).map(|it| (it, "")).or(stand_in);
        let figure = match (time(series, operation), theirs) {
            (Some(ours), Some((theirs, note))) => {
                let (ratio, holds) = rule.ratio(ours, theirs);
                met &= holds;
                format!("{ratio:.2}× ({} against {}{note})", seconds(ours), seconds(theirs))
            }
            (ours, _) => {
                is_whole = false;
                ours.map_or("not timed".into(), |ours| format!("{} (no `{other}`)", seconds(ours)))
            }
        };
        figures.push(format!("{operation} {figure}"));
    }
    let judged =
        target(format!("{} Nodes, {series} label: {}", count(nodes), rule.aim()), figures.join(", "), met);
    Some(if met && !is_whole { Target { verdict: Verdict::NotJudged, ..judged } } else { judged })
}

#[cfg(test)]
mod tests {
    use Series::{BaselineGroup, BaselinePolicy, Core, FloorNodes, Group, Policy};
    use Verdict::{Met, Missed, NotJudged};

    use super::*;
    use crate::bench::results::Sample;

    /// Each series has its times for Nodes, and how much later the Machines were.
    type Times<'a> = &'a [(Series, &'a [f64], f64)];

    fn verdicts(nodes: u32, times: Times, aim: &str) -> Vec<Verdict> {
        let mut results = Results::default();
        for &(series, each, later) in times {
            let sample = |&seconds: &f64| {
                vec![Sample { seconds, seconds_with_machines: Some(seconds + later), ..Sample::default() }]
            };
            let rounds = Operation::ALL.into_iter().zip(each.iter().map(sample)).collect();
            results.times.entry(nodes).or_default().insert(series, rounds);
        }
        judge(&results, nodes).into_iter().filter(|it| it.aim.contains(aim)).map(|it| it.verdict).collect()
    }

    #[test]
    fn core_is_to_be_beaten_tenfold_from_100_nodes_where_there_is_no_head_start() {
        let cases: [(u32, Times, &[Verdict]); 7] = [
            (10, &[(Core, &[2.0; 3], 0.0), (Policy, &[1.0; 3], 0.0)], &[]),
            (100, &[(Core, &[50.0; 3], 0.0), (Policy, &[5.0; 3], 20.0)], &[Met]),
            (100, &[(Core, &[50.0; 3], 0.0), (Policy, &[5.0, 5.0, 5.1], 0.0)], &[Missed]),
            (1000, &[(Core, &[50.0; 3], 0.0), (Group, &[5.0, 20.0, 20.0], 0.0)], &[Met]),
            (1000, &[(Core, &[50.0], 0.0), (Policy, &[5.0, 5.1, 5.0], 0.0)], &[Missed]),
            (1000, &[(Core, &[50.0], 0.0), (Policy, &[5.0], 0.0)], &[NotJudged]),
            (1000, &[(Policy, &[5.0; 3], 0.0)], &[NotJudged]),
        ];
        for (nodes, times, expected) in cases {
            assert_eq!(verdicts(nodes, times, "10 times as fast"), expected, "{nodes} {times:?}");
        }
    }

    #[test]
    fn the_floor_is_that_of_nodes_alone_at_1000() {
        let cases: [(u32, Times, &[Verdict]); 5] = [
            (100, &[(FloorNodes, &[1.0; 3], 0.0), (Policy, &[2.0; 3], 0.0)], &[]),
            (1000, &[(FloorNodes, &[10.0; 3], 0.0), (Policy, &[13.0; 3], 9.0)], &[Met]),
            (1000, &[(FloorNodes, &[10.0; 3], 0.0), (Policy, &[9.0, 13.1, 9.0], 0.0)], &[Missed]),
            (1000, &[(FloorNodes, &[10.0; 3], 0.0), (Group, &[13.0, 30.0, 30.0], 0.0)], &[Met]),
            (1000, &[(Series::Floor, &[10.0; 3], 0.0), (Policy, &[1.0; 3], 0.0)], &[NotJudged]),
        ];
        for (nodes, times, expected) in cases {
            assert_eq!(verdicts(nodes, times, "floor"), expected, "{nodes} {times:?}");
        }
    }

    #[test]
    fn the_baseline_bounds_the_nodes_and_then_the_machines() {
        let cases: [(u32, Times, &[Verdict]); 7] = [
            (10, &[(BaselinePolicy, &[1.0; 3], 0.0), (Policy, &[1.0; 3], 0.1)], &[Met, Met]),
            (10, &[(BaselinePolicy, &[1.0; 3], 0.0), (Policy, &[1.1; 3], 0.0)], &[Missed, Met]),
            (10, &[(Policy, &[0.1; 3], 0.0)], &[NotJudged, NotJudged]),
            (1000, &[(BaselinePolicy, &[20.0; 3], 0.0), (Policy, &[4.0; 3], 20.0)], &[Met]),
            (1000, &[(BaselinePolicy, &[20.0; 3], 0.0), (Policy, &[4.0; 3], 20.5)], &[Missed]),
            (1000, &[(BaselineGroup, &[20.0; 3], 0.0), (Group, &[4.0, 25.0, 20.0], 0.0)], &[Missed, Missed]),
            (1000, &[(BaselinePolicy, &[20.0; 3], 0.0), (Group, &[4.0; 3], 0.0)], &[NotJudged, NotJudged]),
        ];
        for (nodes, times, expected) in cases {
            assert_eq!(verdicts(nodes, times, "baseline"), expected, "{nodes} {times:?}");
        }
    }
}
