"""infer-shapes and fold-constants on the operator cases that are installed with onnx.

No result may be wrong, and only the cases listed here may be left undone.
"""

from fnmatch import fnmatch
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support import assert_close, dims, rewrite

FOLDERS = sorted((Path(onnx.__file__).parent / "backend/test/data/node").iterdir())
RANDOM = ("*bernoulli*", "*random*", "*training_dropout*")
NOT_INFERRED = (
    # The data decides the dims.
    "image_decoder_*",
    "nonmaxsuppression_*",
    "nonzero_*",
    "string_split_*",
    "strnormalizer_*",
    "unique_*",
)
NOT_FOLDED = (
    # These have no kernel.
    "adagrad*",
    "adam*",
    "ai_onnx_ml_*",
    "image_decoder_*",
    "*momentum*",
    "regex_full_match_*",
    # ONNX Runtime gives another answer than the published one.
    "attention_4d_diff_heads_mask4d_padded_kv",
    "maxunpool_export_with_output_shape",
    "qlinearmatmul_?D_int8_*",
    "resize_downsample_scales_*_align_corners",
)


def matches(name, patterns):
    return any(fnmatch(name, f"test_{pattern}") for pattern in patterns)


def tensors(folder, kind, values):
    data = folder / "test_data_set_0"
    return [onnx.load_tensor(data / f"{kind}_{i}.pb") for i in range(len(values))]


def prepared(folder, is_constant):
    """The model with some inputs made constant, and its outputs; None unless all are tensors."""
    model = onnx.load(folder / "model.onnx")
    graph = model.graph
    if not all(value.type.HasField("tensor_type") for value in [*graph.input, *graph.output]):
        return None
    for value, tensor in list(zip(graph.input, tensors(folder, "input", graph.input), strict=True)):
        if is_constant(tensor):
            tensor.name = value.name
            graph.initializer.append(tensor)
            graph.input.remove(value)
    model.ir_version = max(model.ir_version, 4)
    return model, [numpy_helper.to_array(t) for t in tensors(folder, "output", graph.output)]


def infers(model, expected):
    del model.graph.value_info[:]
    for value in model.graph.output:
        value.type.tensor_type.ClearField("shape")
    complete = True
    for value, want in zip(
        rewrite(model, "infer-shapes").model.graph.output, expected, strict=True
    ):
        if not value.type.tensor_type.HasField("shape"):
            complete = False
            continue
        pairs = zip(dims(value), want.shape, strict=True)
        assert all(got == length for got, length in pairs if isinstance(got, int))
        complete &= tuple(dims(value)) == want.shape
    return complete


def folds(model, expected):
    graph = rewrite(model, "fold-constants: {quantized: true}").model.graph
    values = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "Identity" and node.input[0] in values:
            values[node.output[0]] = values[node.input[0]]
    for value, want in zip(graph.output, expected, strict=True):
        if value.name not in values:
            return False
        got = numpy_helper.to_array(values[value.name])
        assert got.dtype == want.dtype
        if "float" in want.dtype.name and want.dtype.kind != "f":
            got, want = got.astype(np.float32), want.astype(np.float32)
        assert_close(got, want, 1e-3)
    return True


def is_small(tensor):
    """Such as a list of axes: the shapes must not need the bulk of the data."""
    return len(tensor.dims) <= 1 and tensor.ByteSize() < 200


PARTS = 16


@pytest.mark.parametrize("part", range(PARTS))
@pytest.mark.parametrize(
    "succeeds, is_constant, excused",
    [(infers, is_small, NOT_INFERRED), (folds, lambda tensor: True, NOT_FOLDED)],
    ids=["infer-shapes", "fold-constants"],
)
def test_published_cases(succeeds, is_constant, excused, part):
    faults, tried = [], 0
    for folder in FOLDERS[part::PARTS]:
        case = None if matches(folder.name, RANDOM) else prepared(folder, is_constant)
        if case is None:
            continue
        tried += 1
        try:
            if not succeeds(*case) and not matches(folder.name, excused):
                faults.append(f"{folder.name} is left undone")
        except Exception as error:
            faults.append(f"{folder.name} is wrong: {' '.join(str(error).split())[:200]}")
    assert tried
    if faults:
        pytest.fail("\n".join(faults), pytrace=False)
