#!/usr/bin/env python3
"""Measures how the cost of some commands grows with the graph; see docs/benchmark.md.

Prints a Markdown table. Needs the onnx and onnxruntime packages.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from statistics import median_low

import onnx
from benchmark import Failed, duration, memory, run_once
from onnx import GraphProto, NodeProto, TensorProto, ValueInfoProto, helper

WIDTH, LEVELS, RUNS, LIMIT = 8, 20, 5, 600
PASSES = ["fold-constants", "static-pads", "dynamic-batch", "flatten-to-reshape", "narrow-int64"]
COMMANDS = {
    "simplify": "run IN -o OUT --recipe simplify",
    "fix": "fix IN -o OUT --target deepstream-6.1",
    "check": "check IN --target deepstream-6.1",
    "passes": "run IN -o OUT --pass " + " --pass ".join(PASSES),
}


def edge(name: str) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, WIDTH])


def node(op: str, *names: str) -> NodeProto:
    """The last name is the output's."""
    return helper.make_node(op, names[:-1], names[-1:])


def block(source: str, target: str) -> list[NodeProto]:
    """Four nodes, of which simplify removes three and DeepStream rejects two."""
    value, shape, same = (f"{target}.{part}" for part in ("value", "shape", "same"))
    return [
        node("Sin", source, value),
        node("Shape", value, shape),
        node("Reshape", value, shape, same),
        node("Flatten", same, target),
    ]


def graph(body: list[NodeProto], *inputs: ValueInfoProto) -> GraphProto:
    return helper.make_graph(body, "g", inputs, [edge(body[-1].output[0])])


def deep(nodes: int) -> GraphProto:
    body: list[NodeProto] = []
    for index in range(nodes // 4):
        body += block(body[-1].output[0] if body else "x", f"v{index}")
    return graph(body, edge("x"))


def wide(nodes: int) -> GraphProto:
    """One input feeds every branch, and one Sum reads them all."""
    body, ends = [], [f"v{index}" for index in range(nodes // 5)]
    for index, end in enumerate(ends):
        body.append(helper.make_node("LeakyRelu", ["x"], [f"{end}.in"], alpha=index / nodes))
        body += block(f"{end}.in", end)
    return graph([*body, node("Sum", *ends, "y")], edge("x"))


def choice(source: str, target: str, levels: int) -> NodeProto:
    """Ifs within Ifs. Each level captures a value of the level around it, and the input."""
    body = block(source, f"{target}.then")
    if levels > 1:
        body.append(choice(f"{target}.then", f"{target}+", levels - 1))
    otherwise = graph([node("Cos", "x", f"{target}.else")])
    return helper.make_node(
        "If", ["flag"], [target], then_branch=graph(body), else_branch=otherwise
    )


def nested(nodes: int) -> GraphProto:
    body: list[NodeProto] = []
    for index in range(nodes // (6 * LEVELS)):
        body.append(choice(body[-1].output[0] if body else "x", f"v{index}", LEVELS))
    return graph(body, edge("x"), helper.make_tensor_value_info("flag", TensorProto.BOOL, []))


def initializers(nodes: int) -> GraphProto:
    """One for each node. Every value comes twice, so that half of them are duplicates."""
    names = ["x", *(f"v{index}" for index in range(nodes))]
    body = [node("Mul" if i % 2 else "Add", names[i], f"w{i}", names[i + 1]) for i in range(nodes)]
    result = graph(body, edge("x"))
    for index in range(nodes):
        values = [1 + (index % (nodes // 2) + column) / nodes for column in range(WIDTH)]
        result.initializer.append(
            helper.make_tensor(f"w{index}", TensorProto.FLOAT, [WIDTH], values)
        )
    return result


GRAPHS = {make.__name__: make for make in (deep, wide, nested, initializers)}


def cell(tool: str, line: str, sources: list[Path]) -> str:
    """The median time on the larger graph, that over the smaller one's, and the peak memory. The
    two take turns, so that a busy spell of the machine slows both."""

    def once(source: Path) -> tuple[float, float]:
        paths = {"IN": str(source), "OUT": str(source.with_name("out.onnx"))}
        argv = [tool, *(paths.get(word, word) for word in line.split())]
        # check answers 1 when it has findings.
        return run_once(argv, LIMIT, source.parent, (0, 1) if "check" in argv else (0,))

    try:
        small, large = map(median_low, zip(*(map(once, sources) for _ in range(RUNS)), strict=True))
    except Failed as failure:
        sys.exit(f"{line}: {failure}")
    return f"{duration(large[0])}, {large[0] / small[0]:.1f}x, {memory(large[1])}"


def row(options: argparse.Namespace, name: str, folder: Path) -> str:
    sources, opsets = [folder / "small.onnx", folder / "large.onnx"], [helper.make_opsetid("", 13)]
    for path, nodes in zip(sources, (options.nodes // 10, options.nodes), strict=True):
        onnx.save(helper.make_model(GRAPHS[name](nodes), ir_version=7, opset_imports=opsets), path)
    cells = [cell(options.tool, COMMANDS[command], sources) for command in options.commands]
    return f"| {' | '.join([name, *cells])} |"


def main() -> None:
    built = Path(__file__).resolve().parents[1] / "build" / "onnxsurgeon"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", default=str(built), help="a release build (build/onnxsurgeon)")
    parser.add_argument("--nodes", type=int, default=100_000, help="of the larger graph (100000)")
    parser.add_argument("--graphs", nargs="+", choices=GRAPHS, default=list(GRAPHS))
    parser.add_argument("--commands", nargs="+", choices=COMMANDS, default=list(COMMANDS))
    options = parser.parse_args()
    if options.nodes < 60 * LEVELS:
        parser.error(f"--nodes must be at least {60 * LEVELS}")
    print(f"| Graph | {' | '.join(options.commands)} |\n|---|{'--:|' * len(options.commands)}")
    for name in options.graphs:
        with tempfile.TemporaryDirectory() as folder:
            print(row(options, name, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
