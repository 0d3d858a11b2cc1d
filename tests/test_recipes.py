"""The recipe format: what it means, and what is said about a wrong one."""

import json
import re

import onnx
import pytest
from support import ROOT, assert_close, build, command, dims, ops, run, sample

HEAD = "version: 1\npasses:\n"


def two_flattens():
    model = build("""g (float[2,3,4] x) => (float[2,12] a, float[2,12] b) {
        a = Flatten(x)
        positive = Relu(x)
        b = Flatten(positive)
    }""")
    for node, name in zip(model.graph.node, ["/head/a[0]", "/body/relu", "/body/b"], strict=True):
        node.name = name
    return model


class Bench:
    """A folder with a model, in which recipes are written and run."""

    def __init__(self, folder):
        self.folder = folder
        self.use(two_flattens())

    def use(self, model):
        onnx.save(model, self.folder / "in.onnx")

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())

    def attempt(self, text, *flags, source="in.onnx"):
        self.write("r.yaml", text)
        flags = ("--recipe", "r.yaml", "--json", *flags)
        return command("run", source, "-o", "out.onnx", *flags, cwd=self.folder)

    def steps(self, text, *flags):
        done = self.attempt(text, *flags)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)["steps"]

    def passes(self, text, *flags):
        return [step["pass"] for step in self.steps(text, *flags)]

    def model(self, text, *flags):
        self.steps(text, *flags)
        return onnx.load(self.folder / "out.onnx")

    def flattens(self, text, *flags):
        """The names of the Flatten nodes that are left."""
        return [n.name for n in self.model(text, *flags).graph.node if n.op_type == "Flatten"]

    def failure(self, status, text, *flags, source="in.onnx"):
        done = self.attempt(text, *flags, source=source)
        assert done.returncode == status, done.stderr
        assert not (self.folder / "out.onnx").exists()
        return json.loads(done.stdout)["error"]["message"]

    def error(self, text, *flags):
        """The model does not exist, so this passes only if the recipe is checked first."""
        return self.failure(2, text, *flags, source="missing.onnx")


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


@pytest.mark.parametrize("passes", ["passes: []", "passes:\n  # - fold-constants"])
def test_an_empty_recipe_returns_the_same_bytes(bench, passes):
    assert bench.steps(f"version: 1\n{passes}\n") == []
    assert (bench.folder / "out.onnx").read_bytes() == (bench.folder / "in.onnx").read_bytes()


CLEAN = HEAD + '  - flatten-to-reshape:\n      except: "/head/*"\n'
SAVED = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "no final newline": CLEAN.rstrip(),
    "document marks": f"---\n{CLEAN}---\n",
    "tab after a colon": CLEAN.replace("except: ", "except:\t"),
    "json": '{"version": 1, "passes": [{"flatten-to-reshape": {"except": ["/head/*"]}}]}',
    "brackets in a name": CLEAN.replace("*", "a[0]"),
    "prose": "description: It\u2019s for \u201cv2\u201d \u2013 costs ${5}\n" + CLEAN,
    "aliases": "vars: {s: &s [flatten-to-reshape: {except: /h*}]}\n" + HEAD + "  - *s\n  - *s\n",
}


@pytest.mark.parametrize("form", SAVED)
def test_a_recipe_means_the_same_however_it_is_saved(bench, form):
    assert bench.flattens(SAVED[form]) == ["/head/a[0]"]


def shape(text):
    return HEAD + f"  - set-input-shapes: {{x: {text}}}\n"


