//! Child processes and files that can't outlive the lab.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};

use crate::wait::{eventually, eventually_within};

const STARTUP: Duration = Duration::from_mins(3);
static SAVES_CPU: AtomicBool = AtomicBool::new(false);

/// Leads the process group that every child joins. Its input closes however the runner ends, even by
/// `kill -9`. It then removes the files and kills that group. A line of input spares the logs.
const WATCHDOG: &str = r#"gone=$1; while read -r _; do gone=$1/state; done; rm -rf "$gone"; kill -s KILL 0"#;

/// A scenario that panics must not take the others with it.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A temporary directory and a process group, both gone when this is dropped or the runner dies.
pub(crate) struct Sandbox {
    root: PathBuf,
    watchdog: Child,
    group: i32,
    names: AtomicUsize,
}

impl Sandbox {
    pub fn new() -> Result<Arc<Self>> {
        let root = tempfile::Builder::new().prefix("capi-label-sync-lab-").tempdir()?.keep();
        let mut watchdog = Command::new("sh");
        watchdog.args(["-c", WATCHDOG, "lab-watchdog"]).arg(&root).process_group(0);
        let watchdog = watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        fs::create_dir(root.join("state"))?;
        let group = watchdog.id().try_into()?;
        Ok(Arc::new(Self { root, watchdog, group, names: AtomicUsize::new(0) }))
    }

    /// A path that nothing has yet, ending in `name`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join("state").join(self.numbered(name))
    }

    fn numbered(&self, name: &str) -> String {
        format!("{:03}-{name}", self.names.fetch_add(1, Ordering::Relaxed))
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.path(name);
        fs::write(&path, content)?;
        Ok(path)
    }

    /// Leaves the logs behind, and says where.
    pub fn keep_logs(&self) -> Result<&Path> {
        self.watchdog.stdin.as_ref().context("the watchdog has no input")?.write_all(b"\n")?;
        Ok(&self.root)
    }

    /// A command that sees nothing of the user's: no kubeconfig, proxy or in-cluster variables.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        let home = self.root.join("state");
        command.env_clear().env("HOME", &home).current_dir(home).process_group(self.group);
        command.stdin(Stdio::null());
        if SAVES_CPU.load(Ordering::Relaxed) {
            command.env("GOGC", "500").env("GOMEMLIMIT", "2GiB");
        }
        command
    }

    /// From now on Go programs trade memory for CPU. A benchmark leaves them as users run them.
    pub(crate) fn save_cpu() {
        SAVES_CPU.store(true, Ordering::Relaxed);
    }

    /// Starts `command`, with its output in a log called `name`.
    pub fn spawn(self: &Arc<Self>, name: &str, mut command: Command) -> Result<Process> {
        let log = self.root.join(self.numbered(&format!("{name}.log")));
        let file = File::options().create(true).append(true).open(&log)?;
        command.stdout(file.try_clone()?).stderr(file);
        let child =
            command.spawn().with_context(|| format!("starting {}", command.get_program().display()))?;
        let (command, child) = (Mutex::new(command), Mutex::new(child));
        Ok(Process { name: name.into(), log, command, child, _sandbox: self.clone() })
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.watchdog.wait();
    }
}

/// A running program, killed when this is dropped.
pub struct Process {
    name: String,
    log: PathBuf,
    command: Mutex<Command>,
    child: Mutex<Child>,
    _sandbox: Arc<Sandbox>,
}

impl Process {
    pub fn id(&self) -> u32 {
        lock(&self.child).id()
    }

    pub fn log_path(&self) -> &Path {
        &self.log
    }

    /// All that it has printed, restarts included.
    pub fn log(&self) -> String {
        read_log(&self.log)
    }

    pub async fn log_eventually_has(&self, text: &str) -> Result<()> {
        eventually(&format!("{} logs {text:?}", self.name), async || {
            ensure!(self.log().contains(text), "it hasn't");
            Ok(())
        })
        .await
    }

