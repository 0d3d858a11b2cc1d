"""dynamic-batch on whole models: what it writes, its options, and control flow."""

import numpy as np
import pytest
from batching import calling, edges, model, promote, refusal, size_of
from support import (
    assert_close,
    assert_listing,
    assert_unchanged,
    listing,
    normal,
    ops,
    rewrite,
    run,
)

# What it writes


@pytest.mark.parametrize("b", [1, 2, 4])
def test_heads_that_are_merged_with_the_batch_only_need_new_targets(b):
    source = model(
        f"float[{b},5,8] x",
        f"float[{b},5,8] y",
        """steps = Transpose <perm = [1, 0, 2]> (x)
           heads = Reshape(steps, split)
           weights = Softmax <axis = 0> (heads)
           joined = Reshape(weights, join)
           y = Transpose <perm = [1, 0, 2]> (joined)""",
        split=[-1, 2 * b, 4],
        join=[5, b, -1],
    )
    result = promote(source, batch=b)
    assert edges(result) == [["N", 5, 8]] * 2
    assert_listing(
        result.model,
        """steps = Transpose(x, perm=[1, 0, 2])
           heads = Reshape(steps, [5, -1, 4], allowzero=0)
           weights = Softmax(heads, axis=0)
           joined = Reshape(weights, [5, -1, 8], allowzero=0)
           y = Transpose(joined, perm=[1, 0, 2])""",
    )
    assert result.said("the batch is at least 1")


def test_a_constant_that_another_use_needs_is_copied():
    source = model(
        "float[1,2,3] x, float[6] w",
        "float[1,6] y",
        "a = Reshape(x, target) b = Reshape(w, target) y = Add(a, b)",
        target=[1, 6],
    )
    assert_listing(
        promote(source, "inputs: [x]", shared=["w"]).model,
        """a = Reshape(x, [0, 6], allowzero=0)
           b = Reshape(w, [1, 6])
           y = Add(a, b)""",
    )


@pytest.mark.parametrize("b", [1, 3])
@pytest.mark.parametrize("opset", [7, 13, 21])
def test_a_class_token_is_repeated_for_each_sample(b, opset):
    source = model(
        f"float[{b},3,3] x",
        f"float[{b},4,3] y",
        "y = Concat <axis = 1> (token, x)",
        opset,
        token=normal(1, 1, 3).repeat(b, 0),
    )
    repeat = "Tile" if opset < 8 else "Expand"
    assert ops(promote(source, batch=b).model) == ["Shape", "Concat", "Gather", repeat, "Concat"]


def test_all_computed_dims_share_one_shape():
    source = model(
        "float[1,1,2,2] x",
        "float[1,1,5,5] y",
        'a = Resize(x, "", "", small) y = Resize(a, "", "", large)',
        small=[1, 1, 3, 3],
        large=[1, 1, 5, 5],
    )
    assert ops(promote(source).model).count("Shape") == 1


@pytest.mark.parametrize("b", [1, 2])
def test_other_symbolic_dims_stay_and_shapes_read_as_they_did(b):
    source = model(
        f"float[{b},S,4] x",
        f"float[{b},S,4] y",
        """shape = Shape(x)
           length = Gather(shape, second)
           target = Concat <axis = 0> (batch, length, heads)
           split = Reshape(x, target)
           turned = Transpose <perm = [0, 2, 1, 3]> (split)
           merged = Concat <axis = 0> (both, length, two)
           stacked = Reshape(turned, merged)
           weights = Softmax <axis = 1> (stacked)
           back = Reshape(weights, shape)
           zeros = ConstantOfShape(shape)
           count = Size(x)
           scale = Cast <to = 1> (count)
           scaled = Mul(back, scale)
           y = Add(scaled, zeros)""",
        second=[1],
        batch=[b],
        both=[2 * b],
        two=[2],
        heads=[2, 2],
    )
    for length in 1, 4:
        assert edges(promote(source, batch=b, S=length)) == [["N", "S", 4]] * 2


def test_a_shape_that_serves_as_indices_reads_as_it_did():
    source = model(
        "float[1,S] x",
        "float[1,S] y",
        """shape = Shape(x)
           picked = Gather(table, shape)
           first = ReduceSum(picked)
           scale = Cast <to = 1> (first)
           y = Mul(x, scale)""",
        table=[5, 6, 7, 8, 9, 10],
    )
    promote(source)


