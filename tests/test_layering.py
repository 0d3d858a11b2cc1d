"""A folder includes only those above it in the table of docs/architecture.md."""

import re

from support import ROOT

TABLE = (ROOT / "docs/architecture.md").read_text()
LAYERS = re.findall(r"^\| `(lib/\w+|passes|tools)` \|", TABLE, re.MULTILINE)
# The folder that alone may include each of these.
DEPENDENCIES = {
    "onnx.pb-c.h": "lib/io",
    "protobuf-c/protobuf-c.h": "lib/io",
    "yaml.h": "lib/recipe",
}


def layer_of(path):
    parts = path.relative_to(ROOT).parts
    return "/".join(parts[:2]) if parts[0] == "lib" else parts[0]


def includes(folder):
    """Each file with what it includes: a path of ours, or the name of another's header."""
    for path in sorted((ROOT / folder).rglob("*.[ch]")):
        for name in re.findall(r'^#include [<"](.+)[>"]', path.read_text(), re.MULTILINE):
            places = [path.parent / name, ROOT / "lib" / name, ROOT / "passes" / name]
            yield path, next((place.resolve() for place in places if place.exists()), name)


def test_each_folder_of_the_library_is_in_the_table():
    folders = {f"lib/{path.name}" for path in (ROOT / "lib").iterdir() if path.is_dir()}
    assert folders == set(LAYERS) - {"passes", "tools"}


def test_no_folder_includes_a_later_one():
    upward = [
        f"{path.relative_to(ROOT)} includes {header.relative_to(ROOT)}"
        for folder in ("lib", "passes")
        for path, header in includes(folder)
        if not isinstance(header, str)
        and LAYERS.index(layer_of(header)) > LAYERS.index(layer_of(path))
    ]
    assert not upward


def test_the_command_uses_the_public_headers_alone():
    private = [
        f"{path.name} includes {header.name}"
        for path, header in includes("tools/cli")
        if not isinstance(header, str) and layer_of(header) != "tools"
    ]
    assert not private


def test_each_dependency_is_seen_by_one_folder():
    seen = {
        (header, layer_of(path))
        for folder in ("lib", "passes", "tools")
        for path, header in includes(folder)
        if header in DEPENDENCIES
    }
    assert seen
    assert seen <= set(DEPENDENCIES.items())