    pub fn assert_running(&self) -> Result<()> {
        match lock(&self.child).try_wait()? {
            None => Ok(()),
            Some(status) => bail!("{} has ended ({status}):\n{}", self.name, tail(self.log().lines())),
        }
    }

    /// `kill -9`.
    pub fn kill(&self) -> Result<()> {
        let mut child = lock(&self.child);
        child.kill()?;
        child.wait()?;
        Ok(())
    }

    /// Sends SIGTERM and waits for the end.
    pub async fn terminate(&self) -> Result<ExitStatus> {
        self.signal(Signal::TERM)?;
        self.exited().await
    }

    pub async fn exited(&self) -> Result<ExitStatus> {
        let exited = async || lock(&self.child).try_wait()?.context("it is still running");
        eventually(&format!("{} exits", self.name), exited).await
    }

    /// SIGSTOP: its connections stay open and silent until [`Self::thaw`].
    pub fn freeze(&self) -> Result<()> {
        self.signal(Signal::STOP)
    }

    pub fn thaw(&self) -> Result<()> {
        self.signal(Signal::CONT)
    }

    fn signal(&self, signal: Signal) -> Result<()> {
        let mut child = lock(&self.child);
        // The id of a child that has been waited for may be another process's by now.
        ensure!(child.try_wait()?.is_none(), "{} isn't running", self.name);
        Ok(kill_process(Pid::from_child(&child), signal)?)
    }

    /// Kills it if it runs, and starts it as before.
    pub(crate) fn respawn(&self) -> Result<()> {
        self.kill()?;
        *lock(&self.child) = lock(&self.command).spawn()?;
        Ok(())
    }

    /// Waits for `probe` to pass, but no longer than the process lives.
    pub(crate) async fn until_ready(&self, probe: impl AsyncFn() -> Result<()>) -> Result<()> {
        let ready_or_dead = async || match self.assert_running() {
            Ok(()) => probe().await.map(Ok),
            dead => Ok(dead),
        };
        let outcome = eventually_within(STARTUP, &format!("{} is ready", self.name), ready_or_dead).await;
        outcome.with_context(|| format!("its log ends:\n{}", tail(self.log().lines())))?
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.kill();
    }
}

pub(crate) fn read_log(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

pub(crate) fn tail<'a>(lines: impl DoubleEndedIterator<Item = &'a str>) -> String {
    let mut last: Vec<_> = lines.rev().take(30).collect();
    last.reverse();
    last.join("\n")
}

/// A loopback port below the ephemeral range, where no outgoing connection takes it during a restart.
pub fn free_port() -> Result<u16> {
    static GIVEN: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());
    std::iter::repeat_with(|| fastrand::u16(10_000..32_000))
        .take(1000)
        .find(|&port| lock(&GIVEN).insert(port) && TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok())
        .context("no loopback port is free")
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    #[test]
    fn closing_the_watchdogs_input_kills_the_children_and_removes_the_files() {
        let sandbox = Sandbox::new().unwrap();
        let file = sandbox.write("file", "").unwrap();
        let mut child = sandbox.command("/bin/sleep").arg("600").spawn().unwrap();
        drop(sandbox);
        assert_eq!(child.wait().unwrap().signal(), Some(Signal::KILL.as_raw()));
        assert!(!file.exists());
    }

    #[test]
    fn kept_logs_outlive_the_lab_and_its_keys_do_not() {
        let sandbox = Sandbox::new().unwrap();
        let key = sandbox.write("key", "").unwrap();
        let log = sandbox.spawn("env", sandbox.command("/usr/bin/env")).unwrap().log_path().to_owned();
        let root = sandbox.keep_logs().unwrap().to_owned();
        drop(sandbox);
        assert!(log.exists() && !key.exists());
        fs::remove_dir_all(root).unwrap();
    }

    #[test]
    fn a_child_inherits_no_environment() {
        let sandbox = Sandbox::new().unwrap();
        let output = sandbox.command("/usr/bin/env").output().unwrap();
        let expected = format!("HOME={}/state\n", sandbox.root.display());
        assert_eq!(String::from_utf8(output.stdout).unwrap(), expected);
    }
}
