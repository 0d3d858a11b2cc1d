"""Inspecting and comparing give what the commands print."""

import json
from dataclasses import asdict

import onnxsurgeon as osg
import pytest
from support import ROOT, command

UNET = ROOT / "testdata" / "unet.onnx"
TARGET = "deepstream-6.1.1"


def printed(*words):
    return json.loads(command(*words, "--json").stdout)


def test_the_costs():
    want, got = printed("inspect", UNET, "--costs"), osg.costs(UNET)
    for node, wanted in zip(got.nodes, want["nodes"], strict=True):
        assert asdict(node) == wanted | {"share": pytest.approx(wanted["share"], rel=1e-4)}
    assert asdict(got.peak_bytes) == want["peak_bytes"]
    assert osg.picture(UNET, costs=True) == printed("inspect", UNET, "--costs", "--dot")["dot"]
    with pytest.raises(osg.ArgumentError, match="no symbolic dim"):
        osg.costs(UNET, {"N": 2})


def test_the_summary():
    want, got = printed("inspect", UNET, "--target", TARGET), osg.inspect(UNET, TARGET)
    for key in ("ir_version", "producer", "opsets", "node_count", "operators", "shapes"):
        assert getattr(got, key) == want[key]
    assert asdict(got)["parameters"] == want["parameters"]
    assert [v.declared for v in got.inputs] == [v["type"] for v in want["inputs"]]
    assert [f.code for f in got.findings] == [f["code"] for f in want["findings"]] != []


@pytest.mark.parametrize("part", [{"around": "/up1/Pad", "depth": 1}, {"computes": "/up1/Pad"}])
def test_a_part_as_a_listing_and_as_a_picture(part):
    flags = [f"--{key}={value}" for key, value in part.items()]
    listing = osg.listing(UNET.read_bytes(), **part)
    assert f"{listing}\n" == command("inspect", UNET, *flags).stdout
    (pad,) = [item for item in listing.items if item.name == "/up1/Pad"]
    assert (pad.operator, pad.attributes) == ("Pad", {"mode": '"constant"'})
    assert osg.picture(UNET, **part) == command("inspect", UNET, *flags, "--dot").stdout


def test_findings_mark_their_nodes():
    assert any(item.marks for item in osg.listing(UNET, TARGET).items)


def test_a_wrong_part_is_an_error():
    with pytest.raises(osg.RecipeError, match='the nearest is "/up1/Pad"'):
        osg.listing(UNET, around="/up1/pad")
    with pytest.raises(osg.ArgumentError, match="only one"):
        osg.picture(UNET, around="a", computes="b")


def test_diff(tmp_path):
    assert osg.diff(UNET, UNET.read_bytes()).verdict == "same"
    other = osg.run(UNET, "simplify", output=tmp_path / "b.onnx").model
    want, got = printed("diff", UNET, other), osg.diff(UNET, other)
    assert (got.verdict, got.removed) == ("different", want["nodes"]["removed"])
    assert [asdict(change) for change in got.changes] == want["changes"]
    with pytest.raises(osg.FileError):
        osg.diff(UNET, tmp_path / "absent.onnx")


def test_the_schema():
    assert osg.recipe_schema() == printed("passes", "--schema")["schema"]
