#!/usr/bin/env python3
"""Compares `simplify` with its peers and with cp, or `fix` with cp; see docs/benchmark.md.

Prints a Markdown table. Given one saved .json file in place of models, it only renders that. Needs
the onnxruntime package.
"""

import argparse
import filecmp
import json
import math
import os
import platform
import shlex
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from html import escape
from pathlib import Path
from typing import Any

from inference import generate, least_times, open_session

OURS, FLOOR = "onnxsurgeon", "cp"
MOST_RUNS = 41


@dataclass(frozen=True)
class Tool:
    program: str
    arguments: str
    colour: str


TOOLS = {
    FLOOR: Tool("cp", "--reflink=never IN OUT", "#999999"),
    OURS: Tool("onnxsurgeon", "run IN -o OUT --recipe simplify", "#0072b2"),
    "onnx-simplifier": Tool("onnxsim", "IN OUT", "#e69f00"),
    "OnnxSlim": Tool("onnxslim", "IN OUT", "#009e73"),
    "Polygraphy": Tool("polygraphy", "surgeon sanitize --fold-constants IN -o OUT", "#cc79a7"),
}


@dataclass
class Result:
    """One tool on one model. With a `failure`, there are no figures."""

    failure: str = ""
    runs: int = 0
    seconds: float = 0
    mebibytes: float = 0
    nodes: int | None = None
    answers: str = ""
    inference: float | None = None  # seconds of the result in ONNX Runtime


@dataclass
class Model:
    name: str
    size: int
    nodes: int
    results: dict[str, Result]


@dataclass
class Report:
    machine: str
    versions: dict[str, str]
    models: list[Model]


class Failed(Exception):
    """A tool gave no result; the text goes into the table."""


def output_of(*argv: str | Path) -> str:
    return subprocess.run(argv, capture_output=True, text=True).stdout


def run_once(
    argv: list[str], limit: float, folder: Path, statuses: tuple[int, ...] = (0,)
) -> tuple[float, float]:
    """Wall seconds and peak MiB. GNU time reads the peak, since a child of Python would inherit
    Python's."""
    peak, log = folder / "peak", folder / "log"
    with log.open("wb") as sink:
        start = time.perf_counter()
        process = subprocess.Popen(
            ["time", "-q", "-f", "%M", "-o", peak, *argv],
            stdin=subprocess.DEVNULL,
            stdout=sink,
            stderr=sink,
            start_new_session=True,
        )
        # Not wait(timeout), which polls and so adds to short times.
        alarm = threading.Timer(limit, os.killpg, (process.pid, signal.SIGKILL))
        alarm.start()
        try:
            status = process.wait()
            seconds = time.perf_counter() - start
        finally:
            alarm.cancel()
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
    if seconds >= limit:
        raise Failed(f"over {limit:g} s")
    if status not in statuses:
        print(*log.read_text(errors="replace").splitlines()[-3:], sep="\n", file=sys.stderr)
        raise Failed(f"failed with status {status}")
    return seconds, int(peak.read_text()) / 1024


