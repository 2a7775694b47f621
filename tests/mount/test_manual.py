"""--help, the man page and the three shells' completions name the same commands, flags and options."""
import os
import pty
import re
import subprocess
import tty
from pathlib import Path

import pytest

from harness import PATIENCE, PROGRAM

PACKAGING = Path(__file__).parents[2] / "packaging"
COMPLETIONS = PACKAGING / "completions"
MOUNT = ""  # the command that has no name
SHELLS = ["bash", "zsh", "fish"]


def output_of(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=PATIENCE, **options).stdout


def flags_in(forms):
    return set(re.findall(r"(?<![\w-])--?[a-zA-Z][a-z-]*", " ".join(forms)))


@pytest.fixture(scope="module")
def helped():
    """The flags of each command, and the form of each option, such as "header=yes|no"."""
    usage, options = output_of(PROGRAM, "--help").split("\nOptions:\n")
    flags = {}
    for command in [MOUNT, *re.findall(r"^  plainfs ([a-z]+) ", usage, re.M)]:
        text = output_of(PROGRAM, *command.split(), "--help")
        flags[command] = flags_in(re.findall(r"^ +((?:-\w, )?--\S+)", text, re.M))
    assert "--quarantine" in flags["check"]
    return flags, set(re.findall(r"^  (\S+)", options, re.M))


def test_the_man_page_agrees_with_the_help(helped):
    flags, options = helped
    page = re.sub(r"\\f[BIR]", "", (PACKAGING / "plainfs.1.in").read_text()).replace("\\-", "-")
    sections = dict(part.split("\n", 1) for part in page.split("\n.SH ")[1:])
    shared, *commands = sections["COMMANDS"].split("\n.SS ")

    def tags(text):
        return re.findall(r"^\.TP\n(.*)", text, re.M)

    documented = {text.split()[0]: flags_in(tags(shared) + tags(text)) for text in commands}
    documented["status"] -= {"-o", "--options"}
    documented["run"] -= {"--json"}
    documented["unmount"] -= {"-o", "--options", "--json"}
    assert documented | {MOUNT: flags_in(tags(sections["FLAGS"]))} == flags
    assert re.findall(r"^plainfs ([a-z]*)", sections["SYNOPSIS"], re.M) == list(flags)
    assert set(tags(sections["OPTIONS"])) == options


@pytest.mark.parametrize("page", ["plainfs.1.in", "desktop/plainfs-browse.1.in"])
def test_man_pages_are_well_formed(page):
    assert output_of("mandoc", "-Tlint", "-Wwarning", PACKAGING / page) == ""


def type_into(shell, keys, folder):
    """Types each string at a prompt of its own in an interactive shell. Returns what each one printed."""
    command, setup = {
        "bash": (["bash", "--norc"], f"""
            PS1='P> '; bind 'set completion-query-items 0'; bind 'set page-completions off'
            bind '"\\C-t": possible-completions'
            . /usr/share/bash-completion/bash_completion; . '{COMPLETIONS}/plainfs.bash'"""),
        "zsh": (["zsh", "-f"], f"""
            PS1='P> '; LISTMAX=999; unsetopt always_last_prompt prompt_sp; bindkey -e; bindkey '^T' list-choices
            fpath=('{COMPLETIONS}' $fpath); autoload compinit; compinit -u -D; zstyle ':completion:*' verbose no"""),
    }[shell]
    ours, theirs = pty.openpty()
    tty.setraw(theirs)
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "HISTFILE": "", "TERM": "vt100", "COLUMNS": "200"}
    process = subprocess.Popen(["timeout", "-sKILL", str(PATIENCE), "setsid", "-wc", *command], env=env, cwd=folder,
                               stdin=theirs, stdout=theirs, stderr=theirs)
    os.close(theirs)

    def enter(text):
        os.write(ours, f"{text}\x15echo done$((6 * 7))\n".encode())
        printed = b""
        # Both shells turn on bracketed paste once they read keys. Before that, the terminal itself obeys Ctrl-U.
        while not re.search(rb"(?s)done42.*\x1b\[\?2004h", printed):
            printed += os.read(ours, 65536)
        return re.sub(r"\x1b\[[?\d;]*[a-zA-Z]|[\0\a\r]", "", printed.decode())

    try:
        enter("; ".join(setup.strip().splitlines()) + "\n")
        return [enter(text) for text in keys]
    finally:
        os.close(ours)
        process.wait()


def ask_fish(lines, folder):
    script = "source $argv[1]; for line in $argv[2..]; complete -C $line | string split -f1 \\t; echo @; end"
    return output_of("fish", "--no-config", "-c", script, COMPLETIONS / "plainfs.fish", *lines, cwd=folder,
                     env={"PATH": os.environ["PATH"], "HOME": str(folder.parent)}).split("@\n")[:-1]


def offers(shell, lines, folder):
    """What the shell offers at the end of each line, without any "=" at the end or "...=" and "...," before."""
    if shell == "fish":
        listings = ask_fish(lines, folder)
    else:
        listings = [re.sub(r".*(plainfs|done|P>).*", "", printed)
                    for printed in type_into(shell, [line + "\x14" for line in lines], folder)]
    return {line: {re.split("[,=]", word.rstrip("="))[-1] for word in listing.split()}
            for line, listing in zip(lines, listings)}


@pytest.mark.parametrize("shell", SHELLS)
def test_completions_agree_with_the_help(shell, helped, plainfs):
    flags, options = helped
    names = {option.split("=")[0] for option in options}
    expected = {"plainfs ": set(flags) - {MOUNT}, "plainfs -o ": names, "plainfs check x --options ": names}
    expected |= {f"plainfs {command} -": flags[command] for command in flags}
    for name, choices in re.findall(r"(\w+)=([a-z]+(?:\|[a-z]+)+)", " ".join(options)):
        expected[f"plainfs -o raw=a:b,{name}="] = set(choices.split("|"))
    assert offers(shell, list(expected), plainfs.source) == expected


@pytest.mark.parametrize("shell", SHELLS)
def test_completion_keeps_the_rest_of_the_word(shell, plainfs):
    plainfs.write({"secret.txt": b""})
    words = {"flat,hide_e": "flat,hide_empty", "memory=1G,raw=a:b,presc": "memory=1G,raw=a:b,prescan",
             "flat,on_error=sal": "flat,on_error=salvage", "flat,password_file=sec": "flat,password_file=secret.txt"}
    lines = [f"plainfs -o {typed}" for typed in words]
    if shell == "fish":
        completed = [listing.strip() for listing in ask_fish(lines, plainfs.source)]
    else:
        printed = type_into(shell, [f"{line}\t\x01printf '<%s>' \n" for line in lines], plainfs.source)
        completed = [re.search("<-o><(.*?),?>", text)[1] for text in printed]
    assert completed == list(words.values())
