"""Built-in passes that need only the public API, built as a plugin."""

import json
import re
import subprocess
from pathlib import Path

import onnx
import pytest
from support import ROOT, TOOL, build, command

BUILD = Path(TOOL).parent
SOURCES = [ROOT / "passes/flatten_to_reshape.c", ROOT / "passes/static_pads.c"]
SANITIZED = "OSG_SANITIZE:BOOL=ON" in (BUILD / "CMakeCache.txt").read_text()

# The library has passes of these names already.
PLUGIN = """#include <onnxsurgeon/pass.h>
extern const osg_pass pass_flatten_to_reshape, pass_static_pads;
static osg_pass flatten, pads;
OSG_PLUGIN(ctx)
{
    flatten = pass_flatten_to_reshape;
    flatten.name = "my-flatten-to-reshape";
    pads = pass_static_pads;
    pads.name = "my-static-pads";
    osg_status status = osg_pass_register(ctx, &flatten);
    return status == OSG_OK ? osg_pass_register(ctx, &pads) : status;
}
"""

FLATTENS = """g (float[N,C,H,W] x) => (float[?,?] y, float[?,?] z) {
    y = Flatten(x) z = Flatten <axis = 2> (x) }"""
CROP = """g (float[N,6] x) => (float[?,?] y) {
    p = Constant <value_ints = [0, -1, 0, 2]> () y = Pad <mode = "reflect"> (x, p) }"""
VARYING = """g (float[N,H] x) => (float[?,?] y) <int64[2] square = {2, 2}, int64[1] all = {4}> {
    s = Shape(x) twice = Concat <axis = 0> (s, s) m = Reshape(twice, square)
    t = Transpose(m) p = Reshape(t, all) y = Pad(x, p) }"""


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugin")
    (folder / "plugin.c").write_text(PLUGIN)
    flags = ["-std=c11", "-Wall", "-Werror", "-shared", "-fPIC", "-I", ROOT / "include"]
    flags += ["-fsanitize=address,undefined"] if SANITIZED else ["-Wl,--no-undefined"]
    argv = ["cc", *flags, "plugin.c", *SOURCES, "-o", "plugin.so", "-L", BUILD, "-lonnxsurgeon"]
    subprocess.run(argv, cwd=folder, check=True)
    return folder / "plugin.so"


@pytest.mark.parametrize("source", SOURCES, ids=lambda path: path.name)
def test_it_includes_only_public_headers(source):
    included = re.findall(r"^#include (.*)", source.read_text(), re.MULTILINE)
    assert included and all(name.startswith("<onnxsurgeon/") for name in included)


@pytest.mark.parametrize(
    ("name", "text", "opset"),
    [
        ("flatten-to-reshape", FLATTENS, 9),
        ("flatten-to-reshape", FLATTENS, 17),
        ("static-pads", CROP, 13),
        ("static-pads", VARYING, 13),
    ],
    ids=["flatten-9", "flatten-17", "crop", "varying-pads"],
)
def test_the_plugin_writes_what_the_built_in_pass_does(plugin, tmp_path, name, text, opset):
    onnx.save(build(text, opset), tmp_path / "in.onnx")
    written = []
    for entry in (name, f"my-{name}"):
        flags = ["--plugin", plugin, "--pass", entry, "--json"]
        done = command("run", tmp_path / "in.onnx", "-o", tmp_path / f"{entry}.onnx", *flags)
        assert done.returncode == 0, done.stderr
        assert json.loads(done.stdout)["steps"][0]["changes"]
        written.append((tmp_path / f"{entry}.onnx").read_bytes())
    assert written[0] == written[1]
