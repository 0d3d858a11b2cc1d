"""Folders of samples, as a pass that measures reads them."""

import numpy as np
import onnx
import pytest
from support import build, command, normal

GOOD = normal(3, 4)


@pytest.fixture
def folder(tmp_path):
    """The samples of tmp_path/recipes/r.yaml, which is run from tmp_path."""
    model = build("g (float[N, 4] x) => (float[N, 4] y) { y = MatMul(x, w) }", w=normal(4, 4))
    onnx.save(model, tmp_path / "in.onnx")
    samples = tmp_path / "recipes" / "data"
    samples.mkdir(parents=True)
    recipe = "version: 1\nvars: {folder: data}\npasses:\n- quantize-int8: {samples: '${folder}'}\n"
    samples.with_name("r.yaml").write_text(recipe)
    return samples


def quantize(folder, *flags, output="out.onnx"):
    arguments = ["in.onnx", "-o", output, "--recipe", "recipes/r.yaml", *flags]
    return command("run", *arguments, cwd=folder.parents[1])


def test_samples_lie_beside_the_recipe_among_other_files(folder):
    np.savez_compressed(folder / "a.npz", x=GOOD)
    np.save(folder / "b.npy", normal(5, 4))
    for stray in (".DS_Store", "._a.npz", "README.txt"):
        (folder / stray).write_text("no array")
    done = quantize(folder)
    assert done.returncode == 0, done.stderr
    assert "on 2 samples" in done.stdout + done.stderr


def test_a_path_from_the_command_line_starts_in_the_current_folder(folder):
    np.save(folder / "a.npy", GOOD)
    assert quantize(folder, "--set", "folder=recipes/data").returncode == 0


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"input": GOOD}, 'has the key "input", but the model takes "x"'),
        ({"x": GOOD, "label": GOOD}, 'has the key "label"'),
        ({"x": GOOD[0]}, 'has the shape [4] for "x", but the model takes [N, 4]'),
        ({"x": GOOD.T}, "has the shape [4, 3]"),
        ({"x": GOOD.astype(np.float64)}, "has the type DOUBLE"),
        ({"x": GOOD * np.float32("nan")}, "has NaN"),
        ({}, ""),
    ],
)
def test_a_wrong_sample_is_refused_by_name(folder, arrays, words):
    np.savez(folder / "a.npz", x=GOOD)
    np.savez(folder / "b.npz", **arrays)
    done = quantize(folder)
    assert done.returncode == 1
    assert f"recipes/data/b.npz {words}" in done.stderr
    assert not (folder.parents[1] / "out.onnx").exists()


def test_an_empty_or_missing_folder_is_refused(folder):
    assert "recipes/data has no samples" in quantize(folder).stderr
    folder.rmdir()
    assert "cannot read the folder of samples recipes/data" in quantize(folder).stderr


def test_no_sample_is_written_over(folder):
    np.save(folder / "a.npy", GOOD)
    assert quantize(folder, output="recipes/data/a.npy").returncode != 0
    assert (np.load(folder / "a.npy") == GOOD).all()
