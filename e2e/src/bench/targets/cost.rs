//! The targets for CPU, memory and requests.

use super::verdict::{Target, target};
use crate::bench::numbers::count;
use crate::bench::results::{Idle, Results, Sample, Sender, Usage};
use crate::bench::series::Operation::{self, Add, Change, Remove};
use crate::bench::series::{Build, Series};

/// How much more a Node may cost in the large group and still be in proportion.
const PROPORTION: f64 = 1.25;

/// Our costliest series against core alone at its defaults, over the edits that core was timed for.
pub(super) fn footprint(results: &Results, nodes: u32) -> Option<[Target; 2]> {
    let edits: Vec<_> = results.medians(nodes, Series::Core).map(|(operation, _)| operation).collect();
    let total = |series, of: fn(&Sample) -> Option<Usage>| {
        let each = edits.iter().map(|&it| of(results.median(nodes, series, it)?));
        each.collect::<Option<Vec<_>>>()?
            .into_iter()
            .reduce(|a, b| Usage { cpu: a.cpu + b.cpu, peak: a.peak.max(b.peak) })
    };
    let core = total(Series::Core, |sample| sample.cost.core)?;
    let ours = Series::OURS.into_iter().filter_map(|series| total(series, |sample| sample.cost.controller));
    let ours = ours.reduce(|a, b| Usage { cpu: a.cpu.max(b.cpu), peak: a.peak.max(b.peak) })?;
    let over = if edits.len() < Operation::ALL.len() { ", for an add alone" } else { "" };
    let share = |aim: &str, unit: &str, ours: f64, core: f64, most: f64| {
        let measured = format!("{ours:.1} of {core:.1} {unit}, {:.0}%{over}", 100.0 * ours / core);
        target(format!("{} Nodes: at most {aim}", count(nodes)), measured, ours <= core * most)
    };
    Some([
        share("a tenth of core's CPU", "s", ours.cpu, core.cpu, 0.1),
        share("a fifth of core's memory", "MiB", ours.peak, core.peak, 0.2),
    ])
}

