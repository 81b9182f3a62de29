"""The examples in the README and the manual run, and print what they show."""

import doctest
import re
import shlex
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
LOOSELY = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda page: page.name
)
def test_examples(page, tmp_path, monkeypatch, cli):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for language, block in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            test = doctest.DocTestParser().get_doctest(block, names, page.name, str(page), 0)
            assert test.examples, f"This block has no prompts:\n{block}"
            report = []
            failures = doctest.DocTestRunner(optionflags=LOOSELY).run(test, out=report.append, clear_globs=False).failed
            assert not failures, "".join(report)
            names = test.globs
            continue
        for command, shown in re.findall(
            r"^\$ sojourn (.*)\n((?:(?!\$ ).*\n)*)", block.replace("\\\n", " "), re.MULTILINE
        ):
            outcome = cli(*shlex.split(command))
            assert (outcome.status != 0) == shown.startswith("Error"), outcome.errors
            printed = outcome.errors if outcome.status else outcome.output
            assert not shown.strip() or doctest.OutputChecker().check_output(shown, printed, LOOSELY), printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
