//! Columns, as kubectl prints them.

use std::fmt::{self, Display};

use anstyle::Style;
use capi_label_sync_api::report::SourceKind;

use crate::output::{BOLD, Printable};

pub fn source_cell(source: Option<SourceKind>, policy: Option<&String>) -> String {
    match (source, policy) {
        (_, Some(policy)) => format!("Policy {policy}"),
        (Some(source), None) => format!("{source:?}"),
        (None, None) => "-".to_owned(),
    }
}

pub struct Table(Vec<Vec<(String, Style)>>);

impl Table {
    pub fn new<'a>(headings: impl IntoIterator<Item = &'a str>) -> Self {
        Self(vec![headings.into_iter().map(|heading| (heading.to_owned(), BOLD)).collect()])
    }

    /// `style` is for the last cell, which holds the verdict.
    pub fn row(&mut self, cells: impl IntoIterator<Item = String>, style: Style) {
        let mut row: Vec<_> =
            cells.into_iter().map(|cell| (Printable(cell).to_string(), Style::new())).collect();
        if let Some(last) = row.last_mut() {
            last.1 = style;
        }
        self.0.push(row);
    }
}

impl Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = |column: usize| {
            self.0.iter().filter_map(|row| row.get(column)).map(|(text, _)| text.chars().count()).max()
        };
        let widths: Vec<usize> = (0..).map_while(width).collect();
        for row in &self.0 {
            let mut gap = 0;
            for ((text, style), width) in row.iter().zip(&widths) {
                write!(f, "{:gap$}{style}{text}{style:#}", "")?;
                gap = width - text.chars().count() + 3;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}
