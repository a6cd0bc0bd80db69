//! Running a command as a user would, but only ever against the lab.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use futures::future::LocalBoxFuture;
use rustix::fs::{Mode, OFlags};
use rustix::pty::{self, OpenptFlags};
use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::task::JoinHandle;

use crate::process::{Process, Sandbox};
use crate::servers::Kubeconfig;

/// Await it for its [`Output`], whatever the exit status.
#[must_use]
pub struct Command {
    sandbox: Arc<Sandbox>,
    program: Result<PathBuf>,
    args: Vec<String>,
    kubeconfig: Kubeconfig,
    variables: Vec<(String, OsString)>,
    stdin: Vec<u8>,
    on_a_terminal: bool,
}

#[derive(Debug)]
pub struct Output {
    pub command: String,
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Command {
    pub(crate) fn new(
        sandbox: Arc<Sandbox>,
        program: Result<PathBuf>,
        args: &[&str],
        kubeconfig: Kubeconfig,
    ) -> Self {
        let args = args.iter().map(ToString::to_string).collect();
        Self {
            sandbox,
            program,
            args,
            kubeconfig,
            variables: Vec::new(),
            stdin: Vec::new(),
            on_a_terminal: false,
        }
    }

    /// Runs it as someone else.
    pub fn kubeconfig(self, kubeconfig: Kubeconfig) -> Self {
        Self { kubeconfig, ..self }
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name.into(), value.as_ref().into()));
        self
    }

    pub fn stdin(self, input: impl Into<Vec<u8>>) -> Self {
        Self { stdin: input.into(), ..self }
    }

    /// Gives it a pseudo-terminal as standard error.
    pub fn on_a_terminal(self) -> Self {
        Self { on_a_terminal: true, ..self.env("TERM", "xterm") }
    }

    /// Requires exit status 0, and returns standard output.
    pub async fn succeeds(self) -> Result<String> {
        Ok(self.await?.exits(0)?.stdout)
    }

    /// Leaves it running, with its output in a log called `name`.
    pub fn spawn(self, name: &str) -> Result<Process> {
        self.sandbox.clone().spawn(name, self.prepare()?)
    }

    fn prepare(self) -> Result<std::process::Command> {
        let mut command = self.sandbox.command(self.program?);
        let kubeconfig = self.sandbox.write("kubeconfig", self.kubeconfig.to_string())?;
        command.args(self.args).env("KUBECONFIG", kubeconfig).envs(self.variables);
        Ok(command)
    }

    async fn output(mut self) -> Result<Output> {
        let (input, args) = (std::mem::take(&mut self.stdin), self.args.join(" "));
        let (screen, stderr) = if self.on_a_terminal { terminal().map(Some)? } else { None }.unzip();
        let prepared = self.prepare()?;
        let command = format!("{} {args}", prepared.get_program().display());
        let mut prepared = tokio::process::Command::from(prepared);
        prepared.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
        prepared.stderr(stderr.map_or_else(Stdio::piped, Stdio::from));
        let mut child = prepared.spawn().with_context(|| format!("starting {command}"))?;
        // The screen ends only when nothing has the terminal open.
        drop(prepared);
        let mut stdin = child.stdin.take().context("the child has no input")?;
        // A program is free to stop reading.
        let feed = async move { stdin.write_all(&input).await.ok() };
        let mut output = tokio::join!(feed, child.wait_with_output()).1?;
        if let Some(screen) = screen {
            output.stderr = screen.await?;
        }
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Ok(Output {
            command,
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        })
    }
}

/// All that a new terminal is going to show, and the end for a program to write to.
fn terminal() -> Result<(JoinHandle<Vec<u8>>, File)> {
    let screen = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
    pty::grantpt(&screen)?;
    pty::unlockpt(&screen)?;
    let name = pty::ptsname(&screen, Vec::new())?;
    let terminal = rustix::fs::open(name, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty())?;
    let shown = tokio::task::spawn_blocking(|| {
        let mut shown = Vec::new();
        // Linux ends it with an error.
        File::from(screen).read_to_end(&mut shown).ok();
        shown
    });
    Ok((shown, terminal.into()))
}

impl IntoFuture for Command {
    type Output = Result<Output>;
    type IntoFuture = LocalBoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.output())
    }
}

impl Output {
    pub fn exits(self, code: i32) -> Result<Self> {
        ensure!(self.code == Some(code), "expected exit status {code} from {self}");
        Ok(self)
    }

    /// Requires `text` on either stream.
    pub fn says(self, text: &str) -> Result<Self> {
        ensure!(self.stdout.contains(text) || self.stderr.contains(text), "expected {text:?} from {self}");
        Ok(self)
    }

    pub fn json(&self) -> Result<Value> {
        serde_json::from_str(&self.stdout).with_context(|| format!("expected JSON from {self}"))
    }
}

impl std::fmt::Display for Output {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let status = self.code.map_or("a signal".into(), |code| format!("status {code}"));
        write!(f, "`{}`, which ended with {status}:\n{}{}", self.command, self.stdout, self.stderr)
    }
}
