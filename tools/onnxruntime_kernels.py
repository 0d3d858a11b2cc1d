#!/usr/bin/env python3
"""Prints lib/target/onnxruntime_kernels.c, from what each release's wheel says of itself.

    tools/onnxruntime_kernels.py FOLDER > lib/target/onnxruntime_kernels.c

The wheels, and what was read from them, are kept in FOLDER. It needs Python 3.11 or 3.12.
"""

import collections
import itertools
import json
import os
import re
import subprocess
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

RELEASES = """1.17.3 1.18.1 1.19.2 1.20.1 1.21.1 1.22.1 1.23.2 1.24.2 1.25.1 1.26.0 1.27.0 1.28.0
              1.29.0 1.30.0 1.31.1 1.32.0"""
SHARED = ["numpy==1.26.4", "onnx==1.22.0"]
OPSETS = {"": range(7, 28), "ai.onnx.ml": range(1, 6), "com.microsoft": range(1, 2)}
OUTPUTS = 100  # where the outputs' positions start, as in onnxruntime.h
GROUPS = {
    "PLAIN": "float16 float double int8 int16 int32 int64 uint8 uint16 uint32 uint64 bool",
    "NUMBERS": "float16 float double int8 int16 int32 int64 uint8 uint16 uint32 uint64",
    "INTS": "int8 int16 int32 int64 uint8 uint16 uint32 uint64",
    "FLOATS": "float16 float double",
    "SINGLES": "float16 float",
    "WIDE_INTS": "int32 int64 uint32 uint64",
    "INDEX_INTS": "int32 int64",
    "BYTE_INTS": "int8 uint8",
    "SHORT_INTS": "int16 uint16",
    "FLOAT8S": "float8e4m3fn float8e4m3fnuz float8e5m2 float8e5m2fnuz",
    "INT4S": "int4 uint4",
    "INT2S": "int2 uint2",
    "BFLOAT": "bfloat16",
}
ANY = "any"  # stands for the types of an operand that holds no tensors, such as a map

Point = tuple[int, int]  # a release and an opset
Box = tuple[int, int, int, int]  # the first and the last opset, then release; 0 for no bound


def elements(texts: list[str]) -> set[str]:
    for pattern in (r"tensor\((\w+)\)", r".*\(tensor\((\w+)\)+"):
        found = {m[1] for text in texts if (m := re.fullmatch(pattern, text))}
        if found:
            return found - {"complex64", "complex128"}
    return {ANY}


def complaint(schema: Any, opset: int, first: str, all_inputs: bool = False) -> str:
    """Why the runtime does not load a node whose first input has the type, or nothing."""
    import onnx
    import onnxruntime
    from onnx import helper

    inputs = []
    for formal in schema.inputs:
        allowed = elements(formal.types)
        kind = next((t for t in (first, "float", "int64") if t in allowed), min(allowed))
        if (all_inputs or formal.option.name != "Optional") and kind != ANY:
            number = getattr(onnx.TensorProto, kind.upper())
            inputs.append(helper.make_tensor_value_info(formal.name, number, None))
    required: dict[str, Any] = {k: 1 for k, a in schema.attributes.items() if a.required}
    names = [f"y{i}" for i in range(max(schema.min_output, 1))]
    node = helper.make_node(schema.name, [value.name for value in inputs], names, **required)
    graph = helper.make_graph([node], "g", inputs, [helper.make_empty_tensor_value_info("y0")])
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", opset)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        onnxruntime.InferenceSession(model.SerializeToString(), options)
    except Exception as error:
        return str(error)
    return ""


def loads(schema: Any, opset: int, first: str) -> bool:
    if complaint(schema, opset, first):
        return False
    # The optional inputs may not go together, so only a missing kernel counts against them.
    return "NOT_IMPLEMENTED" not in complaint(schema, opset, first, all_inputs=True)


def is_function(schema: Any) -> bool:
    """Lacking a kernel, the runtime runs the body that ONNX gives some operators."""
    from onnx import defs

    if schema.domain or not defs.has(schema.name, schema.since_version):
        return False
    known = defs.get_schema(schema.name, schema.since_version)
    return bool(known.has_function or known.has_context_dependent_function)  # type: ignore[attr-defined]


def operands(schema: Any, kernels: list[Any], opset: int) -> Iterator[tuple[int, Any, Any]]:
    """The position, the allowed types and those that run, of the first operand of each type."""
    version = schema.since_version
    seen: set[str] = set()
    spans = [(k, *k.version_range) for k in kernels]
    fitting = [k for k, low, high in spans if low == version or low < version <= high < 2**31 - 1]
    for at, formal in [*enumerate(schema.inputs), *enumerate(schema.outputs, OUTPUTS)]:
        if formal.typeStr in seen:
            continue
        allowed, runs = elements(formal.types), set()
        for kernel in fitting:
            runs |= elements(kernel.type_constraints.get(formal.typeStr, formal.types))
        if "float" in runs and at < OUTPUTS:
            runs.add("float16")  # the runtime adds the Casts
        if is_function(schema) and not seen:
            runs |= {kind for kind in allowed - runs if loads(schema, opset, kind)}
        yield at, sorted(allowed), sorted(allowed & runs if fitting or not seen else allowed)
        seen.add(formal.typeStr)