WRONG = [
    ("", "1:1", "empty"),
    ("- fold-constants\n", "1:1", '"version: 1" and "passes:"'),
    ("passes: []\n", "1:1", 'lacks the line "version: 1"'),
    ("version: 1\n", "1:1", 'lacks "passes:"'),
    ("version: 2\nstages: []\n", "1:10", "needs a newer onnxsurgeon"),
    ("version: one\npasses: []\n", "1:10", "the number 1"),
    ("version: 1\npases: []\n", "2:1", 'did you mean "passes"?'),
    ("version:1\npasses: []\n", "2:7", "space after it"),
    ("version:\u00a01\npasses: []\n", "2:7", "no-break space"),
    (f"```yaml\n{HEAD}```\n", "1:1", "Markdown"),
    (HEAD + "  -fold-constants\n", "3:3", "a dash and a space"),
    (HEAD + "  -\n", "3:4", "entry is empty"),
    (HEAD + "  - fold_constant\n", "3:5", 'did you mean "fold-constants"?'),
    (HEAD + "  - tensorrt\n", "3:5", 'write "recipe: tensorrt"'),
    (HEAD + "  - dynamic-batch: {nmae: N}\n", "3:21", 'did you mean "name"?'),
    (HEAD + "  - dynamic-batch: {name:N}\n", "3:21", "colon needs a space"),
    (HEAD + "  - dynamic-batch:{name: N}\n", "3:5", "colon needs a space"),
    (HEAD + "  - dynamic-batch: N\n", "3:20", "takes options"),
    (HEAD + "  - dynamic-batch: {name: }\n", "3:2[67]", '"name" has no value'),
    (HEAD + "  - dynamic-batch:\n    name: N\n", "4:5", "indent it further"),
    (HEAD + "  - dynamic-batch\n    name: N\n", "4:9", "indentation"),
    (HEAD + "  - static-pads:\n    narrow-int64:\n", "4:5", "needs a dash"),
    (HEAD + "  - dynamic-batch: {name: A, name: B}\n", "3:30", 'duplicate key "name"'),
    (HEAD + "  - dynamic-batch: {name: \u201cN\u201d}\n", "3:27", "typographic quote"),
    (HEAD + "  - dynamic-batch: {name: N\u00a0}\n", "3:27", "no-break space"),
    (HEAD + '  - dynamic-batch: {name: "a\\0"}\n', "3:27", "NUL"),
    (HEAD + "  - dynamic-batch: {name: !env N}\n", "3:27", "unknown tag !env"),
    (HEAD + "  - dynamic-batch: {<<: {name: N}}\n", "3:21", "merge keys"),
    (HEAD + "  - static-pads: {require: maybe}\n", "3:28", "true or false"),
    (HEAD + "  - static-pads: {only: *Pad*}\n", "3:29", "in quotes"),
    (HEAD + "  - static-pads: {only: *Pad}\n", "3:25", "in quotes"),
    (HEAD + "  - static-pads:\n      only: a, b\n", "4:13", "in brackets"),
    (HEAD + "  - fold-constants: {max-growth: lots}\n", "3:34", "512 KiB"),
    (HEAD + "  - fold-constants: {max-growth: 99999999999 GiB}\n", "3:34", "512 KiB"),
    (HEAD + "\t- fold-constants\n", "3:1", "not tabs"),
    (HEAD + "  - fold-constants\n---\n" + HEAD, "4:1", "second YAML document"),
    (HEAD + "  - &a [*a]\n", "3:9", "cycle"),
    ((HEAD + "  # caf\xe9 au lait\n").encode("latin-1"), "3:[89]", "UTF-8"),
    (HEAD.encode("utf-16-le"), "1:2", "UTF-8"),
    (shape("1x3x4"), "3:27", "a shape, such as"),
    (shape("[2, 3.0, 4]"), "3:31", "whole sizes"),
    (shape("[2 3 4]"), "3:28", "commas"),
    (shape("[2, -3]"), "3:31", "whole sizes"),
    (shape("[?, 3]"), r"3:\d+", "in quotes"),
    (shape("[2, ${h}]"), "3:32", "in quotes"),
    (shape([1] * 65), "3:27", "limit of 64"),
    (shape('["${h"]'), "3:28", "not closed"),
    (shape('["${h}"]'), "3:28", 'unknown variable "h"'),
    (shape('["${hieght}"]') + "vars: {height: 1, width: 2}", "3:28", 'did you mean "height"?'),
    (shape('["${h}"]') + "vars: {h: }", "3:28", "--set h=VALUE"),
    (shape('["a${h}"]') + "vars: {h: [1]}", "3:28", "cannot be part of a text"),
    (HEAD + 'vars: {a: "${a}"}', "3:11", "used before"),
    (HEAD + "  - recipe: tensorr\n", "3:13", 'did you mean "tensorrt"?'),
    (HEAD + "  - recipe: gone.yaml\n", "3:13", "gone.yaml: No such file"),
    (HEAD + "  - recipe: .\n", "3:13", "Is a directory"),
    (HEAD + "  - recipe: ./r.yaml\n", "3:13", "includes itself"),
    (HEAD + "  - {recipe: tensorrt, exakt: true}\n", "3:24", 'did you mean "exact"?'),
    (HEAD + "  - {recipe: deepstream, vars: {bach: B}}\n", "3:33", 'did you mean "batch"?'),
    (HEAD + "  - repeat: fold-constants\n", "3:13", "a list of entries"),
    (HEAD + "  - {repeat: [], rounds: 0}\n", "3:26", "from 1 to 1000"),
    (HEAD + "  - expect: {absnet: [Pad]}\n", "3:14", 'did you mean "absent"?'),
    (HEAD + "  - expect: {absent: Pad Flatten}\n", "3:22", "[Pad, Flatten]"),
    (HEAD + "  - expect: {absent: [Flaten]}\n", "3:23", 'did you mean "Flatten"?'),
    (HEAD + "  - expect: {count: {Pad: few}}\n", "3:27", "a count"),
    (HEAD + "  - expect: {types: {x: float32}}\n", "3:25", 'did you mean "FLOAT"?'),
]


