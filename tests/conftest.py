"""The fixtures of the tests of `verify`."""

import onnx
import pytest
from support import build, command
from verifying import Report


@pytest.fixture
def save(tmp_path):
    def save(name, model):
        onnx.save(build(model) if isinstance(model, str) else model, tmp_path / name)
        return tmp_path / name

    return save


@pytest.fixture
def verify(save):
    def verify(a, b, *flags, expect=None):
        report = Report(command("verify", save("a.onnx", a), save("b.onnx", b), "--json", *flags))
        if expect:
            assert report.get("verdict") == expect, report
            assert report["status"] == (expect != "same")
        return report

    return verify
