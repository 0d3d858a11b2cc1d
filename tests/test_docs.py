"""The manual's commands run, its output is real, and its links lead somewhere."""

import json
import os
import re
import runpy
import shlex
import subprocess
from pathlib import Path

import pytest
from support import ENVIRONMENT, ROOT, TOOL, command

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
GENERATOR = runpy.run_path(str(ROOT / "tools/docs.py"))
GENERATED = {ROOT / "docs" / name for name in [*GENERATOR["PAGES"], "operators.md"]}
MOST_WORDS = 16_000


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.fixture
def shell(tmp_path):
    (tmp_path / "testdata").symlink_to(ROOT / "testdata")
    environment = {**ENVIRONMENT, "PATH": f"{Path(TOOL).parent}:{os.environ['PATH']}"}
    options = {"cwd": tmp_path, "env": environment, "capture_output": True, "text": True}
    return lambda script: subprocess.run(["bash", "-ec", script], **options)


def test_the_guide_runs(shell):
    done = shell("".join(blocks(ROOT / "docs/guide.md", "sh")))
    assert done.returncode == 0, done.stderr
    assert "wrote small.onnx" in done.stdout


def test_transcripts_show_real_output(shell):
    sessions = [session for page in PAGES for session in blocks(page, "console")]
    assert sessions
    for session in sessions:
        typed, shown = (re.sub(r", [\d.]+ ms", "", part) for part in session.split("\n", 1))
        printed = re.sub(r", [\d.]+ ms", "", shell(typed.removeprefix("$ ")).stdout)
        assert re.fullmatch(".*".join(map(re.escape, shown.split("...\n"))), printed, re.DOTALL)


def typed_commands(page):
    for block in [*blocks(page, "sh"), *blocks(page, "console")]:
        for line in block.replace("\\\n", " ").splitlines():
            if re.match(r"(\$ )?onnxsurgeon ", line):
                yield shlex.split(line.removeprefix("$ "), comments=True)[1:]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_on_other_models_use_real_options_and_passes(page):
    for name, *words in typed_commands(page):
        described = json.loads(command(name, "--help", "--json").stdout)
        known = {option["name"] for option in described["options"]}
        assert {word for word in words if word.startswith("--")} <= known
        entries = [word for flag, word in zip(words, words[1:], strict=False) if flag == "--pass"]
        if entries and "--plugin" not in words:
            flags = [word for entry in entries for word in ("--pass", entry)]
            assert "missing.onnx" in command("run", "missing.onnx", "--dry-run", *flags).stderr


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_each_page_can_be_reached_from_the_readme():
    reached = [ROOT / "README.md"]
    for page in reached:
        linked = re.findall(r"\]\(([^)#:\s]+\.md)", page.read_text())
        reached += {(page.parent / path).resolve() for path in linked} - set(reached)
    assert set(reached) == set(PAGES)


def test_the_generated_pages_are_current():
    for name, text in GENERATOR["generate"](TOOL).items():
        assert (ROOT / "docs" / name).read_text() == text, "run: tools/docs.py"


def test_the_manual_is_short():
    words = sum(len(page.read_text().split()) for page in PAGES if page not in GENERATED)
    assert words <= MOST_WORDS
