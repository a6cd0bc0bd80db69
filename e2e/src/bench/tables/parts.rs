//! The tables of the parts that run without core.

use super::section::{Rows, report_rate, section, servers_cpu, usage};
use crate::bench::numbers::{count, seconds};
use crate::bench::results::{Diff, Paced, Results, Sample};
use crate::bench::series::Operation;

pub(super) fn idle(results: &Results) -> String {
    let Some(idle) = &results.idle else { return String::new() };
    let rows = idle.servers().map(|(name, server)| {
        let requests = [server.watch_requests(), server.lease, server.other_requests()];
        let shortest = server.watches.values().filter_map(|it| it.timeout).min();
        let mut row = vec![name.into(), count(server.watch_count())];
        row.push(shortest.map(|it| format!("{it} s")).unwrap_or_default());
        row.extend(requests.map(count));
        row.push(format!("{:.2}", idle.a_minute(server.watch_requests()) / f64::from(server.watch_count())));
        let a_day = |requests| format!("{:.0}", idle.a_minute(requests) * 24.0 * 60.0);
        row.extend([a_day(requests.iter().sum()), a_day(server.lease)]);
        row
    });
    let note = format!(
        "The requests in {:.0} s of a leader that is in sync with one Cluster, without core. A watch that outlasts \
         this time adds nothing to the rates: its timeout tells how often it is renewed.",
        idle.seconds
    );
    let header = "Server | Watches | Shortest timeout | Watch requests | Lease | Other | A minute for each watch \
                  | All requests a day | Of which the Lease";
    section("Idle", &note, header, &rows.into())
}

pub(super) fn groups(results: &Results) -> String {
    let mut rows = Rows::new();
    for (build, sizes) in &results.groups {
        for it in sizes {
            let mut row =
                vec![build.title().into(), count(it.count), count(it.policies), seconds(it.remove.seconds)];
            row.push(it.remove.seconds_with_machines.map(seconds).unwrap_or_default());
            row.extend([
                count(it.policy_lists()),
                format!("{:.2} MB", it.listed_bytes / 1e6),
                count(it.other_reads()),
            ]);
            row.extend(servers_cpu(&it.remove));
            row.push(seconds(it.remove.controller_cpu()));
            row.push(format!("{:.1}×", it.management_cpu() / sizes[0].management_cpu()));
            rows.push(row);
        }
    }
    section(
        "Many groups",
        "Removing a policy label from every group of one Cluster, without core. Each group has one Machine and Node, \
         and each other policy selects one group.",
        "Build | Groups | Policies | Remove | Machines too | Policy lists | Their size | Other reads | Management CPU \
         | Workload CPU | etcd CPU | Controller CPU | Management CPU, to the smaller",
        &rows,
    )
}

pub(super) fn large(results: &Results) -> String {
    let rows = results.large.iter().map(|it| {
        let edit = [count(it.nodes), seconds(it.add.seconds), report_rate(&it.add)];
        [&edit[..], &usage(it.add.cost.controller), &usage(Some(it.start_up))].concat()
    });
    section(
        "A large group",
        "Adding a policy label, without core or its webhooks. The Machines are made directly and have no status. \
         The peak includes start-up.",
        "Machines and Nodes | Add | Report writes a second | CPU | Peak | Start-up CPU | Start-up peak",
        &rows.collect(),
    )
}

pub(super) fn diff(results: &Results) -> String {
    let rows = results
        .diff
        .iter()
        .map(|it| vec![it.input.clone(), seconds(it.seconds), format!("{:.1} MiB", it.peak)]);
    let note = format!("Two files of {} groups, all of which roll.", count(Diff::GROUPS));
    section("diff", &note, "Input | Time | Peak", &rows.collect())
}

pub(super) fn paced(results: &Results) -> String {
    let Some(paced) = &results.paced else { return String::new() };
    let row = |(operation, samples): (Operation, [&Sample; 2])| {
        let cells = samples.into_iter().flat_map(|it| [seconds(it.seconds), seconds(it.controller_cpu())]);
        [operation.to_string()].into_iter().chain(cells).collect()
    };
    let foreseen = paced.with.first().and_then(|round| round.foreseen).map_or("nothing".into(), seconds);
    let note = format!(
        "{} Nodes without core, under 10% every 2 s. `preview` foresaw {foreseen} for the change, the writes aside.",
        count(Paced::NODES)
    );
    section(
        "Budget",
        &note,
        "Edit | Time without | CPU without | Time with | CPU with",
        &paced.medians().map(row).collect(),
    )
}

pub(super) fn preview(results: &Results) -> String {
    let rows = results.preview.iter();
    let rows = rows.map(|it| vec![it.fleet.clone(), seconds(it.seconds), format!("{:.1} MiB", it.peak)]);
    section("preview", "A taint that evicts every pod.", "Fleet | Time | Peak", &rows.collect())
}

pub(super) fn clusters(results: &Results) -> String {
    let Some(it) = &results.clusters else { return String::new() };
    let rows = [(1, it.with_one), (it.count, it.with_all)];
    let rows = rows.map(|(clusters, used)| [&[count(clusters)][..], &usage(Some(used))].concat());
    let note = format!(
        "From start-up until every group is in sync, without core. The Clusters share an API server with {0} Nodes: \
         each has its own connection, sees those {0} Nodes and has a Machine for each. A further Cluster costs {1:.2} MiB.",
        it.nodes_each,
        it.memory_each()
    );
    section("Many Clusters", &note, "Clusters | CPU | Peak", &rows.into())
}
