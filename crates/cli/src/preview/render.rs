//! An outline for a terminal, and for a pull request's comment.

use std::fmt::{self, Display, Formatter, Write as _};

use anstyle::Style;

use super::outline::{Line, Outline, Section};
use super::verdict::Level;
use crate::markdown::{MAX_LENGTH, code, prose};
use crate::output::{BAD, BOLD, DIM, GOOD, WARN, line};

pub struct Text<'a>(pub &'a Outline);

impl Display for Text<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Outline { verdict, sections } = self.0;
        let style = style(verdict.level);
        writeln!(f, "{style}{}{style:#}", verdict.headline)?;
        verdict.lines.iter().try_for_each(|text| writeln!(f, "{text}"))?;
        sections.iter().try_for_each(|section| write_section(f, section))
    }
}

fn style(level: Level) -> Style {
    match level {
        Level::Harmful => BAD,
        Level::Doubtful => WARN,
        Level::Harmless => GOOD,
    }
}

fn write_section(f: &mut Formatter<'_>, section: &Section) -> fmt::Result {
    let style = style(section.level);
    writeln!(f, "\n{style}{}:{style:#}", section.heading)?;
    for Line { subject, text, names } in &section.lines {
        match subject {
            Some(subject) => writeln!(f, "  {BOLD}{}{BOLD:#}  {}", line(subject), line(text))?,
            None => writeln!(f, "  {}", line(text))?,
        }
        if let Some(names) = names {
            writeln!(f, "      {DIM}{}{DIM:#}", line(names))?;
        }
    }
    if section.left_out > 0 {
        writeln!(f, "  and {} more: --all shows them", section.left_out)?;
    }
    Ok(())
}

pub struct Markdown<'a>(pub &'a Outline);

impl Display for Markdown<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Outline { verdict, sections } = self.0;
        writeln!(f, "### {}\n", verdict.headline)?;
        verdict.lines.iter().try_for_each(|text| writeln!(f, "- {}", prose(text)))?;
        // Each section has its share, so that a long one can't push out what wasn't looked at.
        let share = MAX_LENGTH / sections.len().max(1);
        for section in sections {
            writeln!(f, "\n#### {}\n", section.heading)?;
            let mut length = 0;
            let mut left_out = section.left_out;
            for item in section.lines.iter().map(item) {
                length += item.len();
                if length > share {
                    left_out += 1;
                } else {
                    f.write_str(&item)?;
                }
            }
            if left_out > 0 {
                writeln!(f, "- **and {left_out} more**: the text form with `--all` shows them")?;
            }
        }
        Ok(())
    }
}

fn item(Line { subject, text, names }: &Line) -> String {
    let mut item = match subject {
        Some(subject) => format!("- {} {}", code(subject), prose(text)),
        None => format!("- {}", prose(text)),
    };
    if let Some(names) = names {
        let _ = write!(item, ": {}", code(names));
    }
    item + "\n"
}
