"""What `cmake --install` and CPack leave, and programs built against that."""

import json
import os
import re
import subprocess
from pathlib import Path

import abi
import jsonschema
import numpy as np
import onnx
import pytest
import yaml
from support import ENVIRONMENT, ROOT, TOOL, assert_close, build, command, dims, ops, run, sample

HEADERS = sorted(path.name for path in (ROOT / "include" / "onnxsurgeon").glob("*.h"))
EXAMPLES = ROOT / "docs" / "examples"
UNET = ROOT / "testdata" / "unet.onnx"
# A program that links a library built with the sanitizers needs them too.
SANITIZED = "OSG_SANITIZE:BOOL=ON" in (Path(TOOL).parent / "CMakeCache.txt").read_text()
CFLAGS = ["-Wall", "-Wextra", "-Werror", *["-fsanitize=address,undefined"] * SANITIZED]


def output(*argv, **options):
    done = subprocess.run(argv, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Moved after installing, so that no absolute path can help."""
    folder = tmp_path_factory.mktemp("install")
    output("cmake", "--install", Path(TOOL).parent, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


@pytest.fixture(scope="module")
def library(prefix):
    return next(prefix.rglob("libonnxsurgeon.so"))


def test_the_command_runs_with_the_installed_library(prefix):
    tool = prefix / "bin" / "onnxsurgeon"
    assert f"libonnxsurgeon.so.0 => {prefix}" in output("ldd", tool)
    assert "tensorrt" in output(tool, "recipes", cwd=prefix)


def test_soname(library):
    assert re.search(r"SONAME +libonnxsurgeon\.so\.0\n", output("objdump", "-p", library))


def test_the_exports_are_what_the_headers_declare(prefix, library):
    headers = "".join(path.read_text() for path in (prefix / "include").rglob("*.h"))
    declared = re.findall(r"^OSG_API\b[^(;]*\b(osg_\w+)\(", headers, re.MULTILINE)
    symbols = output("nm", "-D", "--defined-only", "--with-symbol-versions", library)
    exported = {line.split()[-1] for line in symbols.splitlines() if line.split()[-2] != "A"}
    assert "osg_model_load" in declared
    assert exported == {f"{name}@@ONNXSURGEON_0" for name in declared}


@pytest.mark.parametrize("compiler", ["cc -x c -std=c99", "c++ -x c++ -std=c++11"])
def test_each_header_compiles_alone(prefix, compiler):
    flags = ["-fsyntax-only", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-I", prefix / "include"]
    for header in HEADERS:
        source = f"#include <onnxsurgeon/{header}>\n" * 2
        output(*compiler.split(), *flags, "-", input=source)


def test_one_header_includes_all(prefix):
    umbrella = (prefix / "include" / "onnxsurgeon" / "onnxsurgeon.h").read_text()
    assert sorted([*re.findall(r'#include "(.*)"', umbrella), "onnxsurgeon.h"]) == HEADERS


def compile_example(library, source, target, *flags):
    environment = {**os.environ, "PKG_CONFIG_PATH": str(library.parent / "pkgconfig")}
    found = output("pkg-config", "--cflags", "--libs", "onnxsurgeon", env=environment)
    words = [word.replace("\\ ", " ") for word in re.findall(r"(?:\\ |\S)+", found)]
    rpath = f"-Wl,-rpath,{library.parent}"
    output("cc", *CFLAGS, *flags, EXAMPLES / source, "-o", target, *words, rpath)
    return target


def assert_fixed(path):
    model, original = onnx.load(path), onnx.load(UNET)
    onnx.checker.check_model(model, full_check=True)
    assert dims(model.graph.input[0])[0] == "N"
    assert "Transpose" not in ops(model)
    assert_close(run(model, sample(original)), run(original, sample(original)))


def test_a_short_program_fixes_the_unet(library, tmp_path):
    assert len((EXAMPLES / "run_recipe.c").read_text().splitlines()) < 40
    program = compile_example(library, "run_recipe.c", tmp_path / "program")
    output(program, UNET, tmp_path / "fixed.onnx", "deepstream")
    assert_fixed(tmp_path / "fixed.onnx")


def test_a_program_verifies_its_result(library, tmp_path):
    program, out = compile_example(library, "verify_result.c", tmp_path / "p"), tmp_path / "out"
    (tmp_path / "cut.yaml").write_text(
        "version: 1\npasses:\n  - replace-nodes: {nodes: /up1/Pad, op: Thing, domain: custom}\n"
    )
    argv = [program, UNET, out, tmp_path / "cut.yaml"]
    done = subprocess.run(argv, capture_output=True, text=True, env=ENVIRONMENT)
    assert (done.returncode, out.exists()) == (1, False)
    assert "nothing was verified" in done.stderr
    assert ": error " in output(program, UNET, out, "deepstream", env=ENVIRONMENT)
    assert_fixed(out)


def test_editing_a_graph(library, tmp_path):
    output(compile_example(library, "edit_graph.c", tmp_path / "program"), UNET, tmp_path / "out")
    model, original = onnx.load(tmp_path / "out"), onnx.load(UNET)
    assert model.graph.output == original.graph.output
    logits, *others = run(original, sample(original))
    assert_close(run(model, sample(original)), [1 / (1 + np.exp(-logits)), *others])


def test_memory_to_memory_with_progress_and_cancellation(library, tmp_path):
    program = compile_example(library, "in_memory.c", tmp_path / "program")
    done = subprocess.run([program], input=UNET.read_bytes(), capture_output=True, check=True)
    assert b"fold-constants: 0 of " in done.stderr
    (tmp_path / "fixed.onnx").write_bytes(done.stdout)
    assert_fixed(tmp_path / "fixed.onnx")

    for stage in ("load", "static-pads"):
        done = subprocess.run([program, stage], input=UNET.read_bytes(), capture_output=True)
        assert (done.returncode, done.stdout) == (1, b"")
        assert done.stderr.endswith(f"{stage} was cancelled\n".encode())


def test_a_plugin_adds_a_pass_only_when_the_command_line_names_it(prefix, library, tmp_path):
    compile_example(library, "square_plugin.c", tmp_path / "square.so", "-shared", "-fPIC")
    model = build("g (float[3] x) => (float[3] y) <float two = {2}> { y = Pow(x, two) }")
    onnx.save(model, tmp_path / "in.onnx")
    (tmp_path / "recipe.yaml").write_text("version: 1\npasses: [square-by-mul]\n")
    argv = [
        prefix / "bin/onnxsurgeon",
        "run",
        "in.onnx",
        "-o",
        "out.onnx",
        "--recipe",
        "recipe.yaml",
    ]
    assert subprocess.run(argv, cwd=tmp_path, capture_output=True).returncode == 2
    output(*argv, "--plugin", "square.so", cwd=tmp_path)
    result = onnx.load(tmp_path / "out.onnx")
    assert ops(result) == ["Mul"]
    assert_close(run(result, sample(model)), run(model, sample(model)))


def test_what_is_no_plugin_is_named(library, tmp_path):
    (tmp_path / "text.so").write_text("not an object")
    for path, words in [
        (tmp_path / "missing.so", "No such file"),
        (tmp_path / "text.so", "cannot load the plugin"),
        (library, "is no plugin"),
    ]:
        done = command("passes", "--plugin", path)
        assert done.returncode == 2
        assert words in done.stderr


def test_the_cmake_package_links_either_library(prefix, tmp_path):
    (tmp_path / "clash.c").write_text("int fail, input, onnx__model_proto__descriptor;\n")
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.13)
        project(user C)
        find_package(onnxsurgeon 0.1 REQUIRED)
        foreach(kind onnxsurgeon static)
          add_executable(with_${{kind}} "{EXAMPLES / "run_recipe.c"}" clash.c)
          target_link_libraries(with_${{kind}} onnxsurgeon::${{kind}})
        endforeach()
    """)
    flags = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCMAKE_C_FLAGS={' '.join(CFLAGS)}"]
    output("cmake", "-S", tmp_path, "-B", tmp_path / "build", *flags)
    output("cmake", "--build", tmp_path / "build")
    for kind in ("onnxsurgeon", "static"):
        program = tmp_path / "build" / f"with_{kind}"
        assert ("libonnxsurgeon" in output("ldd", program)) == (kind != "static")
        output(program, UNET, tmp_path / f"{kind}.onnx", "deepstream")
        assert_fixed(tmp_path / f"{kind}.onnx")