@pytest.mark.parametrize("b", [1, 2, "N"])
@pytest.mark.parametrize("cut", ["Split", "Slice"])
def test_a_siamese_network_stacks_its_inputs_and_parts_them(b, cut):
    parts = {
        "Split": "left, right = Split(features)",
        "Slice": "left = Slice(features, zero, n) right = Slice(features, n, end)",
    }
    source = model(
        f"float[{b},2,3] a, float[{b},2,3] b",
        f"float[{b},2,3] y",
        f"""n = Shape <end = 1> (a)
            both = Concat <axis = 0> (a, b)
            features = Conv(both, w)
            {parts[cut]}
            y = Sub(left, right)""",
        w=normal(2, 2, 1),
        zero=[0],
        end=[2**62],
    )
    result = promote(source, batch=size_of(b))
    assert b != "N" or result.model == source


@pytest.mark.parametrize("b", [1, 4, "N"])
@pytest.mark.parametrize(
    "lookup",
    [
        """flat = Flatten <axis = 2> (x)
           offsets = Mul(samples, length)
           rows = Add(best, offsets)
           y = Gather(flat, rows)""",
        """first = Unsqueeze(samples, last)
           second = Unsqueeze(best, last)
           pairs = Concat <axis = -1> (first, second)
           y = GatherND(x, pairs)""",
    ],
    ids=["flattened", "coordinates"],
)
def test_indices_that_count_through_the_batch_pick_within_each_sample(b, lookup):
    source = model(
        f"float[{b},4,3] x, float[{b},4] scores",
        f"float[{b},3] y",
        f"""shape = Shape(x)
            n = Gather(shape, zero)
            samples = Range(zero, n, one)
            best = ArgMax <axis = 1, keepdims = 0> (scores)
            {lookup}""",
        zero=0,
        one=1,
        length=4,
        last=[-1],
    )
    result = promote(source, batch=size_of(b))
    assert b != "N" or result.model == source


def lookup(indices):
    return model(
        "float[2,3] x",
        "float[2,2] y",
        "flat = Reshape(x, all) y = Gather(flat, indices)",
        all=[-1],
        indices=indices,
    )


def test_folded_indices_must_pick_the_same_within_each_sample():
    promote(lookup([[2, 0], [5, 3]]), batch=2)
    assert "mixes samples" in refusal(lookup([[2, 0], [5, 4]]))
    assert "mixes samples" in refusal(lookup([[5, 3], [2, 0]]))


@pytest.mark.parametrize("b", [1, 2])
@pytest.mark.parametrize("sized", [False, True])
def test_max_unpool_takes_the_indices_of_max_pool(b, sized):
    window = "<kernel_shape = [2, 2], strides = [2, 2]>"
    source = model(
        f"float[{b},2,4,4] x",
        f"float[{b},2,4,4] y",
        f"""pooled, where = MaxPool {window} (x)
            negated = Neg(pooled)
            y = MaxUnpool {window} (negated, where{", size" * sized})""",
        size=[b, 2, 4, 4],
    )
    promote(source, batch=b)


def test_max_pool_indices_may_be_made_relative_to_their_plane():
    source = model(
        "float[1,2,4] x",
        "int64[1,2,2] y",
        """pooled, where = MaxPool <kernel_shape = [2], strides = [2]> (x)
           same, all = MaxPool <kernel_shape = [1]> (x)
           first = Slice(all, zero, one, two)
           y = Sub(where, first)""",
        zero=[0],
        one=[1],
        two=[2],
    )
    promote(source)


def test_a_constant_target_may_need_several_computed_entries():
    source = model(
        "float[1,S,2] x",
        "float[1,?] y",
        """both = Concat <axis = 0> (x, x)
           split = Reshape(both, target)
           weights = Softmax <axis = 1> (split)
           y = Reshape(weights, row)""",
        target=[2, 0, 1, 2],
        row=[1, -1],
    )
    promote(source)


def test_a_squeezed_attention_gains_no_transpose():
    source = model(
        "float[1,5,12] x",
        "float[1,2,5,5] y",
        """parts = Reshape(x, split)
           heads = Transpose <perm = [1, 2, 0, 3]> (parts)
           q, k = Split(heads)
           turned = Transpose <perm = [0, 1, 3, 2]> (k)
           y = MatMul(q, turned)""",
        split=[5, 2, 2, 3],
    )
    assert ops(promote(source).model).count("Transpose") == 2


