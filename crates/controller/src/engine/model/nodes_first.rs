//! Edits that go to the Nodes before their Machines: the order of the writes, and a crash after each.

use std::time::Duration;

use capi_label_sync_api::LabelKey;

use super::judge::{DENIED_ON_MACHINES, keys_of};
use super::operator::{Home, KEYS, Operator};
use super::servers::Servers;
use super::wire::Model;

const COPIED_BY_CORE: &str = KEYS[0];
const NOT_COPIED: &str = KEYS[2];
const TAINT: &str = KEYS[4];
const AMPLE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Edit {
    Give,
    Withdraw,
    GiveByTemplate,
}

struct Fleet {
    model: Model,
    operator: Operator,
    key: LabelKey,
}

fn edit(operator: &mut Operator, servers: &mut Servers, key: &LabelKey, edit: Edit) {
    let home = if key.as_str() == COPIED_BY_CORE { Home::Group } else { Home::Policy };
    match edit {
        Edit::Give => operator.give(servers, key.clone(), home),
        Edit::Withdraw => operator.withdraw(servers, key),
        Edit::GiveByTemplate => {
            operator.withdraw(servers, key);
            operator.give(servers, key.clone(), Home::Template);
        }
    }
}

impl Fleet {
    fn in_sync(seed: u64, replicas: usize, key: &str) -> Self {
        let mut fleet = Self {
            model: Model::new(seed, replicas),
            operator: Operator::default(),
            key: key.parse().unwrap(),
        };
        fleet.model.calm_down();
        fleet.operator.put_policy(&mut fleet.model.servers);
        fleet.operator.wait_for_synced(&mut fleet.model);
        fleet
    }

    fn edit(&mut self, what: Edit) {
        edit(&mut self.operator, &mut self.model.servers, &self.key, what);
    }

    /// At the moment that the report says `Synced`.
    fn assert_ends_well(&mut self) {
        self.operator.wait_for_synced(&mut self.model);
        self.operator.assert_delivered(&self.model);
    }

    /// How many of the deployment's Nodes, and of its Machines, have the key.
    fn holders(&self) -> (usize, usize) {
        let (servers, key) = (&self.model.servers, &self.key);
        let machines = servers.machines();
        let nodes = machines.iter().filter(|it| keys_of(&servers.nodes[&it.meta.name]).contains_key(key));
        (nodes.count(), machines.iter().filter(|it| it.meta.labels.contains_key(key)).count())
    }
}

/// Crashes after none of the last edit's writes, then after one, and so on. Returns how many points there were.
fn crash_at_each_point(key: &str, edits: &[Edit], loses_report: bool, while_down: Option<Edit>) -> i64 {
    let (last, earlier) = edits.split_last().unwrap();
    let crash_after = |writes: &i64| {
        println!("{key} {edits:?}: after {writes} writes, report lost: {loses_report}, then {while_down:?}");
        let mut fleet = Fleet::in_sync(writes.unsigned_abs(), 3, key);
        for what in earlier {
            fleet.edit(*what);
            fleet.assert_ends_well();
        }
        fleet.edit(*last);
        let was_reached = fleet.model.run_for_writes(*writes, Duration::from_secs(1));
        let Fleet { model, operator, key } = &mut fleet;
        model.restart_after(|servers| {
            if loses_report {
                servers.delete_report();
            }
            if let Some(what) = while_down {
                edit(operator, servers, key, what);
            }
        });
        fleet.assert_ends_well();
        !was_reached
    };
    (0..50).find(crash_after).unwrap()
}

#[test]
fn a_crash_after_any_write_strands_nothing_and_takes_nothing_back_even_with_the_report_lost() {
    use Edit::{Give, GiveByTemplate, Withdraw};
    let cases = [
        (COPIED_BY_CORE, &[Give][..], [None, Some(Withdraw)]),
        (NOT_COPIED, &[Give], [Some(Withdraw), Some(Give)]),
        (TAINT, &[Give], [Some(Withdraw), Some(Give)]),
        (NOT_COPIED, &[Give, Give], [Some(Withdraw), Some(GiveByTemplate)]),
        (NOT_COPIED, &[Give, Withdraw], [None, Some(GiveByTemplate)]),
    ];
    for (key, edits, sequels) in cases {
        for (while_down, loses_report) in sequels.iter().flat_map(|it| [(*it, false), (*it, true)]) {
            let points = crash_at_each_point(key, edits, loses_report, while_down);
            assert!(points > 8, "a report, three Machines and five Nodes are written, not {points} objects");
        }
    }
}

#[test]
fn one_machine_goes_before_the_nodes_and_each_edit_is_one_write_to_each() {
    let mut fleet = Fleet::in_sync(1, 40, NOT_COPIED);
    // The policy also reaches the pool's two Nodes, and the one Machine of the Cluster that never answers.
    for (what, holders) in [(Edit::Give, (40, 1)), (Edit::Give, (40, 40)), (Edit::Withdraw, (0, 40))] {
        let before = fleet.model.writes;
        fleet.edit(what);
        while fleet.model.writes.nodes - before.nodes < 42 {
            assert!(fleet.model.run_for_writes(1, AMPLE));
        }
        assert_eq!(fleet.holders(), holders);
        assert!(fleet.model.writes.machines - before.machines <= 2);
        fleet.assert_ends_well();
        fleet.model.run_for(AMPLE);
        let writes = fleet.model.writes;
        assert_eq!((writes.machines - before.machines, writes.nodes - before.nodes), (41, 42), "{what:?}");
        assert!(!fleet.model.servers.has_leads());
    }
}

#[test]
fn a_key_that_machines_deny_reaches_no_node() {
    let mut fleet = Fleet::in_sync(1, 20, DENIED_ON_MACHINES);
    fleet.operator.ask_for_denied_keys(&mut fleet.model.servers, true);
    fleet.model.run_for(AMPLE);
    assert_eq!(fleet.holders(), (0, 0));
    fleet.model.restart();
    fleet.model.run_for(AMPLE);
    assert_eq!(fleet.holders(), (0, 0));
}

#[test]
fn with_the_webhooks_down_nodes_and_gates_go_on_and_an_undo_does_too() {
    for key in [COPIED_BY_CORE, NOT_COPIED, TAINT] {
        let mut fleet = Fleet::in_sync(1, 3, key);
        fleet.model.servers.are_webhooks_down = true;
        fleet.edit(Edit::Give);
        fleet.model.run_for(AMPLE);
        fleet.model.servers.add_machine("live");
        fleet.model.servers.delete_report();
        fleet.model.run_for(AMPLE);
        assert_eq!(fleet.holders(), (4, 0), "{key}");
        assert!(fleet.model.servers.nodes.values().all(|node| !node.is_gated()));
        assert!(!fleet.model.servers.reports_are_fresh_and_synced());

        let Fleet { model, operator, key } = &mut fleet;
        model.restart_after(|servers| operator.withdraw(servers, key));
        model.run_for(AMPLE);
        assert_eq!(fleet.holders(), (0, 0));
        fleet.model.servers.are_webhooks_down = false;
        fleet.assert_ends_well();
    }
}
