//! Help, man pages and completions. `.ci/check-install` tries them through git, once they are installed.

use crate::support::Sandbox;

#[test]
fn every_command_in_the_help_has_a_page_and_hidden_ones_have_none() {
    let sandbox = Sandbox::new();
    sandbox.sdd(&["manual", "share"]).expect(0);
    let help = sandbox.sdd(&["-h"]).expect(0).says("git sdd demo").stdout;
    let listed = help.lines().skip_while(|&line| line != "Commands:").skip(1);
    let commands = listed.map_while(|line| line.split_whitespace().next()).filter(|&name| name != "help");
    let mut pages: Vec<_> = commands.map(|name| format!("git-sdd-{name}.1")).chain(["git-sdd.1".into()]).collect();
    pages.sort();
    assert_eq!(sandbox.sh("ls share/man/man1").stdout.lines().collect::<Vec<_>>(), pages);
    sandbox.sh("grep -r stand.*-checks share").expect(1);
}

#[test]
fn bash_completes_commands_and_their_flags_for_git() {
    let sandbox = Sandbox::new().with_tool("bash");
    sandbox.sdd(&["manual", "share"]).expect(0);
    sandbox.write(
        "tab",
        r#". share/bash-completion/completions/git-sdd
        words=("$@") cword=$(($# - 1)); cur=${words[cword]} prev=${words[cword - 1]}
        _git_sdd; printf '%s' "${COMPREPLY[@]}""#,
    );
    assert_eq!(sandbox.sh("bash tab git sdd dem").stdout, "demo ");
    assert_eq!(sandbox.sh("bash tab git sdd demo --h").stdout, "--help ");
    assert_eq!(sandbox.sh("bash tab git sdd demo ''").stdout, "", "paths are left to bash");
}