/// The worst add or change, in any round at any size.
pub(super) fn requests(results: &Results, series: Series) -> Option<Target> {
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

pub(super) fn large(results: &Results) -> Option<[Target; 2]> {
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

/// The worst removal of a policy label, in any round at any size.
pub(super) fn removal(results: &Results) -> Option<Target> {
    let samples = results.times.keys().flat_map(|&nodes| results.rounds(nodes, Series::Policy, Remove));
    let writes = samples.map(|sample| sample.cost.most_writes.0).max()?;
    let aim = "Removing a key that core doesn't copy: one write to each Machine";
    Some(target(aim, format!("{writes} to a Machine"), writes == 1))
}

pub(super) fn idle(idle: &Idle) -> [Target; 2] {
    let servers = idle.servers().map(|(_, server)| server);
    let busiest = servers.iter().filter_map(|it| idle.busiest_watch(it)).reduce(f64::max).unwrap_or(f64::NAN);
    let watches: u32 = servers.iter().map(|it| it.watch_count()).sum();
    let others = servers.iter().flat_map(|it| &it.other);
    let others: Vec<_> = others.map(|(request, times)| format!("{times} of `{request}`")).collect();
    [
        target(
            "Idle: at most one request a minute for each watch",
            format!("{busiest:.2} for the busiest of {watches}, over {:.0} s", idle.seconds),
            busiest <= 1.0,
        ),
        target(
            "Idle: no other request but for the Lease",
            if others.is_empty() { "none".into() } else { others.join(", ") },
            others.is_empty(),
        ),
    ]
}

pub(super) fn groups(results: &Results) -> Option<[Target; 2]> {
    let [small, large] = &results.groups.get(&Build::Ours)?[..] else { return None };
    let (few, many) = (count(small.count), count(large.count));
    let cpu = large.management_cpu() / small.management_cpu();
    let most = 1.2 * f64::from(large.count) / f64::from(small.count);
    Some([
        // Twice, because a group that asks after a shared read has begun needs the next one.
        target(
            format!(
                "A removal from {many} groups: they share lists of policies, at most twice as many as for {few}"
            ),
            format!("{} against {}", count(large.policy_lists()), count(small.policy_lists())),
            large.policy_lists() <= 2 * small.policy_lists(),
        ),
        target(
            format!(
                "A removal from {many} groups: at most {most:.0} times the management server's CPU for {few}"
            ),
            format!("{cpu:.1}×"),
            cpu <= most,
        ),
    ])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bench::results::{Cost, Groups, IdleServer, IdleWatch, Requests, ServersCpu};
    use crate::bench::targets::verdict::Verdict::{Met, Missed};

    fn put(results: &mut Results, series: Series, operation: Operation, cost: Cost) {
        let rounds = results.times.entry(1000).or_default().entry(series).or_default();
        rounds.entry(operation).or_default().push(Sample { cost, ..Sample::default() });
    }

    #[test]
    fn a_removal_is_judged_by_its_worst_round() {
        for (rounds, expected) in [(&[][..], None), (&[1, 1], Some(Met)), (&[1, 2], Some(Missed))] {
            let mut results = Results::default();
            for &writes in rounds {
                put(
                    &mut results,
                    Series::Policy,
                    Remove,
                    Cost { most_writes: (writes, 1), ..Cost::default() },
                );
            }
            assert_eq!(removal(&results).map(|it| it.verdict), expected, "{rounds:?}");
        }
    }

    #[test]
    fn cpu_is_compared_over_the_same_edits() {
        for (of_core, expected) in [(&[Add][..], Met), (&Operation::ALL, Missed)] {
            let mut results = Results::default();
            let used = |cpu| Some(Usage { cpu, peak: 1.0 });
            for &operation in of_core {
                put(&mut results, Series::Core, operation, Cost { core: used(20.0), ..Cost::default() });
            }
            for (operation, cpu) in [(Add, 1.0), (Change, 1.0), (Remove, 5.0)] {
                put(
                    &mut results,
                    Series::Policy,
                    operation,
                    Cost { controller: used(cpu), ..Cost::default() },
                );
            }
            assert_eq!(footprint(&results, 1000).unwrap()[0].verdict, expected, "{of_core:?}");
        }
    }

    #[test]
    fn quiet_watches_do_not_excuse_a_busy_one() {
        for (requests, other, expected) in [
            (&[2, 2][..], None, [Met, Met]),
            (&[0, 0, 3], None, [Missed, Met]),
            (&[0], Some(("get /version".to_owned(), 1)), [Met, Missed]),
            (&[], None, [Missed, Met]),
        ] {
            let watch = |(index, &requests): (usize, &u32)| {
                (index.to_string(), IdleWatch { count: 1, requests, timeout: None })
            };
            let watches = requests.iter().enumerate().map(watch).collect();
            let workload = IdleServer { watches, lease: 60, other: other.into_iter().collect() };
            let measured = Idle { seconds: 120.0, management: IdleServer::default(), workload };
            assert_eq!(idle(&measured).map(|it| it.verdict), expected, "{requests:?}");
        }
    }

    #[test]
    fn ten_times_the_groups_take_about_the_same_lists_and_ten_times_the_cpu() {
        let measured = |count, lists, management| {
            let lists = Requests {
                sender: Sender::Controller,
                verb: "list".into(),
                resource: Groups::POLICIES.into(),
                code: 200,
                is_write: false,
                count: lists,
            };
            let servers_cpu = Some(ServersCpu { management, ..ServersCpu::default() });
            let cost = Cost { requests: vec![lists], servers_cpu, ..Cost::default() };
            Groups { count, policies: 0, remove: Sample { cost, ..Sample::default() }, listed_bytes: 0.0 }
        };
        for (lists, cpu, expected) in
            [([2, 4], 11.9, [Met, Met]), ([2, 5], 9.0, [Missed, Met]), ([50, 500], 23.0, [Missed, Missed])]
        {
            let mut results = Results::default();
            results
                .groups
                .insert(Build::Ours, vec![measured(50, lists[0], 1.0), measured(500, lists[1], cpu)]);
            assert_eq!(groups(&results).unwrap().map(|it| it.verdict), expected, "{lists:?} {cpu}");
        }
    }
}
