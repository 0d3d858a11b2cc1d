"""The arrays that `verify` is given: their files, and what is wrong with them."""

import numpy as np
import pytest
from onnx import numpy_helper
from support import build, command, normal
from verifying import layers, lookup, unary

VALUES = np.arange(24).reshape(2, 3, 4)


def write_npy(array, version=None):
    def write(file):
        np.lib.format.write_array(file, array, version)

    return write


@pytest.mark.parametrize(
    "write",
    [
        write_npy(VALUES.astype("<f4")),
        write_npy(VALUES.astype(">f8"), (2, 0)),
        write_npy(np.asfortranarray(VALUES.astype(">i2")), (3, 0)),
        write_npy(VALUES.astype("f2")),
        lambda f: f.write(numpy_helper.from_array(VALUES.astype("f"), "n").SerializeToString()),
    ],
)
def test_given_inputs_arrive_as_they_are(verify, tmp_path, write):
    with open(tmp_path / "a=b", "wb") as file:
        write(file)
    constant = build(unary("N, 3, 4", "y = Identity(k)", "?, 3, 4"), k=VALUES.astype("f"))
    flags = "--input", f"x={tmp_path / 'a=b'}", "--tolerance", "0"
    report = verify(unary("N, 3, 4", "y = Identity(x)"), constant, *flags, expect="same")
    assert report["trials"] == ["1: N=2"]


@pytest.mark.parametrize("write", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("k", [normal(3), normal(40000), np.arange(40000, dtype="f") % 300])
def test_an_archive_feeds_inputs_by_name(verify, tmp_path, write, k):
    write(tmp_path / "in.npz", z=2 * k, x=k)
    text = "g (float[N] x, float[N] z) => (float[?] y) { y = Concat<axis=0>(%s) }"
    flags = "--input", tmp_path / "in.npz", "--tolerance", "0"
    verify(text % "x, z", build(text % "k, l", k=k, l=2 * k), *flags, expect="same")
    write(tmp_path / "in.npz", k)
    verify(
        unary("N", "y = Identity(x)"),
        build(unary("N", "y = Identity(k)", "?"), k=k),
        *flags,
        expect="same",
    )


@pytest.mark.parametrize("write", [np.savez, np.savez_compressed])
def test_a_damaged_archive(save, tmp_path, write):
    path, model = tmp_path / "x.npz", save("a.onnx", layers())
    write(path, x=normal(1, 8))
    data = path.read_bytes()
    for spoilt in (data[:-5], data[:90] + bytes([data[90] ^ 4]) + data[91:]):
        path.write_bytes(spoilt)
        done = command("verify", model, model, "--input", path)
        assert done.returncode == 1 and "damaged .npz" in done.stderr


def test_a_given_batch_is_split_into_samples(verify, tmp_path):
    np.save(tmp_path / "x.npy", normal(5, 8))
    report = verify(layers(), layers(batch="N"), "--input", tmp_path / "x.npy", expect="same")
    assert report["trials"] == ["1: N=5"]
    np.save(tmp_path / "x.npy", normal(1, 8))
    report = verify(layers(), layers(batch="N"), "--input", tmp_path / "x.npy", expect="same")
    assert "hides a mix-up" in report["said"]


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda data: data[:-1], "truncated"),
        (lambda data: data[:30], "truncated"),
        (lambda data: data[:7], "truncated"),
        (lambda data: data + b"x", "more data"),
        (lambda data: data.replace(b"\x01\x00", b"\x09\x00", 1), "version"),
        (lambda data: data.replace(b"'<f4'", b"'|O' "), "no booleans"),
        (lambda data: data.replace(b"(1, 8)", b"(1,-8)"), "malformed"),
        (lambda data: data.replace(b"shape", b"descr"), "header|no booleans"),
        (lambda data: data.replace(b"8), }" + b" " * 18, b"9" * 18 + b",9), }"[:5]), "malformed"),
        (lambda data: data.replace(b"1, 8), }" + b" " * 17, b"9, " + b"9" * 18 + b"), }"), "large"),
        (lambda data: b"PK\3\4" + data, "npz"),
        (lambda data: b"1, 2, 3", "neither"),
        (lambda data: b"", "neither"),
    ],
)
def test_bad_array_files(save, tmp_path, spoil, words):
    path, model = tmp_path / "x.npy", save("a.onnx", layers())
    np.save(path, normal(1, 8))
    path.write_bytes(spoil(path.read_bytes()))
    done = command("verify", model, model, "--input", path)
    assert done.returncode == 1
    assert any(word in done.stderr.split("x.npy")[1] for word in words.split("|")), done.stderr


def test_each_sample_of_a_folder_is_compared(verify, tmp_path):
    folder = tmp_path / "samples"
    folder.mkdir()
    bounds = {"low": np.float32(0), "high": np.float32(100)}
    a, b = unary("N, 2"), build(unary("N, 2", "y = Clip(x, low, high)"), **bounds)
    np.savez(folder / "0.npz", x=normal(3, 2))
    np.savez(folder / "1.npz", x=normal(5, 2))
    report = verify(a, b, "--samples", folder, expect="same")
    assert len(report["trials"]) == 2 and report["outputs"][0]["elements"] == 16
    np.savez(folder / "2.npz", x=np.float32([[1, 500]]))
    assert "2.npz" in verify(a, b, "--samples", folder, expect="different")["said"]
    for wrong in ({"z": normal(1, 2)}, {"x": normal(1, 3)}):
        np.savez(folder / "2.npz", **wrong)
        report = verify(a, b, "--samples", folder)
        assert report["status"] == 2 and "2.npz" in report["said"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--size", "T=3"], "symbolic dims are: N, S"),
        (["--size", "S=3x4"], "--size takes"),
        (["--trials", "0"], "--trials takes"),
        (["--tolerance", "nan"], "--tolerance takes"),
        (["--input", "idz=half.npy"], 'an input of A: "ids"'),
        (["--input", "half.npy"], "holds 0.5, which is no INT64"),
        (["--input", "flat.npy"], "takes 2 axes"),
    ],
)
def test_bad_usage(save, tmp_path, flags, words):
    np.save(tmp_path / "half.npy", [[0.5]])
    np.save(tmp_path / "flat.npy", [1])
    model = save("a.onnx", lookup(normal(9)))
    done = command("verify", model, model, *flags, cwd=tmp_path)
    assert done.returncode == 2
    assert words in done.stderr
