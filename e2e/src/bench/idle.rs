//! Counts the requests of a controller that is in sync and has nothing to do, without core.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;

use super::bare::Bare;
use super::journal::Journal;
use super::meter::LONG_QUIET;
use super::results::{Idle, IdleServer, IdleWatch};
use super::series::Series;
use crate::audit::Request;
use crate::{ApiServer, Lab};

const NODES: u32 = 10;

pub(super) async fn run(seconds: u32, journal: &mut Journal) -> Result<()> {
    journal.say("Starting servers for an idle controller");
    let bare = Bare::start().await?;
    let measure = async {
        let set = bare.cluster("idle", NODES, json!({Series::Group.new_key(): "gold"})).await?;
        tokio::try_join!(bare.machines(&set, 0..NODES), bare.register(0..NODES))?;
        bare.lab.policy("bench", json!({"labels": {Series::Policy.new_key(): "gold"}})).await?;
        let as_shipped = bare
            .lab
            .controller()
            .flag("--leader-elect")
            .flag(format!("--leader-elect-namespace={}", Lab::SYSTEM_NAMESPACE))
            .flag(format!("--global-policy-namespace={}", Lab::SYSTEM_NAMESPACE));
        let (controller, _) = bare.start_as(as_shipped).await?;
        bare.until_in_sync(1, NODES).await?;
        let meter = bare.meter(Some(&controller));
        meter.until_idle(LONG_QUIET).await?;

        journal.say(format!("Counting its requests for {seconds} s"));
        let (mark, started) = (meter.mark(), Instant::now());
        tokio::time::sleep(Duration::from_secs(seconds.into())).await;
        let count =
            |server: &ApiServer| anyhow::Ok(tally(&server.requests_since(&mark)?, &server.open_watches()?));
        let idle = Idle {
            seconds: started.elapsed().as_secs_f64(),
            management: count(bare.lab.management())?,
            workload: count(&bare.workload)?,
        };
        // A controller that has died, or a log that leaves it out, would look quietest of all.
        controller.assert_running()?;
        ensure!(idle.management.lease > 0, "the audit log has no request for the Lease");
        ensure!(idle.servers().iter().all(|(_, it)| it.watch_count() > 0), "an audit log has no watch");
        journal.record(|results| results.idle = Some(idle))
    };
    bare.lab.with_logs(measure.await)
}

fn tally(requests: &[Request], open_watches: &[Request]) -> IdleServer {
    let mut server = IdleServer::default();
    for it in open_watches {
        watch_of(&mut server, it).count += 1;
    }
    for it in requests {
        if it.verb == "watch" {
            let watch = watch_of(&mut server, it);
            watch.requests += 1;
            // It may be between two requests just now.
            watch.count = watch.count.max(1);
        } else if it.resource == "leases" {
            server.lease += 1;
        } else {
            *server.other.entry(format!("{} {}", it.verb, it.path())).or_default() += 1;
        }
    }
    server
}

/// The entry that all the requests of one watch share.
fn watch_of<'a>(server: &'a mut IdleServer, request: &Request) -> &'a mut IdleWatch {
    let selectors = ["labelSelector", "fieldSelector"].into_iter().filter_map(|it| request.parameter(it));
    let name: Vec<_> = [request.path()].into_iter().chain(selectors).collect();
    let watch = server.watches.entry(name.join(" ")).or_default();
    let timeout = request.parameter("timeoutSeconds").and_then(|it| it.parse().ok());
    watch.timeout = watch.timeout.into_iter().chain(timeout).min();
    watch
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::audit::Client;

    fn request(verb: &str, resource: &str, query: &str) -> Request {
        Request {
            client: Client::Controller,
            user: String::new(),
            verb: verb.into(),
            resource: resource.into(),
            namespace: String::new(),
            name: String::new(),
            uri: format!("/{resource}?{query}"),
            code: 200,
        }
    }

    #[test]
    fn a_watch_counts_once_whether_it_is_open_or_was_renewed_or_both() {
        let requests = [
            request("watch", "nodes", "resourceVersion=1&timeoutSeconds=9"),
            request("watch", "nodes", "resourceVersion=2&timeoutSeconds=5"),
            request("watch", "secrets", "labelSelector=a"),
            request("update", "leases", ""),
            request("get", "", "timeout=5s"),
        ];
        let server = tally(&requests, &[requests[1].clone(), request("watch", "secrets", "labelSelector=b")]);
        let watches =
            server.watches.iter().map(|(name, it)| (name.as_str(), it.count, it.requests, it.timeout));
        assert_eq!(
            watches.collect::<Vec<_>>(),
            [("/nodes", 1, 2, Some(5)), ("/secrets a", 1, 1, None), ("/secrets b", 1, 0, None)]
        );
        assert_eq!((server.lease, server.other_requests()), (1, 1));
    }
}