@dataclass
class Bench:
    programs: dict[str, str]
    options: argparse.Namespace

    def ask(self, *arguments: str | Path) -> dict[str, Any]:
        return dict(json.loads(output_of(self.programs[OURS], *arguments, "--json") or "{}"))

    def answers(self, source: Path, target: Path) -> str:
        if filecmp.cmp(source, target, shallow=False):
            return "same"
        found = self.ask("verify", source, target, "--trials", str(self.options.trials))
        return str(found.get("verify", {}).get("verdict", "unverified"))

    def command(self, name: str, source: Path, target: Path) -> list[str]:
        line = TOOLS[name].arguments
        if name == OURS and self.options.fix:
            line = f"fix IN -o OUT --target {shlex.quote(self.options.fix)}"
        paths = {"IN": str(source), "OUT": str(target)}
        return [self.programs[name], *(paths.get(word, word) for word in shlex.split(line))]

    def time(self, source: Path, targets: dict[str, Path]) -> dict[str, Result]:
        """The tools take turns, so that a busy spell of the machine slows all of them."""
        runs: dict[str, list[tuple[float, float]]] = {name: [] for name in targets}
        failed: dict[str, Result] = {}
        end = time.perf_counter() + self.options.repeat
        for _ in range(MOST_RUNS):
            for name, target in targets.items():
                if name in failed:
                    continue
                shutil.rmtree(target.parent, ignore_errors=True)
                target.parent.mkdir()
                argv = self.command(name, source, target)
                try:
                    runs[name].append(run_once(argv, self.options.limit, target.parent.parent))
                    if not target.exists():
                        raise Failed("wrote nothing")
                except Failed as failure:
                    failed[name] = Result(failure=str(failure))
            if time.perf_counter() >= end:
                break
        return {
            name: failed.get(name)
            or Result(
                runs=len(done),
                seconds=statistics.median(seconds for seconds, _ in done),
                mebibytes=max(peak for _, peak in done),
            )
            for name, done in runs.items()
        }

    def judge(self, source: Path, results: dict[str, Result], targets: dict[str, Path]) -> None:
        """cp's result is the original, so its inference time is the original's."""
        for name, target in targets.items():
            results[name].nodes = self.ask("inspect", target).get("node_count")
            results[name].answers = self.answers(source, target) if self.options.trials else ""
        running = [name for name in targets if results[name].answers in ("same", "different")]
        if not running or not self.options.inferences:
            return
        sessions = [open_session(targets[name]) for name in running]
        feeds = generate(sessions[0], dict(self.options.size))
        times = least_times(sessions, feeds, self.options.inferences)
        for name, seconds in zip(running, times, strict=True):
            results[name].inference = seconds

    def model(self, source: Path, nodes: int) -> Model:
        model = Model(source.stem, source.stat().st_size, nodes, {})
        # The first tool must not pay for bringing the file into the page cache.
        subprocess.run(["cat", source], stdout=subprocess.DEVNULL, check=True)
        peers = [[name] for name in self.programs if name not in (FLOOR, OURS)]
        with tempfile.TemporaryDirectory() as folder:
            targets = {name: Path(folder, name, "model.onnx") for name in self.programs}
            for group in [[FLOOR, OURS], *peers]:
                print(f"{model.name}: {', '.join(group)}", file=sys.stderr)
                model.results |= self.time(source, {name: targets[name] for name in group})
            written = {name: t for name, t in targets.items() if not model.results[name].failure}
            self.judge(source, model.results, written)
        return model

    def version(self, name: str) -> str:
        """Starting each program once also brings it into the page cache."""
        program = Path(self.programs[name])
        if name in (OURS, FLOOR):
            return output_of(program, "--version").splitlines()[0].split()[-1]
        output_of(program, "--help")
        query = f"import importlib.metadata as m; print(m.version({program.name!r}))"
        return output_of(program.resolve().with_name("python"), "-c", query).strip()

    def report(self, sources: list[Path]) -> Report:
        counts = [self.ask("inspect", source).get("node_count") for source in sources]
        if None in counts:
            sys.exit(f"{sources[counts.index(None)]} does not load; `onnxsurgeon check` says why")
        versions = {name: self.version(name) for name in self.programs}
        models = [self.model(s, nodes or 0) for s, nodes in zip(sources, counts, strict=True)]
        return Report(describe_machine(), versions, models)


def describe_machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return f"{len(os.sched_getaffinity(0))} cores of {names[0] if names else platform.machine()}"


def find_programs(options: argparse.Namespace) -> dict[str, str]:
    path = os.pathsep.join([*options.peers, os.environ["PATH"]])
    programs = {}
    for name, tool in TOOLS.items():
        if options.fix and name not in (FLOOR, OURS):
            continue
        if found := shutil.which(options.tool if name == OURS else tool.program, path=path):
            programs[name] = found
        elif name == OURS:
            sys.exit(f"{options.tool} was not found: build it, or give --tool")
        else:
            print(f"{name} is not installed, and is left out", file=sys.stderr)
    if not shutil.which("time"):
        sys.exit("GNU time was not found (Debian: time)")
    return programs


def read_report(path: Path) -> Report:
    saved = json.loads(path.read_bytes())
    for model in saved["models"]:
        model["results"] = {name: Result(**r) for name, r in model["results"].items()}
    return Report(saved["machine"], saved["versions"], [Model(**m) for m in saved["models"]])


def figure(number: float) -> str:
    return f"{number:,.0f}" if number >= 10 else f"{number:.1f}"


def duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds >= 1 else f"{figure(seconds * 1000)} ms"


def memory(mebibytes: float) -> str:
    return f"{mebibytes:,.0f} MiB"


def cells(result: Result, floor: Result) -> list[str]:
    if result.failure:
        return [result.failure, "", "", "", "", ""]
    ratio = 0 if floor.failure else result.seconds / floor.seconds
    return [
        duration(result.seconds),
        figure(ratio) if ratio >= 10 else f"{ratio:.2f}" if ratio else "",
        memory(result.mebibytes),
        "" if result.nodes is None else f"{result.nodes:,}",
        result.answers,
        "" if result.inference is None else duration(result.inference),
    ]


