"""Writes the seeds of each target under FOLDER, from the cases that tests/collect.py kept there."""

import itertools
import re
import shutil
import sys
from pathlib import Path

import numpy as np
from test_published_cases import FOLDERS, prepared

ROOT = Path(__file__).parents[2]


def write_operators(folder, recipes):
    """onnx's cases reach every rule, and with constant operands every kernel."""
    constants = [lambda tensor: True, lambda tensor: tensor.data_type == tensor.INT64]
    for number, (case, is_constant) in enumerate(itertools.product(FOLDERS, constants)):
        found = prepared(case, is_constant)
        if found and found[0].ByteSize() < 4096:
            choice = number // 2 % (7 * recipes) if number % 2 else 0
            (folder / f"operator-{number}").write_bytes(
                bytes([choice]) + found[0].SerializeToString()
            )


def main(folder):
    for target in ("model", "recipe", "log", "npy"):
        (folder / target).mkdir(exist_ok=True)
    names = re.findall(r'^    "([a-z0-9-]+)', (ROOT / "tests/fuzz/model.c").read_text(), re.M)
    for number, case in enumerate(sorted(folder.glob("cases/*.yaml"))):
        recipe = case.read_text()
        suited = [i for i, name in enumerate(names) if name in recipe] or [0]
        choice = suited[number % len(suited)] + len(names) * (number % 7)
        model = case.with_suffix(".onnx").read_bytes()
        (folder / "model" / case.stem).write_bytes(bytes([choice]) + model)
        shutil.copy(case, folder / "recipe")
    write_operators(folder / "model", len(names))
    for recipe in ROOT.glob("passes/recipes/*.yaml"):
        shutil.copy(recipe, folder / "recipe")
    for log in ROOT.glob("testdata/logs/*"):
        shutil.copy(log, folder / "log")
    kinds = ["?", "i1", "<u2", ">i4", "<i8", "<f2", "<f4", ">f8", "<U2", "S2"]
    arrays = itertools.product(kinds, [(), (0,), (2, 3)], "CF", [1, 2, 3])
    for number, (kind, shape, order, version) in enumerate(arrays):
        with open(folder / "npy" / str(number), "wb") as file:
            np.lib.format.write_array(file, np.ones(shape, kind, order), (version, 0))
    for write in (np.savez, np.savez_compressed):
        write(folder / "npy" / write.__name__, x=np.ones(3), ids=np.arange(300) % 17)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