def test_what_nothing_reads_may_mix_samples():
    body = "mixed = Softmax <axis = 0> (x) unread = Neg(mixed) y = Abs(x)"
    assert ops(promote(model("float[2,3] x", "float[2,3] y", body), batch=2).model) == ["Abs"]


def test_each_sample_gets_noise_of_its_own():
    source = model(
        "float[1,8] x", "float[1,8] y", "noise = RandomNormal <shape = [1, 8]> () y = Add(x, noise)"
    )
    promoted = rewrite(source, "dynamic-batch").model
    (y,) = run(promoted, {"x": np.zeros((3, 8), np.float32)})
    assert len(np.unique(y)) == 24
    assert_unchanged(promoted, "dynamic-batch")


def test_an_nms_plugin_keeps_its_batch():
    source = model(
        "float[1,9,4] boxes, float[1,9,2] scores",
        "int32[1,1] n, float[1,5,4] b, float[1,5] s, int32[1,5] c",
        "n, b, s, c = trt.EfficientNMS_TRT <max_output_boxes = 5> (boxes, scores, anchors)",
        domains=["trt"],
        anchors=normal(1, 9, 4),
    )
    result = rewrite(source, "dynamic-batch")
    assert listing(result.model) == listing(source)
    assert [shape[0] for shape in edges(result)] == ["N"] * 6


# Options

LINEAR = model("float[2,3] x", "float[2,1,3] y", "y = Reshape(x, target)", target=[2, 1, 3])


def test_name():
    assert edges(promote(LINEAR, "name: batch", batch=2)) == [["batch", 3], ["batch", 1, 3]]


@pytest.mark.parametrize("size", [1, 2, 8])
def test_size(size):
    result = rewrite(LINEAR, f"dynamic-batch: {{size: {size}}}")
    assert edges(result) == [[size, 3], [size, 1, 3]]
    x = normal(size, 3)
    assert_close(run(result.model, {"x": x}), [x[:, None]])
    assert_unchanged(result.model, f"dynamic-batch: {{size: {size}}}")


def test_inputs_that_are_not_named_are_shared_even_if_they_look_batched():
    source = model(
        "float[2,2] x, float[2,2] w, float s", "float[2,2] y", "a = MatMul(x, w) y = Mul(a, s)"
    )
    result = promote(source, "inputs: [x]", batch=2, shared=["w"])
    assert edges(result) == [["N", 2], [2, 2], [], ["N", 2]]
    assert result.said('all samples share the input \\"w\\"')


@pytest.mark.parametrize("b", [1, 3])
def test_axes(b):
    source = model(
        f"float[3,{b},2] x, float[{b},2] h",
        f"float[3,{b},2] y, float[{b},2] z",
        "y = Add(x, h) z = ReduceMax <axes = [0], keepdims = 0> (y)",
    )
    result = promote(source, "axes: {x: 1, y: -2}", batch=b, axes={"x": 1, "y": 1})
    assert edges(result) == [[3, "N", 2], ["N", 2]] * 2


def test_axes_stacks_an_output_that_has_no_batch_axis():
    source = model("float[1,3] x", "float[3] y", "y = Squeeze(x)")
    assert 'axes: {"y": 0}' in refusal(source)
    result = rewrite(source, "dynamic-batch: {axes: {y: 0}}")
    assert_close(run(result.model, {"x": normal(4, 3)}), [normal(4, 3).ravel()])


def test_an_output_that_reads_no_sample_is_reported():
    source = model("float[1,3] x", "float[1,3] y, float[2] z", "y = Neg(x) z = Neg(w)", w=normal(2))
    result = rewrite(source, "dynamic-batch")
    assert edges(result)[1:] == [["N", 3], [2]]
    assert result.said("all samples share the output")