def table(report: Report) -> str:
    lines = [
        f"| Model | Tool | Time | Over {FLOOR}'s | Peak memory | Nodes | Answers | Inference |",
        "|---|---|--:|--:|--:|--:|---|--:|",
    ]
    for model in report.models:
        title = escape(model.name).replace("|", "\\|") + f", {figure(model.size / 1e6)} MB"
        for name, result in model.results.items():
            lines.append(f"| {' | '.join([title, name, *cells(result, model.results[FLOOR])])} |")
            title = ""
    versions = ", ".join(f"{name} {version}".strip() for name, version in report.versions.items())
    return "\n".join([*lines, "", f"{versions}; on {report.machine}."])


LEFT, PANEL, LONGEST_BAR, TOP, ROW = 130, 370, 280, 64, 14


def label(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{height}" fill="{colour}"/>'


def top_of(report: Report, index: int) -> int:
    """Where the bars of the model with that index begin."""
    return TOP + index * (len(report.versions) + 1) * ROW


def panel(report: Report, left: int, field: str, show: Callable[[float], str]) -> list[str]:
    """A bar for that field of each result, on a logarithmic axis."""
    results = [r for model in report.models for r in model.results.values() if not r.failure]
    powers = [math.log10(getattr(r, field)) for r in results] or [0]
    low, high = math.ceil(min(powers)) - 1, math.ceil(max(powers))
    scale, bottom = LONGEST_BAR / (high - low), top_of(report, len(report.models))
    parts = []
    for power in range(low, high + 1):
        x = left + (power - low) * scale
        parts.append(box(x, TOP - 4, 1, bottom - TOP - 4, "#e4e4e4"))
        parts.append(label(x, bottom + 6, show(10.0**power), 'text-anchor="middle"'))
    for index, model in enumerate(report.models):
        for row, (name, result) in enumerate(model.results.items()):
            y, value = top_of(report, index) + row * ROW, getattr(result, field)
            width = 0 if result.failure else (math.log10(value) - low) * scale
            parts.append(box(left, y, width, ROW - 2, TOOLS[name].colour))
            parts.append(label(left + width + 4, y + 10, result.failure or show(value)))
    return parts


def plot(report: Report) -> str:
    width, height = LEFT + 2 * PANEL, top_of(report, len(report.models)) + 16
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        'font-family="sans-serif" font-size="11">',
        box(0, 0, width, height, "white"),
        label(LEFT, TOP - 14, "Time (logarithmic)", 'font-weight="bold"'),
        label(LEFT + PANEL, TOP - 14, "Peak memory (logarithmic)", 'font-weight="bold"'),
        *panel(report, LEFT, "seconds", duration),
        *panel(report, LEFT + PANEL, "mebibytes", memory),
    ]
    for index, name in enumerate(report.versions):
        x = LEFT + 130 * index
        parts += [box(x, 12, 12, 12, TOOLS[name].colour), label(x + 17, 22, name)]
    for index, model in enumerate(report.models):
        y = (top_of(report, index) + top_of(report, index + 1) - ROW) / 2 + 3
        parts.append(label(LEFT - 8, y, model.name, 'text-anchor="end"'))
    return "\n".join([*parts, "</svg>", ""])


def size(assignment: str) -> tuple[str, int]:
    name, _, number = assignment.rpartition("=")
    return name, int(number)


def parse_options() -> argparse.Namespace:
    built = Path(__file__).resolve().parents[1] / "build" / OURS
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("models", nargs="+", type=Path, metavar="MODEL")
    add("--tool", default=str(built), help="a release build of the command (build/onnxsurgeon)")
    add("--peers", action="append", default=[], metavar="FOLDER", help="searched before PATH")
    add("--limit", type=float, default=120, metavar="SECONDS", help="for each run (120)")
    add("--repeat", type=float, default=5, metavar="SECONDS", help="repeat a tool this long (5)")
    add("--trials", type=int, default=1, help="inputs to compare the answers on, or 0 (1)")
    add("--inferences", type=int, default=9, help="runs of each verified result, or 0 (9)")
    add("--size", type=size, action="append", default=[], metavar="DIM=N", help="in those runs (1)")
    add("--fix", metavar="TARGET", help="time fix instead, beside cp alone")
    add("--json", type=Path, metavar="FILE", help="save the results")
    add("--plot", type=Path, metavar="FILE", help="write a plot as SVG")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    # verify then finds the ONNX Runtime that this Python has.
    os.environ.setdefault("ONNXSURGEON_RUNTIME", sys.prefix)
    if [path.suffix for path in options.models] == [".json"]:
        report = read_report(options.models[0])
    else:
        sources = [path.absolute() for path in options.models]
        report = Bench(find_programs(options), options).report(sources)
    print(table(report))
    if options.json:
        options.json.write_text(json.dumps(asdict(report), indent=1) + "\n")
    if options.plot:
        options.plot.write_text(plot(report), encoding="utf-8")


if __name__ == "__main__":
    main()
