"""Runs the shell sessions that the README and the manual show, and compares what they print.

A page's `console` blocks run in order in one shell, in an empty folder. In the output that a block shows, `...` stands
for any text within a line. At the start of a line, it also stands for any number of whole lines."""
import re
import subprocess
from pathlib import Path

import pytest

from harness import PATIENCE, PROGRAM

TOP = Path(__file__).parents[2]
PAGES = [TOP / "README.md", *sorted((TOP / "docs").glob("*.md"))]
SEPARATOR = "-- the next command --\n"


def steps_in(page):
    """Each command, with the lines that follow it."""
    text = "".join(re.findall(r"^```console\n(.*?)^```", page.read_text(), re.M | re.S))
    return re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", text, re.M)


def pattern_of(shown):
    pattern = ""
    for line in shown.splitlines():
        pattern += r"(?:.*\n)*" * line.startswith("...")
        pattern += (".*".join(map(re.escape, line.split("..."))) + r"\n") * (line != "...")
    return pattern


@pytest.mark.parametrize("page", [page for page in PAGES if steps_in(page)], ids=lambda page: page.name)
def test_a_page_shows_what_its_commands_print(plainfs, page):
    steps = steps_in(page)
    script = "".join(f"{command}\nprintf -- '{SEPARATOR}'\n" for command, _ in steps)
    env = plainfs.env | {"PATH": f"{PROGRAM.parent}:{plainfs.env['PATH']}", "HOME": str(plainfs.home), "LC_ALL": "C"}
    log = plainfs.home / "printed"
    try:
        with open(log, "ab") as output:
            subprocess.run(["bash", "-c", script], cwd=plainfs.source, env=env, stdin=subprocess.DEVNULL, stdout=output,
                           stderr=output, timeout=2 * PATIENCE, check=False)
    finally:
        points = [line.split()[1] for line in Path("/proc/mounts").read_text(errors="replace").splitlines()]
        left = [point for point in points if point.startswith(f"{plainfs.home}/")]
        for point in left:
            subprocess.run(["fusermount3", "-uz", point], check=False)
    *outputs, _ = log.read_text().split(SEPARATOR)
    assert len(outputs) == len(steps)
    for (command, shown), printed in zip(steps, outputs):
        assert re.fullmatch(pattern_of(shown), re.sub(r"(?<=.)\Z", "\n", printed)), f"$ {command}\n{printed}"
    assert not left, "the page leaves a mount behind"


@pytest.mark.parametrize("page", [*PAGES, TOP / "CHANGELOG.md", TOP / "CONTRIBUTING.md"], ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings], path
