//! `wherefore man`, made from the definition of the command line.

use std::io::{self, Write};

use clap::{Command, CommandFactory};
use clap_mangen::Man;
use wherefore_model::{Context, Result};

use super::Invocation;
use super::args::Cli;

const CLOSING_SECTIONS: &str = include_str!("manual.roff");

impl Invocation {
    pub(super) fn man(&self) -> Result<()> {
        man_page().map(|page| self.out.print_verbatim(&page)).cannot("make the manual page")
    }
}

/// One page with every command, where clap_mangen by itself would refer to a page for each.
fn man_page() -> io::Result<String> {
    let program = Cli::command().disable_help_subcommand(true);
    let man = Man::new(with_usage(program.clone())).title("WHEREFORE").date("\\&");
    let mut page = Vec::new();
    man.render_title(&mut page)?;
    // Flags and paths are to be copied, so they are neither hyphenated nor spread out.
    writeln!(page, ".nh\n.ds AD l\n.ad l")?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_options_section(&mut page)?;
    writeln!(page, ".SH COMMANDS")?;
    let commands = program.get_subcommands().flat_map(|command| {
        let inner = command
            .get_subcommands()
            .map(|inner| (format!("{} {}", command.get_name(), inner.get_name()), inner));
        [(command.get_name().to_owned(), command)].into_iter().chain(inner)
    });
    for (name, command) in commands {
        let command = command.clone().bin_name(format!("wherefore {name}")).disable_help_flag(true);
        let man = Man::new(with_usage(command));
        let mut sections = Vec::new();
        man.render_synopsis_section(&mut sections)?;
        man.render_description_section(&mut sections)?;
        man.render_options_section(&mut sections)?;
        writeln!(page, ".SS {name}")?;
        for line in String::from_utf8_lossy(&sections).lines() {
            writeln!(page, "{}", if line.starts_with(".SH") { ".PP" } else { line })?;
        }
    }
    Ok(String::from_utf8_lossy(&page).into_owned() + CLOSING_SECTIONS)
}

/// The usage line of `--help`, since clap_mangen's own shows no flag as taking a value.
fn with_usage(mut command: Command) -> Command {
    let usage = command.render_usage().to_string();
    command.override_usage(usage.trim_start_matches("Usage: ").to_owned())
}