@pytest.mark.parametrize(
    "inputs, options, words",
    [
        ("float[1,3] x", "inputs: [z]", 'no input "z"'),
        ("float[1,3] x", "axes: {xx: 1}", 'Did you mean "x"'),
        ("float[1,3] x", "axes: {x: 2}", "has no such axis"),
        ("float[1,3] x", "size: 0", "at least 1"),
        ("float[1,3] x", "exported: -1", "must not be negative"),
        ("float[1,3] x", "exported: 2", "have a batch of 1"),
        ("float[1,3] x", "shared: [yy]", 'Did you mean "y"'),
        ("float[1,3] x", "shared: [y]", "cannot be `shared`"),
        ("float[1,3] x", "name: '?'", "an unknown dim"),
        ("float[1,N] x", "", "is called N already"),
        ("float[1,3] x, float[2,3] other", "", "does not fit a batch of 1"),
        ("float x", "", "no input that could hold a batch"),
    ],
)
def test_bad_options(inputs, options, words):
    assert words in refusal(model(inputs, "float[] y", "y = Neg(x)"), options)


# Control flow


@pytest.mark.parametrize("b", [1, 2])
@pytest.mark.parametrize("flag", [True, False])
def test_if_with_a_branch_that_reads_no_sample(b, flag):
    source = model(
        f"float[{b},2,2] x, bool flag",
        f"float[{b},4] y",
        f"""y = If(flag) <
              then_branch = t () => (float[{b},4] a) {{ a = Reshape(x, target) }},
              else_branch = e () => (float[{b},4] c) {{ c = Neg(fixed) }}>""",
        target=[b, -1],
        fixed=normal(1, 4).repeat(b, 0),
    )
    promote(source, batch=b, given={"flag": np.array(flag)})


@pytest.mark.parametrize("b", [1, 2])
def test_loop_with_a_shared_start_a_counter_and_stacked_results(b):
    source = model(
        f"float[{b},3,2] x",
        f"float[{b},2] last, float[{b},3,2] y",
        f"""last, count, all = Loop(three, "", start, one) <body = b
              (int64 i, bool go, float[{b},2] h, float k)
              => (bool on, float[{b},2] next, float more, float[{b},2] item) {{
                on = Identity(go)
                step = Gather <axis = 1> (x, i)
                mixed = MatMul(h, w)
                sum = Add(mixed, step)
                next = Reshape(sum, target)
                more = Add(k, k)
                item = Mul(next, more)
              }}>
            y = Transpose <perm = [1, 0, 2]> (all)""",
        three=3,
        one=np.float32(1),
        start=normal(1, 2).repeat(b, 0),
        w=normal(2, 2),
        target=[b, -1],
    )
    promote(source, batch=b)


def test_loop_that_carries_a_scalar_and_a_growing_tensor():
    source = model(
        "float[1,2] x",
        "float[1,?] y",
        """total, grown = Loop(three, "", zero, x) <body = b
             (int64 i, bool go, float sum, float[1,?] so_far)
             => (bool on, float more, float[1,?] longer) {
               on = Identity(go)
               part = ReduceSum <keepdims = 0> (so_far)
               more = Add(sum, part)
               scaled = Mul(x, more)
               longer = Concat <axis = 1> (so_far, scaled)
             }>
           y = Add(grown, total)""",
        three=3,
        zero=np.float32(0),
    )
    promote(source)


def scan(b, axis):
    return model(
        f"float[{b},2,2] x",
        f"float[{b},2,2] y",
        f"""last, y = Scan(start, x) <num_scan_inputs = 1, scan_input_axes = [{axis}],
              scan_output_axes = [{axis}], body = b (float[] h, float[] item)
              => (float[] next, float[] out) {{
                next = Add(h, item)
                out = Tanh(next)
              }}>""",
        start=np.ones(np.delete([b, 2, 2], axis), np.float32),
    )


@pytest.mark.parametrize("b, axis", [(1, 0), (1, 1), (1, -1), (2, 1), (2, -1)])
def test_scan(b, axis):
    promote(scan(b, axis), batch=b)


def test_scan_along_a_larger_batch_is_refused():
    assert "scans along the batch" in refusal(scan(2, 0))


@pytest.mark.parametrize("b", [1, 2, "N"])
def test_functions_are_inlined(b):
    body = f"""t = Constant <value = int64[3] {{{size_of(b)}, -1, 2}}> ()
               r = Reshape(p, t)
               q = Softmax <axis = 1> (r)"""
    assert not promote(
        calling(b, body), f"exported: {size_of(b)}", batch=size_of(b)
    ).model.functions
