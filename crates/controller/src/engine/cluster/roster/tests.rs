//! Whom a change marks for planning.

use capi_label_sync_plan::{Kind, Object};

use super::*;
use crate::engine::cluster::bench::Bench;
use crate::engine::fixtures::{cluster, cluster_key, group, machine, meta, namespace};
use crate::engine::ids::Epoch;

struct Fixture {
    roster: Roster,
    agenda: Agenda,
    bench: Bench,
}

fn set(labels: &serde_json::Value) -> Object {
    let mut metadata = meta("c-ms", None);
    metadata["labels"] = labels.clone();
    Object::MachineSet(group("MachineSet", "c", &metadata))
}

impl Fixture {
    /// The Machine `m` is in a MachineSet, and the instance `i` in a pool.
    fn new() -> Self {
        let mut pool = group("MachinePool", "c", &meta("pool", None));
        pool.provider_ids = ["i".into()].into();
        let objects = [
            cluster("c"),
            set(&serde_json::json!({})),
            Object::MachinePool(pool),
            Object::Machine(machine("c", "m", 1)),
        ];
        let roster = Roster::new(cluster_key("c"));
        let mut fixture = Self { roster, agenda: Agenda::default(), bench: Bench::new(objects) };
        assert_eq!(fixture.refresh(), ["m", "i"]);
        fixture
    }

    fn refresh(&mut self) -> Vec<String> {
        self.roster.refresh(&mut self.agenda, &mut self.bench.at(0));
        self.plan_marked()
    }

    fn plan_marked(&mut self) -> Vec<String> {
        let link = Link::new(cluster_key("c"), Epoch::default());
        let mut names = Vec::new();
        while let Some(id) = self.agenda.take_member() {
            self.roster.replan(&id, &link, &mut self.agenda, &mut self.bench.at(0));
            names.push(id.name().to_owned());
        }
        names
    }

    fn placed(&self) -> Vec<&str> {
        let placed = self.roster.members.iter().filter(|(_, state)| state.group().is_some());
        placed.map(|(id, _)| id.name()).collect()
    }
}

#[test]
fn an_edit_marks_only_the_members_of_its_group() {
    let mut fixture = Fixture::new();
    assert_eq!(fixture.refresh(), [""; 0]);
    fixture.bench.inventory.put(set(&serde_json::json!({"node-role.kubernetes.io/gpu": ""})));
    assert_eq!(fixture.refresh(), ["m"]);
}

#[test]
fn a_machine_whose_owner_goes_missing_is_in_no_group() {
    let mut fixture = Fixture::new();
    fixture.bench.inventory.remove(&Kind::MachineSet, &namespace(), &"c-ms".into());
    assert_eq!(fixture.refresh(), ["m"]);
    assert_eq!(fixture.placed(), ["i"]);
}

#[test]
fn an_instance_gives_way_to_a_machine_with_its_provider_id() {
    let mut fixture = Fixture::new();
    let mut new = machine("c", "new", 2);
    new.provider_id = Some("i".into());
    fixture.bench.inventory.put(Object::Machine(new.clone()));
    fixture.roster.machine_changed(
        &new.meta.name,
        None,
        Some(&new),
        &mut fixture.agenda,
        &fixture.bench.at(0),
    );
    assert_eq!(fixture.plan_marked(), ["new", "i"]);
    assert_eq!(fixture.placed(), ["m", "new"]);
}
