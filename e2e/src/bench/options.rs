//! What to measure.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::Context;
use clap::value_parser;

use super::series::{Build, Operation, Series};
use crate::tools;

pub(super) const USUAL_SIZES: [Size; 3] =
    [Size { nodes: 10, rounds: 5 }, Size { nodes: 100, rounds: 3 }, Size { nodes: 1000, rounds: 3 }];

#[derive(clap::Args)]
pub struct Options {
    /// About 10 minutes, for tuning. It changes only the defaults of other options
    ///
    /// They become: --only times,idle,groups --series core,group,policy,floor-nodes --sizes 100,1000
    /// --add-only core,group --idle-seconds 65
    #[arg(long)]
    pub(super) quick: bool,
    /// Run only these parts [default: all]
    #[arg(long, value_name = "PART", value_delimiter = ',', num_args = 1..)]
    #[arg(default_value_if("quick", "true", "times,idle,groups"))]
    only: Vec<Part>,
    /// The series of the part `times`
    #[arg(long, value_delimiter = ',', num_args = 1.., default_values_t = Series::USUAL)]
    #[arg(default_value_if("quick", "true", "core,group,policy,floor-nodes"))]
    #[arg(requires_ifs = [("baseline-group", "baseline"), ("baseline-policy", "baseline")])]
    series: Vec<Series>,
    /// The group's sizes in Nodes. 10x3 is the median of three rounds at 10
    #[arg(long, value_name = "SIZE", value_delimiter = ',', num_args = 1.., default_values_t = USUAL_SIZES)]
    #[arg(default_value_if("quick", "true", "100,1000"))]
    pub(super) sizes: Vec<Size>,
    /// At the largest size, time only the add of these series. Core's then stands for its other edits
    #[arg(long, value_name = "SERIES", value_delimiter = ',', num_args = 0..)]
    #[arg(default_value_if("quick", "true", "core,group"))]
    add_only: Vec<Series>,
    /// Another build of capi-label-sync to compare with, in the series `group` and `policy` and the part `groups`
    #[arg(long, value_name = "BINARY", value_parser = |path: &str| Path::new(path).canonicalize())]
    pub(super) baseline: Option<PathBuf>,
    /// How long the part `idle` counts requests
    #[arg(long, value_name = "N", default_value_t = 130, value_parser = value_parser!(u32).range(10..))]
    #[arg(default_value_if("quick", "true", "65"))]
    pub(super) idle_seconds: u32,
    /// The groups of the part `groups`, which is compared with a tenth of the groups and policies
    #[arg(long, value_name = "N", default_value_t = 500, value_parser = value_parser!(u32).range(10..))]
    pub(super) groups: u32,
    /// The policies of the part `groups`
    #[arg(long, value_name = "N", default_value_t = 200, value_parser = value_parser!(u32).range(10..))]
    pub(super) policies: u32,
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
    /// Redraw docs/performance.svg even if some series or sizes are missing
    #[arg(long, conflicts_with = "quick")]
    pub(super) chart: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Part {
    /// Add, change and remove, for each series at each size
    Times,
    /// A small group in another cluster, during a change at the largest size
    Neighbour,
    /// Node status updates and a restart, in sync at the largest size
    Steady,
    /// The requests of a controller that has nothing to do, without core
    Idle,
    /// A removal that reaches many groups, among many policies, without core
    Groups,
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

    pub(super) fn times(&self, series: Series) -> bool {
        self.has(Part::Times) && self.names(&self.series, series)
    }

    pub(super) fn operations(&self, series: Series, nodes: u32) -> &'static [Operation] {
        // Only there, because the label stays behind.
        let is_largest = self.sizes.iter().all(|size| size.nodes <= nodes);
        if is_largest && self.names(&self.add_only, series) { &[Operation::Add] } else { &Operation::ALL }
    }

    /// With a baseline, naming a series names the baseline's too.
    fn names(&self, list: &[Series], series: Series) -> bool {
        list.iter().any(|&it| it == series || (self.baseline.is_some() && it.baseline() == Some(series)))
    }

    pub(super) fn program(&self, build: Build) -> anyhow::Result<PathBuf> {
        match build {
            Build::Ours => tools::product(),
            Build::Baseline => self.baseline.clone().context("there is no --baseline"),
        }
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

    use super::{Options, Part, Series, Size};

    fn parse(line: &str) -> Result<Options, clap::Error> {
        let matches = Options::augment_args(Command::new("bench")).try_get_matches_from(line.split(' '))?;
        Options::from_arg_matches(&matches)
    }

    #[test]
    fn quick_changes_only_what_is_not_given() {
        let quick = parse("bench --quick").unwrap();
        assert_eq!(quick.only, [Part::Times, Part::Idle, Part::Groups]);
        assert!(quick.times(Series::FloorNodes) && !quick.times(Series::Template));
        assert_eq!([100, 1000].map(|nodes| quick.operations(Series::Core, nodes).len()), [3, 1]);

        let given = parse("bench --quick --only times --series template --sizes 10 --add-only").unwrap();
        assert_eq!((&given.only[..], &given.series[..]), (&[Part::Times][..], &[Series::Template][..]));
        assert_eq!(given.sizes, [Size { nodes: 10, rounds: 1 }]);
        assert_eq!(given.operations(Series::Core, 10).len(), 3);
    }

    #[test]
    fn a_baseline_runs_the_series_that_ours_does() {
        for (line, expected) in [
            ("bench", [false, false]),
            ("bench --baseline /bin/sh", [true, true]),
            ("bench --baseline /bin/sh --series policy", [false, true]),
            ("bench --baseline /bin/sh --series baseline-group", [true, false]),
            ("bench --baseline /bin/sh --only idle", [false, false]),
        ] {
            let options = parse(line).unwrap();
            assert_eq!(
                [Series::BaselineGroup, Series::BaselinePolicy].map(|it| options.times(it)),
                expected,
                "{line}"
            );
        }
    }

    #[test]
    fn what_cannot_work_is_refused_before_anything_is_built() {
        for line in
            ["bench --series core,baseline-group", "bench --baseline /no/such/file", "bench --quick --chart"]
        {
            assert!(parse(line).is_err(), "{line}");
        }
    }

    #[test]
    fn a_list_takes_commas_or_the_spaces_that_the_help_prints() {
        for line in
            ["bench --series policy,floor --sizes 10,100x3", "bench --series policy floor --sizes 10 100x3"]
        {
            let options = parse(line).unwrap();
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