def survey() -> Iterator[Any]:
    """Runs with one release on the path."""
    from onnxruntime.capi import onnxruntime_pybind11_state as state

    kernels: dict[Any, list[Any]] = collections.defaultdict(list)
    versions: dict[Any, dict[int, Any]] = collections.defaultdict(dict)
    for kernel in state.get_all_opkernel_def():
        if kernel.provider == "CPUExecutionProvider":
            kernels[kernel.domain, kernel.op_name].append(kernel)
    for schema in state.get_all_operator_schema():
        versions[schema.domain, schema.name][schema.since_version] = schema
    newest = max(o for o in OPSETS[""] if loads(versions["", "Not"][1], o, "bool"))
    for (domain, name), schemas in versions.items():
        for opset in OPSETS.get(domain, ()):
            schema = schemas.get(max((v for v in schemas if v <= opset), default=0))
            if schema and opset <= newest:
                for found in operands(schema, kernels[domain, name], opset):
                    yield domain, name, opset, *found


def surveyed(folder: Path, release: str) -> Any:
    record = folder / f"{release}.json"
    if not record.exists():
        places = {folder / "shared": SHARED, folder / release: [f"onnxruntime=={release}"]}
        for place, pins in places.items():
            pip = [sys.executable, "-m", "pip", "install", "--quiet", "--target", str(place)]
            if not place.exists():
                subprocess.run(pip + pins + ["--no-deps"] * (pins != SHARED), check=True)
        env = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, places))}
        record.write_bytes(subprocess.check_output([sys.executable, __file__, "--survey"], env=env))
    return json.loads(record.read_text())


def boxes(runs: dict[Point, bool], releases: list[int]) -> Iterator[Box]:
    """Covers the points that run, and none that fails. Other points cannot occur."""
    left = {point for point, works in runs.items() if works}
    failing = [point for point, works in runs.items() if not works]
    while left:
        release, opset = min(left)
        last = min((r - 1 for r, o in failing if o == opset and r > release), default=releases[-1])
        walls = [o for r, o in failing if release <= r <= last]
        low = max((o + 1 for o in walls if o < opset), default=0)
        high = min((o - 1 for o in walls if o > opset), default=OUTPUTS)
        is_new = any(r < release and low <= o <= high for r, o in failing)
        left -= set(itertools.product(range(release, last + 1), range(low, high + 1)))
        yield low, high % OUTPUTS, release * is_new, last % releases[-1]


def rows(folder: Path) -> dict[Any, list[str]]:
    facts: Any = collections.defaultdict(lambda: collections.defaultdict(dict))
    releases = {int(text.split(".")[1]): text for text in RELEASES.split()}
    for release, text in releases.items():
        for domain, name, opset, at, allowed, runs in surveyed(folder, text):
            for kind in allowed:
                facts[domain, name, at][kind][release, opset] = kind in runs
    grouped, listed = collections.defaultdict(list), set()
    for (domain, name, at), kinds in sorted(facts.items()):
        is_first = (domain, name) not in listed
        listed.add((domain, name))
        if not is_first and all(all(runs.values()) for runs in kinds.values()):
            continue
        by_box = collections.defaultdict(set)
        for kind, runs in kinds.items():
            # The runtime's own operators, and their types, arrive without a new opset.
            if domain == "com.microsoft":
                runs = {(release, 1): False for release in releases} | runs
            for box in boxes(runs, list(releases)):
                by_box[box].add(kind)
        for box, types in by_box.items():
            grouped[box[2], domain, at, box, spelled(types)].append(name)
    return grouped


def spelled(types: set[str]) -> str:
    words = []
    for group, members in GROUPS.items():
        if types.issuperset(members.split()):
            words.append(group)
            types = types.difference(members.split())
    words += [f"ONLY(OSG_{kind.upper()})" for kind in sorted(types)]
    return "ANY_TYPE" if ANY in types else " | ".join(words)


def row_text(names: list[str], fields: list[str]) -> str:
    operators = ' "\n     "'.join(textwrap.wrap(" ".join(names), 90))
    lines = f'    {{"{operators}",'.splitlines()
    for piece in (", ".join(fields) + "},").replace(", ", ",\n").splitlines():
        if len(lines[-1]) + len(piece) >= 100:
            lines.append("    ")
        lines[-1] += f" {piece}"
    return "\n".join(lines)


def write(folder: Path) -> None:
    print("/* Written by tools/onnxruntime_kernels.py. Each release lists what it gains. */")
    print('#include "target/onnxruntime.h"\n\n/* clang-format off */')
    print("const kernel_row onnxruntime_kernels[] = {")
    for (_, domain, at, box, types), names in sorted(rows(folder).items()):
        bounds = dict(zip(("from_opset", "to_opset", "since", "through"), box, strict=True))
        more = {"operand": at, **bounds, "domain": domain and f'"{domain}"'}
        print(row_text(names, [types, *(f".{k} = {v}" for k, v in more.items() if v)]))
    print("    {0},\n};\n/* clang-format on */")


if __name__ == "__main__":
    if sys.argv[1] == "--survey":
        print(json.dumps(list(survey())))
    else:
        write(Path(sys.argv[1]))