@pytest.mark.parametrize(("text", "place", "words"), WRONG, ids=range(len(WRONG)))
def test_a_wrong_recipe_names_the_place_and_the_cause(bench, text, place, words):
    message = bench.error(text)
    assert re.match(rf"r\.yaml:{place}: ", message), message
    assert words in message


def doubling(first, step):
    lines = [f"  v0: {first}", *(f"  v{i + 1}: " + step(i) for i in range(28))]
    return "version: 1\npasses: ['${v28}']\nvars:\n" + "\n".join(lines)


PAST_A_LIMIT = {
    "size": (HEAD + "#" * 2**20, "1 MiB"),
    "depth": (HEAD + "  - " + "[" * 40_000, "32 levels"),
    "depth by aliases": (
        HEAD + "  - &a0 []\n" + "".join(f"  - &a{i + 1} [*a{i}]\n" for i in range(40)),
        "32 levels",
    ),
    "entries": (HEAD + f"  - &a {[[]] * 400}\n" + "  - *a\n" * 250, "100,000 entries"),
    "aliases": (doubling("&a0 []", lambda i: f"&a{i + 1} [*a{i}, *a{i}]"), "16 MiB"),
    "text": (doubling("ha", lambda i: f"'${{v{i}}}${{v{i}}}'"), "16 MiB"),
    "tags": ("".join(f"%TAG !t{i}! x\n" for i in range(50_000)) + "---\n" + HEAD, "%TAG"),
}


@pytest.mark.parametrize("limit", PAST_A_LIMIT)
def test_a_recipe_past_a_limit_is_refused(bench, limit):
    text, words = PAST_A_LIMIT[limit]
    assert words in bench.error(text)


def test_includes_are_limited_in_depth_and_number(bench):
    for i in range(40):
        bench.write(f"{i}.yaml", HEAD + f"  - recipe: {i + 1}.yaml\n" * 2)
    assert "32 levels" in bench.error(HEAD + "  - recipe: 0.yaml\n")
    bench.write("40.yaml", HEAD + "#" * 100_000)
    assert "16 MiB" in bench.error(HEAD + "  - recipe: 20.yaml\n")


OPEN = "g (float[a,b,c] x) => (float[a,b,c] y) { y = Relu(x) }"
SIZED = """version: 1
vars: {input: x, n: 5, tag: "n${n}", shape: ["${n}", "${tag}", "$${n}"]}
passes:
  - set-input-shapes: {"${input}": "${shape}"}
"""


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ([], [5, "n5", "${n}"]),
        (["--set", "n=7"], [7, "n7", "${n}"]),
        (["--set", "n=7", "--set", "n=8"], [8, "n8", "${n}"]),
        (["--set", "shape=[1, 2, W]"], [1, 2, "W"]),
    ],
)
def test_variables(bench, flags, expected):
    bench.use(build(OPEN))
    assert dims(bench.model(SIZED, *flags).graph.input[0]) == expected


def test_a_wrong_override_is_blamed(bench):
    assert 'did you mean "shape"?' in bench.error(SIZED, "--set", "shap=[1]")
    assert bench.error(SIZED, "--set", "n=7.5").startswith("'n=7.5':1:1: ")


def test_an_include_is_relative_to_its_file_and_takes_variables(bench):
    bench.use(build(OPEN))
    bench.write("family/sized.yaml", SIZED)
    bench.write("family/plain.yaml", HEAD + "  - recipe: sized.yaml\n")
    bench.write("family/nine.yaml", HEAD + "  - {recipe: sized.yaml, vars: {n: 9}}\n")
    plain, nine = (HEAD + f"  - recipe: family/{name}.yaml\n" for name in ("plain", "nine"))
    assert dims(bench.model(nine).graph.input[0])[0] == 9
    assert dims(bench.model(plain, "--set", "n=6").graph.input[0])[0] == 6


