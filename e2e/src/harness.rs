//! Runs scenarios the way `cargo test` runs tests, several at a time, on labs that start when needed.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::process::ExitCode;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use futures::FutureExt;
use futures::future::LocalBoxFuture;
use libtest_mimic::{Arguments, Trial};
use tokio::runtime::Runtime;
use tokio::sync::{OnceCell, Semaphore};

use crate::controller::Controller;
use crate::lab::Lab;
use crate::management::Management;
use crate::process::{Sandbox, lock};
use crate::tools::{self, CoreVersion};

/// Scenarios mostly wait, so this is well above the number of cores. `--test-threads` overrides it.
const AT_ONCE: usize = 8;
/// A scenario that starts servers of its own counts as this many.
const WEIGHT_OF_OWN_SERVERS: usize = 3;
const DEADLINE: Duration = Duration::from_mins(8);

type Body = for<'a> fn(&'a Lab) -> LocalBoxFuture<'a, Result<()>>;

/// Registers an `async fn(&Lab) -> Result<()>` under its module and name.
#[macro_export]
macro_rules! scenario {
    ($function:ident) => {
        $crate::Scenario::new(concat!(module_path!(), "::", stringify!($function)), |lab| {
            Box::pin($function(lab))
        })
    };
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Needs {
    SharedController,
    OwnController,
    OwnServers,
    NoCore,
}

#[must_use]
pub struct Scenario {
    name: &'static str,
    body: Body,
    needs: Needs,
    cores: &'static [CoreVersion],
}

impl Scenario {
    #[doc(hidden)]
    pub fn new(path: &'static str, body: Body) -> Self {
        let name = path.split_once("::").map_or(path, |(_crate, name)| name);
        Self { name, body, needs: Needs::SharedController, cores: &[CoreVersion::Current] }
    }

    /// On the shared servers, but the shared controller leaves its Clusters alone.
    pub fn own_controller(self) -> Self {
        Self { needs: Needs::OwnController, ..self }
    }

    /// On new servers with core, which it may stop. Nothing of the product is installed or running.
    pub fn alone(self) -> Self {
        Self { needs: Needs::OwnServers, ..self }
    }

    /// On a new, bare API server.
    pub fn without_core(self) -> Self {
        Self { needs: Needs::NoCore, ..self }
    }

    /// Also against the older core, as `older_core::NAME`.
    pub fn on_both_cores(self) -> Self {
        Self { cores: &[CoreVersion::Current, CoreVersion::Older], ..self }
    }
}

/// The servers that one core's scenarios share. They stop when the last of those lets go.
#[derive(Default)]
struct Shared {
    // A failure is kept too, so that each scenario doesn't wait for it anew.
    controller: OnceCell<Result<Arc<Controller>>>,
    management: OnceCell<Result<Arc<Management>>>,
}

impl Shared {
    async fn lab(&self, core: CoreVersion, needs: Needs) -> Result<Lab> {
        let namespace = Lab::unused_namespace();
        let management = match needs {
            Needs::NoCore => Management::start(None).await?,
            Needs::OwnServers => Management::start(Some(core)).await?,
            _ => started(self.management.get_or_init(|| Management::start(Some(core))).await)?,
        };
        let start_controller = async || {
            let lab = Lab::open(management.clone(), "default", None).await?;
            let controller =
                lab.controller().everywhere().flag(format!("--watch-filter={}", Lab::SHARED_FILTER));
            Ok(Arc::new(controller.start().await?))
        };
        let controller = match needs {
            Needs::SharedController => Some(started(self.controller.get_or_init(start_controller).await)?),
            _ => None,
        };
        Lab::open(management, &namespace, controller).await
    }
}

fn started<T: Clone>(outcome: &Result<T>) -> Result<T> {
    outcome.as_ref().cloned().map_err(|error| anyhow!("{error:#}"))
}

async fn play(body: Body, core: CoreVersion, needs: Needs, shared: Arc<Shared>) -> Result<()> {
    let lab = shared.lab(core, needs).await.context("the lab didn't start")?;
    let outcome = match tokio::time::timeout(DEADLINE, AssertUnwindSafe(body(&lab)).catch_unwind()).await {
        Ok(Ok(outcome)) => outcome,
        Ok(Err(panic)) => {
            let message = panic.downcast_ref::<String>().map(String::as_str);
            Err(anyhow!("panicked: {}", message.or(panic.downcast_ref::<&str>().copied()).unwrap_or("?")))
        }
        Err(_) => Err(anyhow!("still running after {DEADLINE:?}")),
    };
    let survived = lab.shared_controller.as_ref().map_or(Ok(()), |controller| controller.assert_running());
    let outcome = lab.with_logs(survived.and(outcome));
    let cleared = if needs < Needs::OwnServers { lab.clear().await } else { Ok(()) };
    outcome.and(cleared.context("clearing the scenario's objects"))
}

/// The `main` of the scenarios' binary. It takes the arguments that a test binary does.
pub fn run(scenarios: impl IntoIterator<Item = Scenario>) -> Result<ExitCode> {
    let mut arguments = Arguments::from_args();
    let at_once = (*arguments.test_threads.get_or_insert(AT_ONCE)).max(1);
    Sandbox::save_cpu();
    let runtime = Runtime::new()?;
    let room = Arc::new(Semaphore::new(at_once));

    let mut plan = Vec::new();
    for Scenario { name, body, needs, cores } in scenarios {
        plan.extend(cores.iter().map(|&core| (name, body, needs, core)));
    }
    // One set of shared servers at a time, and then the scenarios that bring their own.
    plan.sort_by_key(|&(_, _, needs, core)| (needs >= Needs::OwnServers, core));

    let mut shared = BTreeMap::<CoreVersion, Arc<Shared>>::new();
    let durations = Arc::new(Mutex::new(Vec::new()));
    let mut trials = Vec::new();
    for (name, body, needs, core) in plan {
        let name = if core == CoreVersion::Older { format!("older_core::{name}") } else { name.into() };
        let (weight, shared) = match needs {
            Needs::OwnServers | Needs::NoCore => (WEIGHT_OF_OWN_SERVERS, Arc::default()),
            _ => (1, shared.entry(core).or_default().clone()),
        };
        let (runtime, room, durations) = (runtime.handle().clone(), room.clone(), durations.clone());
        trials.push(Trial::test(name.clone(), move || {
            let outcome = runtime.block_on(async {
                let _room = room.acquire_many(weight.min(at_once).try_into()?).await?;
                let started = std::time::Instant::now();
                let outcome = Box::pin(play(body, core, needs, shared)).await;
                lock(&durations).push((started.elapsed(), name));
                outcome
            });
            outcome.map_err(|error| format!("{error:#}").into())
        }));
    }
    drop(shared);

    if !arguments.list && trials.iter().any(|trial| !arguments.is_filtered_out(trial)) {
        tools::install_all()?;
        tools::product_beside(Some("scenarios"))?;
    }
    let conclusion = libtest_mimic::run(&arguments, trials);
    if arguments.show_output {
        let mut durations = lock(&durations);
        durations.sort();
        for (duration, name) in durations.iter() {
            eprintln!("{:6.1} s  {name}", duration.as_secs_f64());
        }
    }
    Ok(conclusion.exit_code())
}
