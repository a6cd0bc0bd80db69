//! The results as Markdown.

use super::numbers::{count, seconds};
use super::results::{Cost, Diff, Paced, Requests, Results, Sample, Sender, Usage};
use super::series::{Operation, RAISED};
use super::targets;

type Rows = Vec<Vec<String>>;

/// The cells for CPU and memory.
fn usage(usage: Option<Usage>) -> [String; 2] {
    usage.map(|it| [seconds(it.cpu), format!("{:.1} MiB", it.peak)]).unwrap_or_default()
}

fn report_rate(sample: &Sample) -> String {
    format!("{:.2}", f64::from(sample.report_writes) / sample.seconds)
}

/// Nothing, when there are no rows.
fn section(title: &str, note: &str, header: &str, rows: &Rows) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let rule = vec!["---"; header.split('|').count()].join(" | ");
    let lines = [header.to_owned(), rule].into_iter().chain(rows.iter().map(|row| row.join(" | ")));
    let table: Vec<_> = lines.map(|line| format!("| {line} |\n")).collect();
    format!("## {title}\n\n{note}\n\n{}\n", table.concat())
}

pub(super) fn markdown(results: &Results) -> String {
    let mut sections = vec![setting(results), times(results)];
    if let Some(nodes) = results.largest_size() {
        sections.extend([costs(results, nodes), requests(results, nodes)]);
    }
    sections.extend([
        steady(results),
        neighbour(results),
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

fn times(results: &Results) -> String {
    let mut rows = Rows::new();
    for (&nodes, all) in &results.times {
        for (&series, rounds) in all {
            let mut row = vec![count(nodes), series.title().into()];
            row.extend(results.medians(nodes, series).map(|(_, sample)| seconds(sample.seconds)));
            row.push(count(rounds.values().flatten().map(|sample| sample.flaps).sum()));
            row.push(results.rounds(nodes, series, Operation::Add).len().to_string());
            rows.push(row);
        }
    }
    let note = format!(
        "From the edit until the last Node follows: the median of the rounds. Core runs throughout, at its defaults \
         but for \"limits raised\" (`{}`). The keys of the policy and the floor are outside the default domains. The \
         floor sends a merge patch to each Machine and then to its Node, {} at a time.",
        RAISED.join(" "),
        super::parallel::AT_A_TIME
    );
    section("Time", &note, "Nodes | Series | Add | Change | Remove | Flaps | Rounds", &rows)
}

fn costs(results: &Results, nodes: u32) -> String {
    let mut rows = Rows::new();
    for series in results.series() {
        for (operation, sample) in results.medians(nodes, series) {
            let cost = &sample.cost;
            let mut row = vec![series.title().into(), operation.to_string()];
            row.extend(usage(cost.core).into_iter().chain(usage(cost.controller)));
            row.extend([seconds(cost.api_servers_cpu), seconds(cost.harness_cpu)]);
            let writes = cost.controller.map(|_| [count(sample.machine_writes), report_rate(sample)]);
            row.extend(writes.unwrap_or_default());
            rows.push(row);
        }
    }
    section(
        &format!("CPU and memory at {} Nodes", count(nodes)),
        "CPU is counted from the edit until the servers are idle again, and the controller's writes until the \
         last Node follows. A peak is `VmHWM`: the most since that process started.",
        "Series | Edit | Core CPU | Core peak | Controller CPU | Controller peak | API servers' CPU | Benchmark's CPU \
         | Machine writes | Report writes a second",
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

fn requests(results: &Results, nodes: u32) -> String {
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

fn steady(results: &Results) -> String {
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

fn neighbour(results: &Results) -> String {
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

fn large(results: &Results) -> String {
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

fn diff(results: &Results) -> String {
    let rows = results
        .diff
        .iter()
        .map(|it| vec![it.input.clone(), seconds(it.seconds), format!("{:.1} MiB", it.peak)]);
    let note = format!("Two files of {} groups, all of which roll.", count(Diff::GROUPS));
    section("diff", &note, "Input | Time | Peak", &rows.collect())
}

fn paced(results: &Results) -> String {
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

fn preview(results: &Results) -> String {
    let rows = results.preview.iter();
    let rows = rows.map(|it| vec![it.fleet.clone(), seconds(it.seconds), format!("{:.1} MiB", it.peak)]);
    section("preview", "A taint that evicts every pod.", "Fleet | Time | Peak", &rows.collect())
}

fn clusters(results: &Results) -> String {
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

fn verdicts(results: &Results) -> String {
    let rows = targets::judge(results).into_iter();
    let rows = rows.map(|it| vec![it.aim, it.measured, if it.met { "met" } else { "**missed**" }.into()]);
    let note = "\"Core\" is core alone at its defaults, with a template label.";
    section("Targets", note, "Target | Measured | Result", &rows.collect())
}