def test_an_error_in_an_included_file_names_that_file(bench):
    bench.write("family/a.yaml", HEAD + "  - recipe: ../r.yaml\n")
    message = bench.error(HEAD + "  - recipe: family/a.yaml\n")
    assert message == "family/a.yaml:3:13: r.yaml includes itself: a cycle"


@pytest.mark.parametrize(
    ("outer", "inner", "left"),
    [
        ("", "only: /body/*", ["/head/a[0]"]),
        ("", "only: ['/bo?y/b', /head/*]", []),
        ("", "only: '*', except: '*/b'", ["/body/b"]),
        ("only: /head/*", "", ["/body/b"]),
        ("only: /head/*", "only: '*'", ["/body/b"]),
        ("only: /head/*", "only: /body/*", ["/head/a[0]", "/body/b"]),
        ("except: /head/*", "except: /body/*", ["/head/a[0]", "/body/b"]),
    ],
)
def test_only_and_except(bench, outer, inner, left):
    bench.write("inner.yaml", HEAD + f"  - flatten-to-reshape: {{{inner}}}\n")
    assert bench.flattens(HEAD + f"  - {{recipe: inner.yaml, {outer}}}\n") == left


def test_exact_leaves_out_the_passes_that_round(bench):
    rounding = "fuse-gemm"
    both = HEAD + f"  - repeat: [{rounding}, flatten-to-reshape]\n"
    bench.write("both.yaml", both)
    assert bench.passes(both) == [rounding, "flatten-to-reshape"]
    for text, *flags in ((both, "--exact"), (HEAD + "  - recipe: both.yaml\n    exact: yes\n",)):
        assert bench.passes(text, *flags) == ["exact", "flatten-to-reshape"]
        assert "left out fuse-gemm" in json.dumps(bench.steps(text, *flags)[0])