def test_the_schema_takes_our_recipes_and_no_typo(prefix):
    schema = json.loads((prefix / "share/onnxsurgeon/recipe.schema.json").read_text())
    jsonschema.Draft7Validator.check_schema(schema)
    validator = jsonschema.Draft7Validator(schema)
    for path in [*(ROOT / "passes/recipes").glob("*.yaml"), *(ROOT / "testdata").glob("*.yaml")]:
        validator.validate(yaml.safe_load(path.read_text()))
    for entry in ["fold-constant", {"dynamic-batch": {"nmae": "N"}}, {"expect": {"gone": []}}]:
        assert not validator.is_valid({"version": 1, "passes": [{"repeat": [entry]}]})


def test_the_manual_page_has_every_command_and_flag(prefix):
    page = (prefix / "share/man/man1/onnxsurgeon.1").read_text().replace("\\-", "-")
    for entry in json.loads(command("--help", "--json").stdout)["commands"]:
        section = page.split(f".SS {entry['name']}\n")[1].split(".S")[0]
        for option in json.loads(command(entry["name"], "--help", "--json").stdout)["options"]:
            assert re.search(rf"\.TP\n\\fB(-., )?{option['name']}\b.*\\fR\n", section), option
    assert "\\fBstatic-pads\\fR (exact)" in page


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("ru", "run"),
        ("run --dry", "--dry-run"),
        ("run --pass static-p", "static-pads"),
        ("run --recipe simp", "simplify"),
    ],
)
def test_completion(prefix, line, offered):
    script = """
        source "$1/share/bash-completion/completions/onnxsurgeon"
        COMP_WORDS=(onnxsurgeon $2)
        COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _onnxsurgeon "$1/bin/onnxsurgeon" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo "${COMPREPLY[@]}"
    """
    assert output("bash", "-c", script, "bash", prefix, line) == offered + "\n"


def test_the_debian_package_fixes_the_unet(tmp_path):
    output("cpack", "--config", Path(TOOL).parent / "CPackConfig.cmake", "-B", tmp_path)
    (package,) = tmp_path.glob("*.deb")
    assert "libprotobuf-c" in output("dpkg-deb", "--field", package, "Depends")
    output("dpkg-deb", "--extract", package, tmp_path / "root")
    tool = tmp_path / "root/usr/bin/onnxsurgeon"
    output(tool, "run", UNET, "-o", "fixed.onnx", "--recipe", "deepstream", cwd=tmp_path)
    assert_fixed(tmp_path / "fixed.onnx")


def test_the_interface_only_grows():
    now = abi.interface()
    assert "osg_dim has 2 fields" in now
    assert not abi.recorded() - now, "programs built against a release would break"
    assert not now - abi.recorded(), "record the additions with: python tests/abi.py"
