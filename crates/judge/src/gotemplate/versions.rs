//! Sprig's `semver` and `semverCompare`. Their constraints are not Cargo's: `1.2` alone is every `1.2.x`, and a
//! prerelease in one term lets prereleases through all the others.

use std::cmp::Ordering;

use gotmpl::Value;
use semver::{BuildMetadata, Prerelease, Version};

use super::value::{Function, Outcome, PRINTS_AS, map, strings, text};

const OPERATORS: [&str; 11] = ["!=", ">=", "=>", "<=", "=<", "~>", ">", "<", "=", "~", "^"];

pub const FUNCTIONS: &[(&str, Function)] = &[
    ("semver", |args| {
        let [written] = strings(args)?;
        let version = Partial::parse(written).ok_or("wants a version")?.lowest;
        let number = |it: u64| Value::Int(it.try_into().unwrap_or(i64::MAX));
        let members = [
            ("Major", number(version.major)),
            ("Minor", number(version.minor)),
            ("Patch", number(version.patch)),
            ("Prerelease", text(version.pre.as_str())),
            ("Metadata", text(version.build.as_str())),
            ("Original", text(written)),
            ("String", text(version.to_string())),
            (PRINTS_AS, text(version.to_string())),
        ];
        Ok(map(members.map(|(name, value)| (name.into(), value))))
    }),
    ("semverCompare", |args| {
        let [constraint, version] = strings(args)?;
        let version = Partial::parse(version).ok_or("wants a version last")?.lowest;
        let alternatives = constraint.split("||").map(|terms| satisfies(&version, terms));
        Ok(Value::Bool(alternatives.collect::<Outcome<Vec<_>>>()?.contains(&true)))
    }),
];

/// A version that may leave its last numbers out, or have `x` for them.
struct Partial {
    lowest: Version,
    /// How many of the three it has.
    given: usize,
}

impl Partial {
    fn parse(written: &str) -> Option<Self> {
        let written = written.strip_prefix('v').unwrap_or(written);
        let (rest, build) = written.split_once('+').unwrap_or((written, ""));
        let (numbers, pre) = rest.split_once('-').unwrap_or((rest, ""));
        let numbers = numbers.split('.').take_while(|it| !matches!(*it, "x" | "X" | "*"));
        let numbers: Vec<u64> = numbers.map(|it| it.parse().ok()).collect::<Option<_>>()?;
        let number = |index: usize| numbers.get(index).copied().unwrap_or_default();
        let mut lowest = Version::new(number(0), number(1), number(2));
        lowest.pre = Prerelease::new(pre).ok()?;
        lowest.build = BuildMetadata::new(build).ok()?;
        (numbers.len() <= 3).then_some(Self { lowest, given: numbers.len() })
    }

    fn admits(&self, operator: &str, version: &Version) -> bool {
        let numbers = |it: &Version| [it.major, it.minor, it.patch];
        let by_first = |count: usize| numbers(version)[..count].cmp(&numbers(&self.lowest)[..count]);
        let exact = version.cmp_precedence(&self.lowest);
        let loose = if self.given == 3 { exact } else { by_first(self.given) };
        let starts_series = |count: usize| exact != Ordering::Less && by_first(count) == Ordering::Equal;
        match operator {
            "<" => exact.is_lt(),
            ">=" | "=>" => exact.is_ge(),
            ">" => loose.is_gt(),
            "<=" | "=<" => loose.is_le(),
            "!=" => loose.is_ne(),
            "~" | "~>" => starts_series(self.given.min(2)),
            "^" => {
                let leading_zeros = numbers(&self.lowest).iter().take_while(|it| **it == 0).count();
                starts_series(self.given.min(leading_zeros + 1))
            }
            _ => loose.is_eq() && exact.is_ge(),
        }
    }
}

fn satisfies(version: &Version, terms: &str) -> Outcome<bool> {
    let terms = parse_terms(terms).filter(|terms| !terms.is_empty()).ok_or("wants a constraint first")?;
    let may_match = version.pre.is_empty() || terms.iter().any(|(_, bound)| !bound.lowest.pre.is_empty());
    Ok(may_match && terms.iter().all(|(operator, bound)| bound.admits(operator, version)))
}

fn parse_terms(written: &str) -> Option<Vec<(&'static str, Partial)>> {
    let mut terms: Vec<(_, Partial)> = Vec::new();
    let mut operator = "";
    for word in written.split([' ', ',']).filter(|word| !word.is_empty()) {
        // `A - B` is from A to B.
        if word == "-" {
            terms.last_mut()?.0 = ">=";
            operator = "<=";
            continue;
        }
        let own = OPERATORS.into_iter().find(|it| word.starts_with(it));
        operator = own.unwrap_or(operator);
        let bound = &word[own.map_or(0, str::len)..];
        if !bound.is_empty() {
            terms.push((std::mem::take(&mut operator), Partial::parse(bound)?));
        }
    }
    operator.is_empty().then_some(terms)
}
