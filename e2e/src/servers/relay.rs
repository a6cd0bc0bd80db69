//! A second loopback address for a server, at which the network can fail.

use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::Result;
use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::ApiServer;
use crate::process::free_port;

#[derive(Clone, Copy, Default)]
struct Faults {
    /// Goes up to silence the connections that are open at the time.
    silences: u32,
    down: bool,
}

/// Dropping it closes the port and every connection.
pub struct Relay {
    port: u16,
    faults: watch::Sender<Faults>,
    open: Arc<()>,
    _task: JoinSet<()>,
}

impl Relay {
    pub async fn to(server: &ApiServer) -> Result<Self> {
        let (port, target) = (free_port()?, server.port());
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        let (faults, watched) = watch::channel(Faults::default());
        let open = Arc::new(());
        let counter = Arc::downgrade(&open);
        let mut task = JoinSet::new();
        task.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                while connections.try_join_next().is_some() {}
                let (faults, still_open) = (watched.clone(), counter.upgrade());
                connections.spawn(async move {
                    let _ = forward(client, target, faults).await;
                    drop(still_open);
                });
            }
        });
        Ok(Self { port, faults, open, _task: task })
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn open_connections(&self) -> usize {
        Arc::strong_count(&self.open) - 1
    }

    /// Closes every connection, and each new one until [`Self::mend`].
    pub fn cut(&self) {
        self.faults.send_modify(|faults| faults.down = true);
    }

    pub fn mend(&self) {
        self.faults.send_modify(|faults| faults.down = false);
    }

    /// The connections that are open stay so, and never answer again. New ones work.
    pub fn silence_open_connections(&self) {
        self.faults.send_modify(|faults| faults.silences += 1);
    }
}

async fn forward(mut client: TcpStream, target: u16, mut faults: watch::Receiver<Faults>) -> Result<()> {
    let at_start = *faults.borrow_and_update();
    if at_start.down {
        return Ok(());
    }
    let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, target)).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    tokio::select! {
        _ = copy_bidirectional(&mut client, &mut server) => return Ok(()),
        _ = faults.wait_for(|now| now.down || now.silences != at_start.silences) => {}
    }
    let mut nowhere = tokio::io::sink();
    tokio::select! {
        _ = tokio::io::copy(&mut client, &mut nowhere) => {}
        _ = faults.wait_for(|now| now.down) => {}
    }
    Ok(())
}
