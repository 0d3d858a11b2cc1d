"""Each row of the operator table agrees with onnx's schemas at every opset.

The tests' own onnx ends at opset 26, so `tools/test` installs a newer one for this file alone.
"""

import functools
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from onnx import AttributeProto, defs, helper
from support import ROOT, TOOL

NEWEST = 27
NEWER_ONNX = Path(os.environ.get("ONNXSURGEON_TEST_ONNX", ROOT / "build-test/newer-onnx"))
IS_COMPLETE = defs.onnx_opset_version() > NEWEST
# A later onnx added an Attention to opset 25.
OPSETS = range(7, NEWEST + 1 if IS_COMPLETE else 25)
SCHEMAS = [s for s in defs.get_all_schemas_with_history() if s.since_version <= NEWEST]
NAMES = sorted({s.name for s in SCHEMAS if not s.domain})
SCALARS = (AttributeProto.INT, AttributeProto.FLOAT, AttributeProto.STRING)
Option = defs.OpSchema.FormalParameterOption


def printed(form):
    program = Path(TOOL).with_name("operators")
    return subprocess.run([program, form], capture_output=True, text=True, check=True).stdout


@functools.cache
def table():
    rows = {}
    for row in map(json.loads, printed("json").splitlines()):
        key = row["domain"], row["name"], row["opset"]
        assert key not in rows, f"two rows for {key}"
        rows[key] = row
    return rows


def schema_at(name, opset, domain=""):
    if not defs.has(name, opset, domain):
        return None
    return defs.get_schema(name, opset, domain)


def arity(parameter):
    if parameter.option != Option.Variadic:
        return "one" if parameter.option == Option.Single else "optional"
    if parameter.is_homogeneous:
        return "many"
    return "mixed" if parameter.min_arity else "mixed or none"


def operand_faults(ours, theirs, newest):
    """Our operands have the names of the newest version, where that still has as many."""
    if len(ours) != len(theirs):
        yield f"{len(ours)} operands, not {[p.name for p in theirs]}"
        return
    for operand, parameter in zip(ours, theirs, strict=False):
        name = parameter.name
        if operand["name"].lower() not in {name.lower(), *(p.name.lower() for p in newest)}:
            yield f"{name} is called {operand['name']}"
        elif operand["name"] != name and name in {p.name for p in newest}:
            yield f"{operand['name']} is in the place of {name}"
        if operand["arity"] != arity(parameter):
            yield f"{name} is {operand['arity']}, not {arity(parameter)}"
        got = {text.lower() for text in operand["types"]}
        want = {text for text in parameter.types if "map(" not in text}
        if got != want:
            yield f"{name} lacks {sorted(want - got)} and has {sorted(got - want)} too many"


def variable_faults(row, schema):
    """Operands that onnx lets differ in type must not share a variable."""
    pairs = zip(row["inputs"] + row["outputs"], [*schema.inputs, *schema.outputs], strict=False)
    first = {}
    for operand, parameter in pairs:
        if operand["variable"] and len(parameter.types) > 1 and parameter.is_homogeneous:
            other = first.setdefault(operand["variable"], parameter)
            if other.type_str != parameter.type_str:
                yield f"{parameter.name} is tied to the type of {other.name}"


def default_of(attribute):
    if attribute.default_value.type not in SCALARS:
        return None
    value = helper.get_attribute_value(attribute.default_value)
    return value.decode() if isinstance(value, bytes) else value


def attribute_faults(ours, theirs):
    if ours.keys() != theirs.keys():
        yield f"attributes differ: {sorted(ours.keys() ^ theirs.keys())}"
    for name in sorted(ours.keys() & theirs.keys()):
        got, attribute = ours[name], theirs[name]
        if got["type"] != attribute.type.value:
            yield f"{name} is not {attribute.type.name}"
        if got["required"] != attribute.required:
            yield f"{name} has required={got['required']}"
        # Some defaults are only in the specification's prose, so a row may have more.
        if default_of(attribute) not in (None, got["default"]):
            yield f"{name} defaults to {got['default']!r}, not {default_of(attribute)!r}"


def faults(name, opset):
    row, schema = table().get(("", name, opset)), schema_at(name, opset)
    # onnx's checker refuses a deprecated operator, yet runtimes take some: a row is optional.
    if row is None and (schema is None or schema.deprecated):
        return
    if row is None or schema is None:
        yield "has no row" if schema else "does not exist yet"
        return
    newest = defs.get_schema(name, NEWEST)
    yield from operand_faults(row["inputs"], schema.inputs, newest.inputs)
    yield from operand_faults(row["outputs"], schema.outputs, newest.outputs)
    yield from variable_faults(row, schema)
    yield from attribute_faults(row["attributes"], schema.attributes)


@pytest.mark.parametrize("name", NAMES)
def test_row_agrees_with_the_schema(name):
    found = {}
    for opset in OPSETS:
        for fault in faults(name, opset):
            found.setdefault(fault, []).append(opset)
    lines = [f"{name} at {at[0]} to {at[-1]}: {fault}" for fault, at in found.items()]
    if lines:
        pytest.fail("\n".join(lines), pytrace=False)


def test_default_domain_has_only_operators_of_onnx():
    assert {name for domain, name, at in table() if not domain and at in OPSETS} <= set(NAMES)


@pytest.mark.skipif(not NEWER_ONNX.exists(), reason="tools/test installs the newer onnx")
def test_newest_opsets():
    argv = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "schema or only_operators"]
    env = os.environ | {"PYTHONPATH": str(NEWER_ONNX)}
    done = subprocess.run(argv, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_page_is_current():
    page = (ROOT / "docs" / "operators.md").read_text()
    assert page == printed("page"), "run: build/operators page > docs/operators.md"
