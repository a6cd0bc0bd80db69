//! Everything that commands print. Use this and not `println!`, which panics on a closed pipe.
//!
//! Text may carry the styles below, as in `write!(f, "{BAD}no{BAD:#}")`. They are dropped when the output
//! is piped or `NO_COLOR` is set.

use std::{
    fmt::{self, Display, Write as _},
    io::{self, Write as _},
};

use anstyle::{AnsiColor, Style};
use anyhow::{Context, Result};
use serde::Serialize;

pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WARN: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// For a result that may go in a pull request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum ReviewFormat {
    Text,
    Json,
    Markdown,
}

// Flatten this into a command that prints.
#[derive(Debug, Clone, Copy, clap::Args)]
pub struct OutputArgs {
    /// Output format
    #[arg(short = 'o', long = "output", value_name = "FORMAT", default_value = "text")]
    pub format: Format,
}

impl OutputArgs {
    /// Prints a result in the format asked for. Its `Display` ends its own lines.
    pub fn print(self, result: &(impl Display + Serialize)) -> Result<()> {
        match self.format {
            Format::Text => text(result),
            Format::Json => json(result),
        }
    }
}

/// Writes to stdout, adding no newline.
pub fn text(text: &impl Display) -> Result<()> {
    stream(|stdout| write!(stdout, "{text}"))
}

pub fn json(result: &impl Serialize) -> Result<()> {
    stream(|stdout| {
        serde_json::to_writer_pretty(&mut *stdout, result).map_err(Into::into).and_then(|()| writeln!(stdout))
    })
}

/// A reader that has gone is no error, so `| head` keeps the exit status.
fn stream(write: impl FnOnce(&mut dyn io::Write) -> io::Result<()>) -> Result<()> {
    let mut stdout = io::BufWriter::new(anstream::stdout().lock());
    match write(&mut stdout).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("can't write to standard output"),
    }
}

/// Writes a line to stderr, where it doesn't mix with the result.
pub fn remark(line: &str) {
    let _ = writeln!(anstream::stderr(), "{}", Printable(line));
}

/// Writes an error and its causes to stderr.
pub fn error(error: &anyhow::Error) {
    let mut message = String::new();
    for cause in error.chain().map(ToString::to_string) {
        // Many libraries quote their cause as well as returning it.
        if !message.contains(&cause) {
            message += if message.is_empty() { "" } else { ": " };
            message += &cause;
        }
    }
    // If stderr is closed, the exit status is all that is left.
    let _ = writeln!(anstream::stderr(), "{BAD}error:{BAD:#} {}", Printable(message));
}

/// Such as `1 Node` or `2 Nodes`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Text from the input can't start a line of its own, and so pass for ours.
pub fn line(text: &str) -> String {
    Printable(text.replace('\n', "\\n")).to_string()
}

/// Text from a file or a cluster, with the control characters that could drive a terminal spelled out.
pub struct Printable<T>(pub T);

impl<T: Display> Display for Printable<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.to_string().chars().try_for_each(|c| {
            if c.is_control() && c != '\n' { c.escape_default().fmt(f) } else { f.write_char(c) }
        })
    }
}
