//! The budget that bounds a render's time and memory, and the functions by which a template pays.
//!
//! It is counted in bytes handled and not in seconds, so an input gets the same answer on every machine.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use gotmpl::Value;

use super::value::{Outcome, count_of, exactly, printed, text, weigh};

const PER_GROUP: usize = 32 << 20;
const PER_RUN: usize = 2 << 30;
/// What one node of a template's tree costs each time it runs.
const NODE: usize = 32;
/// What a byte of template or YAML costs to parse.
pub const PARSED_BYTE: usize = 8;

// A template can't call these itself, since no identifier has a space.
pub const TICK: &str = " tick";
pub const WEIGH: &str = " weigh";
pub const PRINT: &str = " print";

pub type Metered = fn(&[Value], &Fuel) -> Outcome;

pub const FUNCTIONS: &[(&str, Metered)] = &[
    (TICK, |args, fuel| {
        let [nodes] = exactly(args)?;
        fuel.burn(count_of(nodes)? * NODE).map(|()| text(""))
    }),
    (WEIGH, weighed),
    (PRINT, |args, fuel| {
        Ok(match weighed(args, fuel)? {
            Value::Nil => Value::Nil,
            other => text(printed(&other)),
        })
    }),
];

/// Atomic only because a template's functions must be shareable.
pub struct Fuel {
    group: AtomicUsize,
    run: AtomicUsize,
}

impl Fuel {
    pub fn new() -> Self {
        Self { group: PER_GROUP.into(), run: PER_RUN.into() }
    }

    pub fn refill(&self) {
        self.group.store(PER_GROUP, Relaxed);
    }

    pub fn burn(&self, amount: usize) -> Outcome<()> {
        for (tank, cause) in [
            (&self.group, "it takes too long, or makes too much"),
            (&self.run, "the whole input takes too long to render: split it"),
        ] {
            let left = tank.load(Relaxed).checked_sub(amount).ok_or(cause)?;
            tank.store(left, Relaxed);
        }
        Ok(())
    }
}

fn weighed(args: &[Value], fuel: &Fuel) -> Outcome {
    let [value] = exactly(args)?;
    fuel.burn(weigh(value)?).map(|()| value.clone())
}
