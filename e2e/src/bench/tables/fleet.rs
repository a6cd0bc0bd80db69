//! The tables of the parts that run beside core.

use super::section::{Rows, report_rate, section, servers_cpu, usage};
use crate::bench::numbers::{count, seconds};
use crate::bench::parallel::AT_A_TIME;
use crate::bench::results::{Cost, Requests, Results, Sender, Until};
use crate::bench::series::{Operation, RAISED};

pub(super) fn times(results: &Results) -> String {
    let mut rows = Rows::new();
    for (&nodes, all) in &results.times {
        for (&series, rounds) in all {
            let mut row = vec![count(nodes), series.title().into()];
            for until in [Until::Nodes, Until::Machines] {
                let times = Operation::ALL.map(|it| results.median_time(nodes, series, it, until));
                row.extend(times.map(|time| time.map(seconds).unwrap_or_default()));
            }
            row.push(count(rounds.values().flatten().map(|sample| sample.flaps).sum()));
            row.push(results.rounds(nodes, series, Operation::Add).len().to_string());
            rows.push(row);
        }
    }
    let note = format!(
        "From the edit until the last Node follows, and until the last Machine has too: the medians of the rounds. \
         Core runs throughout, at its defaults but for \"limits raised\" (`{}`). The keys of the policy and the \
         floors are outside the default domains. A floor sends a merge patch to each Node, or to each Machine and \
         then its Node, {AT_A_TIME} at a time.",
        RAISED.join(" ")
    );
    section(
        "Time",
        &note,
        "Nodes | Series | Add | Change | Remove | Add, Machines too | Change, Machines too | Remove, Machines too | Flaps | Rounds",
        &rows,
    )
}

pub(super) fn costs(results: &Results, nodes: u32) -> String {
    let mut rows = Rows::new();
    for series in results.series() {
        for (operation, sample) in results.medians(nodes, series) {
            let cost = &sample.cost;
            let mut row = vec![series.title().into(), operation.to_string()];
            row.extend(usage(cost.core).into_iter().chain(usage(cost.controller)));
            row.extend(
                servers_cpu(sample)
                    .into_iter()
                    .chain([seconds(cost.api_servers_cpu), seconds(cost.harness_cpu)]),
            );
            let writes = cost.controller.map(|_| [count(sample.machine_writes), report_rate(sample)]);
            row.extend(writes.unwrap_or_default());
            rows.push(row);
        }
    }
    section(
        &format!("CPU and memory at {} Nodes", count(nodes)),
        "CPU is counted from the edit until the servers are idle again, and the controller's writes until the \
         last Node follows. A peak is `VmHWM`: the most since that process started.",
        "Series | Edit | Core CPU | Core peak | Controller CPU | Controller peak | Management CPU | Workload CPU \
         | etcd CPU | Both API servers' CPU | Benchmark's CPU | Machine writes | Report writes a second",
        &rows,
    )
}

/// The cells for one client's requests, if it sent any.
fn request_cells(cost: &Cost, sender: Sender) -> Option<[String; 7]> {
    let total = |wanted: &dyn Fn(&Requests) -> bool| count(cost.count(sender, wanted));
    let wrote = |it: &Requests| it.is_write && it.code < 300;
    let by_verb = |wanted: &dyn Fn(&Requests) -> bool| {
        let verbs = ["get", "list", "watch", "create", "update", "patch", "delete"].into_iter();
        let counts = verbs.map(|verb| (verb, cost.count(sender, |it| it.verb == verb && wanted(it))));
        let cells: Vec<_> =
            counts.filter(|(_, n)| *n > 0).map(|(verb, n)| format!("{} {verb}", count(n))).collect();
        if cells.is_empty() { "0".into() } else { cells.join(", ") }
    };
    (cost.count(sender, |_| true) > 0).then(|| {
        [
            format!("{sender:?}"),
            by_verb(&|it| wrote(it) && it.resource == "machines"),
            by_verb(&|it| wrote(it) && it.resource == "nodes"),
            by_verb(&|it| wrote(it) && !it.is_for_a_machine_or_node()),
            total(&|it| it.is_write && it.code == 409),
            total(&|it| it.is_write && it.code >= 300 && it.code != 409),
            by_verb(&|it| !it.is_write),
        ]
    })
}

pub(super) fn requests(results: &Results, nodes: u32) -> String {
    let mut rows = Rows::new();
    for series in results.series() {
        for (operation, sample) in results.medians(nodes, series) {
            for sender in [Sender::Controller, Sender::Floor, Sender::Core] {
                let cells = request_cells(&sample.cost, sender);
                rows.extend(
                    cells.map(|cells| [&[series.title().into(), operation.to_string()][..], &cells].concat()),
                );
            }
        }
    }
    section(
        &format!("Requests at {} Nodes", count(nodes)),
        "By the audit logs of both API servers, from the edit until they are idle again.",
        "Series | Edit | Client | Machine writes | Node writes | Other writes | Conflicts (409) | Other failures | Reads",
        &rows,
    )
}

pub(super) fn steady(results: &Results) -> String {
    let Some(steady) = &results.steady else { return String::new() };
    let events = [("A status update of every Node", &steady.status_updates), ("A restart", &steady.restart)];
    let rows = events.map(|(event, cost)| {
        let reads = cost.count(Sender::Controller, |it| !it.is_write);
        [&[event.into(), count(cost.controller_writes()), count(reads)][..], &usage(cost.controller)].concat()
    });
    let note = format!(
        "What the controller does when {} Nodes already have their group's label.",
        count(steady.nodes)
    );
    section("In sync", &note, "Event | Writes | Reads | CPU | Peak", &rows.into())
}

pub(super) fn neighbour(results: &Results) -> String {
    let Some(it) = &results.neighbour else { return String::new() };
    let note = format!(
        "Adding a group label to {} Nodes, a tenth of the way into adding one to {} in another cluster.",
        it.nodes,
        count(it.large_nodes)
    );
    let row = [it.seconds_alone, it.seconds_during, it.large_seconds_left].map(seconds);
    let header = "When all is idle | During the large change | Which had still to run";
    section("A small group beside a large change", &note, header, &vec![row.into()])
}
