//! `manual`: writes the man pages and the shell completions, for `install.sh` and for packagers.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::{Command, CommandFactory};
use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

use super::Cli;
use crate::error::Exit;

#[derive(clap::Args)]
pub struct Args {
    /// The folder to write into, laid out like /usr/share
    share: PathBuf,
}

pub fn run(args: Args) -> Result<Exit> {
    let mut cli = Cli::command().disable_help_subcommand(true);
    cli.build();
    let commands = || cli.get_subcommands().filter(|command| !command.is_hide_set());
    for command in commands().chain([&cli]) {
        let name = command.get_display_name().unwrap_or(command.get_name());
        write(&args.share.join(format!("man/man1/{name}.1")), &page(name, command)?)?;
    }
    for (shell, path) in [
        (Shell::Bash, "bash-completion/completions/git-sdd"),
        (Shell::Zsh, "zsh/site-functions/_git-sdd"),
        (Shell::Fish, "fish/vendor_completions.d/git-sdd.fish"),
    ] {
        write(&args.share.join(path), &completions(shell))?;
    }
    write(&args.share.join("fish/vendor_conf.d/git-sdd.fish"), include_bytes!("../../completions/git-sdd.fish"))?;
    Ok(Exit::Done)
}

fn write(path: &Path, text: &[u8]) -> Result<()> {
    let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, text));
    written.with_context(|| format!("cannot write {}", path.display()))
}

fn page(name: &str, command: &Command) -> Result<Vec<u8>> {
    let mut page = Vec::new();
    // A subcommand's own subcommands have no pages for this one to refer to, so their help goes here.
    let nested = command.get_subcommands().filter(|_| name != "git-sdd");
    let man = Man::new(command.clone()).title(name.to_uppercase()).manual("Git Manual");
    // An empty date would move the other fields of the title up by one.
    let man = man.date(" ").source(concat!("git-sdd ", env!("CARGO_PKG_VERSION")));
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_description_section(&mut page)?;
    man.render_options_section(&mut page)?;
    let mut roff = Roff::new();
    if name == "git-sdd" {
        man.render_subcommands_section(&mut page)?;
    } else if command.has_subcommands() {
        roff.control("SH", ["COMMANDS"]);
    }
    for command in nested {
        let about = command.get_about().map(ToString::to_string).unwrap_or_default();
        roff.control("TP", []).text([roman(command.get_name())]).text([roman(about)]);
    }
    // In the text after the help, a line that ends with a colon is a heading, and the layout is meant.
    roff.control("nf", []);
    for line in command.get_after_help().map(ToString::to_string).unwrap_or_default().lines() {
        match line.strip_suffix(':').filter(|_| !line.starts_with(' ')) {
            Some(heading) => roff.control("SH", [heading.to_uppercase().as_str()]).control("nf", []),
            None if line.is_empty() => continue,
            None => roff.text([roman(line.trim_start())]),
        };
    }
    roff.to_writer(&mut page)?;
    Ok(page)
}

fn completions(shell: Shell) -> Vec<u8> {
    // The generators would offer the hidden commands too.
    let all = Cli::command();
    let shown = all.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    // The bash generator spells a hyphen in the program's name in two ways, and then completes no command's flags.
    let name = if shell == Shell::Bash { "gitsdd" } else { "git-sdd" };
    let mut cli = Command::new(name).version(env!("CARGO_PKG_VERSION")).subcommands(shown);
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut cli, name, &mut script);
    if shell == Shell::Bash {
        script.extend(include_bytes!("../../completions/git-sdd.bash"));
    }
    script
}
