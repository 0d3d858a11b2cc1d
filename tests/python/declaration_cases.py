"""The ctypes declarations say what the headers say."""

import ctypes
import enum
import re
from pathlib import Path

import pytest
from onnxsurgeon import _capi, _enums, _errors
from support import ROOT

HEADERS = "".join(path.read_text() for path in (ROOT / "include/onnxsurgeon").glob("*.h"))
HEADERS = re.sub(r"/\*.*?\*/", "", HEADERS, flags=re.DOTALL)
STRUCTS = {
    name: kind
    for name, kind in vars(_capi).items()
    if name.startswith("osg_") and issubclass(kind, ctypes.Structure)
}
SCALARS = {
    "void": None,
    "bool": ctypes.c_bool,
    "int": ctypes.c_int,
    "unsigned": ctypes.c_uint,
    "size_t": ctypes.c_size_t,
    "int64_t": ctypes.c_int64,
    "uint64_t": ctypes.c_uint64,
    "float": ctypes.c_float,
    "double": ctypes.c_double,
    **dict.fromkeys(re.findall(r"enum (osg_\w+) {", HEADERS), ctypes.c_int),
}
PREFIXES = {
    "DType": ("dtype", ""),
    "AttributeType": ("attr_type", "ATTR_"),
    "OptionType": ("option_type", "OPTION_"),
    "Effect": ("effect", ""),
    "Edge": ("edge", ""),
    "Operation": ("operation", "RELATE_"),
    "NoteKind": ("note_kind", "NOTE_"),
    "Severity": ("severity", "SEVERITY_"),
    "RemarkKind": ("remark_kind", "REMARK_"),
    "Trait": ("trait", "TRAIT_"),
    "Role": ("role", "ROLE_"),
    "Verdict": ("verdict", "VERDICT_"),
    "Status": ("status", "(?:ERR_)?"),
}


def ctype(declaration):
    base, stars = re.search(r"(?!const\b)\b\w+", declaration)[0], declaration.count("*")
    if callback := re.search(rf"typedef (\w+) {base}\((.*?)\);", HEADERS):
        return ctypes.CFUNCTYPE(*signature(*callback.groups()))
    if base == "char":
        kind, stars = ctypes.c_char_p, stars - 1
    elif base in STRUCTS:
        kind = STRUCTS[base]
    elif stars and not SCALARS.get(base):
        kind, stars = ctypes.c_void_p, stars - 1
    else:
        kind = SCALARS[base]
    for _ in range(stars):
        kind = ctypes.POINTER(kind)
    return kind


def signature(result, parameters):
    named = [p for p in parameters.split(",") if p.strip() not in ("void", "...")]
    return (ctype(result), *map(ctype, named))


def fields(body):
    for line in body.split(";")[:-1]:
        if callback := re.search(r"(\w+) \(\*(\w+)\)\((.*)\)", line, re.DOTALL):
            yield callback[2], ctypes.CFUNCTYPE(*signature(callback[1], callback[3]))
            continue
        base, declarators = re.match(r"\s*(?:const )?(\w+)(.*)", line, re.DOTALL).groups()
        for declarator in declarators.split(","):
            yield re.search(r"\w+$", declarator)[0], ctype(f"{base} {declarator}")


def test_functions():
    found = re.findall(r"^OSG_API ([^(;]*?)(osg_\w+)\(([^)]*)\)", HEADERS, re.MULTILINE)
    declared = {name: (result, parameters) for result, name, parameters in found}
    assert _capi.FUNCTIONS == {name: signature(*declared[name]) for name in _capi.FUNCTIONS}


def test_no_function_is_called_without_a_declaration():
    source = "".join(path.read_text() for path in Path(_capi.__file__).parent.glob("*.py"))
    assert set(re.findall(r"lib\.(osg_\w+)", source)) == set(_capi.FUNCTIONS)


@pytest.mark.parametrize("name", STRUCTS)
def test_structs(name):
    declared = dict(fields(re.search(rf"struct {name} {{(.*?)}}", HEADERS, re.DOTALL)[1]))
    if name == "osg_string":
        assert declared["bytes"] is ctypes.c_char_p
        declared["bytes"] = ctypes.c_void_p
    assert list(STRUCTS[name]._fields_) == list(declared.items())


@pytest.mark.parametrize(
    "kind", [k for k in enum.IntEnum.__subclasses__() if k.__module__ == _enums.__name__]
)
def test_enums(kind):
    name, prefix = PREFIXES[kind.__name__]
    body = re.search(rf"enum osg_{name} {{(.*?)}}", HEADERS, re.DOTALL)[1]
    members = re.findall(rf"OSG_{prefix}(\w+)(?: = (-?\d+))?", body)
    declared = {word: int(number or index) for index, (word, number) in enumerate(members)}
    assert {member.name: member.value for member in kind} == declared


def test_constants():
    assert f"#define OSG_PASS_VERSION {_capi.PASS_VERSION}\n" in HEADERS
    for flag in ("DIM_BATCH", "DIM_DATA", "DIM_UNNAMED"):
        assert f"OSG_{flag} = {getattr(_capi, flag)}," in HEADERS
    assert f"OSG_FIX_CUT = {_capi.FIX_CUT}," in HEADERS
    assert set(_errors.BY_STATUS) == set(_enums.Status) - {0}
