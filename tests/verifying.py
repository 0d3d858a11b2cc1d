"""What the tests of `verify` share."""

import json

import numpy as np
from support import build, normal


class Report(dict):
    def __init__(self, done):
        whole = json.loads(done.stdout)
        super().__init__(whole.get("verify", {}), status=done.returncode, said=done.stderr)


def unary(shape, body="y = Relu(x)", out=None):
    return f"g (float[{shape}] x) => (float[{out or shape}] y) {{ {body} }}"


def layers(scale=1.0, batch="1"):
    text = unary(f"{batch}, 8", "h = MatMul(x, u) r = Tanh(h) s = MatMul(r, v) y = Tanh(s)")
    return build(text, u=normal(8, 8) / 3, v=normal(8, 8, seed=1) * np.float32(scale / 3))


def lookup(table):
    text = """g (int64[N, S] ids) => (float[N, S] y) {
        shifted = Add(ids, two) narrow = Cast<to=6>(shifted) y = Gather(table, narrow) }"""
    return build(text, table=table, two=np.int64(2))
