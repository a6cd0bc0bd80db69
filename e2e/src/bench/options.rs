//! What to measure.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use clap::value_parser;

use super::series::Series;

pub(super) const USUAL_SIZES: [Size; 3] =
    [Size { nodes: 10, rounds: 5 }, Size { nodes: 100, rounds: 3 }, Size { nodes: 1000, rounds: 3 }];

#[derive(clap::Args)]
pub struct Options {
    /// Run only these parts [default: all]
    #[arg(long, value_name = "PART", value_delimiter = ',', num_args = 1..)]
    only: Vec<Part>,
    /// The series of the part `times`
    #[arg(long, value_delimiter = ',', num_args = 1.., default_values_t = Series::USUAL)]
    pub(super) series: Vec<Series>,
    /// The group's sizes in Nodes. 10x3 is the median of three rounds at 10
    #[arg(long, value_name = "SIZE", value_delimiter = ',', num_args = 1.., default_values_t = USUAL_SIZES)]
    pub(super) sizes: Vec<Size>,
    /// The Nodes of the part `large`, which is compared with a tenth as many
    #[arg(long, value_name = "N", default_value_t = 10_000, value_parser = value_parser!(u32).range(10..))]
    pub(super) large: u32,
    /// The Clusters of the part `clusters`
    #[arg(long, value_name = "N", default_value_t = 200, value_parser = value_parser!(u32).range(2..))]
    pub(super) clusters: u32,
    /// Start from an earlier run's JSON, and replace only what is measured again
    #[arg(long, value_name = "FILE")]
    pub(super) onto: Option<PathBuf>,
    /// Measure nothing: print and draw what --onto holds
    #[arg(long, requires = "onto")]
    pub no_run: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Part {
    /// Add, change and remove, for each series at each size
    Times,
    /// A small group in another cluster, during a change at the largest size
    Neighbour,
    /// Node status updates and a restart, in sync at the largest size
    Steady,
    /// A large group, without core
    Large,
    /// Many Clusters, without core
    Clusters,
    /// A change with and without a budget, without core
    Paced,
    /// `diff` on large files
    Diff,
    /// `preview` of many Clusters, and of many pods
    Preview,
}

impl Options {
    pub(super) fn has(&self, part: Part) -> bool {
        self.only.is_empty() || self.only.contains(&part)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Size {
    pub nodes: u32,
    pub rounds: u32,
}

impl FromStr for Size {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (nodes, rounds) = text.split_once('x').unwrap_or((text, "1"));
        let positive = |number: &str| number.parse().ok().filter(|&number| number > 0);
        let size = positive(nodes).zip(positive(rounds)).map(|(nodes, rounds)| Self { nodes, rounds });
        size.ok_or("give Nodes, or Nodes and rounds, above zero: 100 or 10x3")
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}", self.nodes, self.rounds)
    }
}

#[cfg(test)]
mod tests {
    use clap::{Args, Command, FromArgMatches};

    use super::{Options, Series, Size};

    #[test]
    fn a_list_takes_commas_or_the_spaces_that_the_help_prints() {
        for line in
            ["bench --series policy,floor --sizes 10,100x3", "bench --series policy floor --sizes 10 100x3"]
        {
            let matches = Options::augment_args(Command::new("bench")).try_get_matches_from(line.split(' '));
            let options = Options::from_arg_matches(&matches.unwrap()).unwrap();
            assert_eq!(options.series, [Series::Policy, Series::Floor], "{line}");
            assert_eq!(
                options.sizes,
                [Size { nodes: 10, rounds: 1 }, Size { nodes: 100, rounds: 3 }],
                "{line}"
            );
        }
    }

    #[test]
    fn a_size_is_nodes_and_perhaps_rounds() {
        assert_eq!("100".parse(), Ok(Size { nodes: 100, rounds: 1 }));
        assert_eq!("10x3".parse(), Ok(Size { nodes: 10, rounds: 3 }));
        for bad in ["", "0", "10x0", "10x", "ten", "-1"] {
            assert!(bad.parse::<Size>().is_err(), "{bad}");
        }
    }
}