@pytest.mark.parametrize(
    ("entries", "flags"),
    [
        ("[]", ["--pass", "fuse-gemm"]),
        ("[]", ["--pass", "repeat: [fuse-gemm]"]),
        ("[convert-fp16]", []),
        ("[set-opset: {version: 13}]", []),
    ],
)
def test_exact_refuses_a_demanded_pass_before_the_model_is_opened(bench, entries, flags):
    done = bench.attempt(f"{HEAD}  {entries}", *flags, "--exact", source="absent.onnx")
    assert done.returncode == 2
    assert "may change rounding, which --exact forbids" in done.stderr


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("set-metadata: {labels: cat,dog}", '"dog" has no value'),
        ("set-metadata: {labels: cat, dog, a: b}", '"dog" has no value'),
        ("set-metadata: {count: 1,000}", '"000" has no value'),
        ("set-metadata: {labels=cat}", "write {key: value}"),
        ("set-attributes: {nodes: n, attributes: {alpha: 0,5}}", '"5" has no value'),
        ("set-attributes: {nodes: n, attributes: {id: 007}}", "put 007 in quotes"),
        ("{recipe: deepstream, vars: {batch: N,M}}", '"M" has no value'),
        ("set-metadata:\n      größe: #fff", "ends at the #"),
        ("set-metadata:\n      note: 🐈 see #12", "ends at the #"),
        ("set-attributes:\n      nodes: n\n      attributes:\n        a: b #c", "ends at the #"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_is_never_cut(bench, entry, words, encoding):
    done = bench.attempt(f"{HEAD}  - {entry}\n".encode(encoding))
    assert done.returncode == 2
    assert words in done.stderr


def test_the_output_does_not_land_on_a_recipe(bench):
    bench.write("out.onnx", HEAD + "  - fold-constants\n")
    assert bench.attempt(HEAD + "  - recipe: ./out.onnx\n").returncode
    assert (bench.folder / "out.onnx").read_text().startswith(HEAD)


def test_text_stays_as_written(bench):
    bench.steps(f"""{HEAD}
  - set-metadata: {{a: 1.10, b: 007, c: "x,y", d: a#b, e: http://x:1, f: no, gone: x, too: x}}
  - set-metadata: {{gone: null}} #why
  - set-metadata:
      too: ~ #why
      g: cat,dog  # why
""")
    found = {p.key: p.value for p in onnx.load(bench.folder / "out.onnx").metadata_props}
    texts = ["1.10", "007", "x,y", "a#b", "http://x:1", "no", "cat,dog"]
    assert found == dict(zip("abcdefg", texts, strict=True))


def test_repeat_runs_until_nothing_changes(bench):
    first_round_only = "expect: {present: Flatten}"
    message = bench.failure(1, HEAD + f"  - repeat: [{first_round_only}, flatten-to-reshape]\n")
    assert "at least one Flatten" in message
    steps = bench.steps(HEAD + "  - repeat: [flatten-to-reshape]\n")
    assert [(step["pass"], step["changes"]) for step in steps] == [("flatten-to-reshape", 2)]


def test_repeat_says_when_it_runs_out_of_rounds(bench):
    bench.use(build("g (float[a] x) => (float[a] y) { y = Relu(x) }"))
    seesaw = "{repeat: [set-input-shapes: {x: [A]}, set-input-shapes: {x: [B]}], rounds: 3}"
    steps = bench.steps(HEAD + f"  - repeat: [repeat: [{seesaw}]]\n")
    (note,) = next(step for step in steps if step["pass"] == "repeat")["notes"]
    assert (note["kind"], note["count"]) == ("declined", 1)
    assert "r.yaml:3: stopped after 3 rounds" in note["text"]


def branching():
    return build(
        """g (float[N,4] x, bool c) => (float[N,4] y, float[N,4] z) {
            y = If(c) <then_branch = t () => (float[N,4] a) { a = Relu(x) },
                       else_branch = e () => (float[N,4] b) { b = Neg(x) }>
            z = acme.Relu(x)
        }""",
        domains=["acme"],
    )


def test_expectations_that_hold(bench):
    bench.use(branching())
    text = """  - expect:
      absent: [Flatten, "Reduce*", acme.Neg, "*.MyPlugin"]
      present: Neg
      allowed: [If, Neg, Relu]
      count: {Relu: 2, "*.Relu": 2, ai.onnx.Relu: 1, "acme.*": {min: 1, max: 1}}
      nodes: 4
      opset: {max: 17}
      inputs: {x: [N, 4], c: []}
      outputs: {y: [-1, "*"], z: [N, 4]}
      types: {c: bool, y: FLOAT}
"""
    assert bench.model(HEAD + text) == branching()


@pytest.mark.parametrize(
    ("assertion", "pattern"),
    [
        ("absent: [Pad, Neg]", 'no Neg, but the model has 1: Neg .*"b"'),
        ("present: [Pad]", "at least one Pad"),
        ("allowed: [If, Relu]", "outside this list.*1: Neg"),
        ("count: {Relu: {max: 1}}", "at most 1 Relu, but the model has 2: "),
        ("nodes: {min: 5}", "at least 5 nodes, but the model has 4"),
        ("opset: 13", "the opset to be 13, but it is 17"),
        ("inputs: {x: [1, 4]}", r"to be \[1, 4\], but it is \[N, 4\]"),
        ("inputs: {xs: [N, 4]}", 'nearest that the model has is "x"'),
        ("outputs: {y: [N]}", r"but it is \[N, 4\]"),
        ("outputs: {y: [N, -1]}", r"but it is \[N, 4\]"),
        ("types: {y: int32}", "but it is FLOAT"),
    ],
)
def test_an_expectation_that_fails_names_its_line(bench, assertion, pattern):
    bench.use(branching())
    message = bench.failure(1, HEAD + f"  - expect:\n      {assertion}\n")
    assert re.match(rf"r\.yaml:4:\d+: expected .*{pattern}", message), message


@pytest.mark.parametrize("recipe", ["tensorrt", "deepstream", ROOT / "testdata" / "unet.yaml"])
def test_the_sample_export_is_cured(bench, recipe):
    original = onnx.load(ROOT / "testdata" / "unet.onnx")
    bench.use(original)
    fixed = bench.model(HEAD + f"  - recipe: {json.dumps(str(recipe))}\n")
    onnx.checker.check_model(fixed, full_check=True)
    assert not {"ConstantOfShape", "Transpose", "Flatten"} & set(ops(fixed))
    assert dims(fixed.graph.input[0])[0] == (1 if recipe == "tensorrt" else "N")

    images = sample(fixed, N=3)["image"]
    outputs = run(fixed, {"image": images})
    for i in range(len(images)):
        alone = run(original, {"image": images[i : i + 1]})
        assert_close([output[i : i + 1] for output in outputs], alone)
