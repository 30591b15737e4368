"""Each page's `sh` and `python` examples run, in order, beside a tree and its warehouse."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from robomind_assets_tests.support import BIN, PROJECT

PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```(sh|python|csv)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, shared, published, tmp_path):
    shutil.copytree(shared / "input", tmp_path / "recordings")
    environment = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}", "ROBOMIND_EXECUTOR": "local"}
    for language, code in examples(page):
        command = {
            "sh": ["sh", "-ec", code],
            "python": [sys.executable, "-c", code],
            "csv": ["robomind", "label", "--warehouse", published, "--csv", "/dev/stdin"],
        }[language]
        subprocess.run(command, input=code, text=True, cwd=tmp_path, env=environment, check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, _, anchor in (
        link.partition("#") for link in re.findall(r"\]\((.+?)\)", page.read_text())
    ):
        linked = page.parent / (target or page.name)
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
