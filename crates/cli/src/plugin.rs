//! Running as a kubectl plugin: under the name `kubectl-label_sync`, the program is `kubectl label-sync`.

use std::path::Path;

use clap::{Command, Parser};

const OWN_NAME: &str = "capi-label-sync";

/// What the user typed to start the program.
fn invocation() -> String {
    let program = std::env::args_os().next().unwrap_or_default();
    invocation_of(Path::new(&program))
}

fn invocation_of(program: &Path) -> String {
    match program.file_stem().and_then(|name| name.to_str()) {
        Some(name) if name.starts_with("kubectl-") => name.replace('-', " ").replace('_', "-"),
        _ => OWN_NAME.to_owned(),
    }
}

/// Parses the arguments, with usage and examples that can be typed as they are shown.
pub fn parse<Cli: Parser>() -> Cli {
    let invocation = invocation();
    let respell = |command: Command| {
        let Some(examples) = command.get_after_help().map(ToString::to_string) else { return command };
        let [own, typed] = [OWN_NAME, &invocation].map(|program| format!("{program} {}", command.get_name()));
        command.after_help(examples.replace(&own, &typed))
    };
    let matches = Cli::command().bin_name(&invocation).mut_subcommands(respell).get_matches();
    Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plugins_file_name_is_spelled_as_kubectl_takes_it() {
        for (program, typed) in [
            ("/usr/bin/kubectl-label_sync", "kubectl label-sync"),
            ("kubectl-capi-labels.exe", "kubectl capi labels"),
            ("./capi-label-sync", "capi-label-sync"),
            ("", "capi-label-sync"),
        ] {
            assert_eq!(invocation_of(Path::new(program)), typed);
        }
    }
}
