"""Saving loses no file and leaks none: the names of data files, links, permissions and streams."""

import hashlib
import json
import os
import shutil
import signal
import socket
import struct
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from support import ENVIRONMENT, TOOL, build, command, normal
from test_files import (
    NOTHING,
    WHOLE,
    assert_is_layer,
    copy,
    entries,
    in_own_folder,  # noqa: F401
    layer,
    make_cache,
    read,
    refusal,
    snapshot,
    unsorted,
    write,
    write_external,
)

FIX = ("fix", "in.onnx", "--target", "tensorrt-10")
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def holder(size, seed=0):
    weight = np.random.default_rng(seed).integers(0, 256, size, np.uint8)
    return build(f"g () => (uint8[{size}] y) {{ y = Identity(w) }}", w=weight)


def weight_of(path):
    return onnx.load(path).graph.initializer[0].raw_data


def location(path="out.onnx"):
    return entries(path)["location"]


def outcome(source="in.onnx", target="out.onnx", *flags):
    done = command("run", source, "-o", target, *NOTHING, *flags, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def digest(data):
    words = np.frombuffer(data + bytes(1024 - len(data) % 1024), "<u4").reshape(-1, 16)
    lanes = [np.frombuffer(hashlib.blake2s(lane.tobytes()).digest(), "<u4") for lane in words.T]
    root = np.stack(lanes, 1).tobytes() + struct.pack("<Q", len(data))
    return hashlib.blake2s(root).hexdigest()[:32]


@pytest.mark.parametrize("size", [1, 1023, 1024, 1025, 2**18, 2**19 + 77])
def test_a_data_file_is_named_by_its_contents(size):
    write_external(holder(size))
    copy()
    assert location() == f"out.onnx.{digest(read('in.data'))}.data"
    assert read(location()) == read("in.data")


def test_every_earlier_result_stays_whole_and_what_is_left_is_said():
    results, names = [], []
    for seed in range(3):
        write_external(holder(2000, seed), location=f"{seed}.data")
        said = outcome()
        assert said["data_files"] == [location()] and said["left_files"] == sorted(names)
        results.append(read("out.onnx"))
        names.append(location())
    text = command("run", "in.onnx", "-o", "out.onnx", *NOTHING).stdout
    assert f"left {names[0]}" in text and f"the weights are in {names[2]}" in text
    for seed, result in enumerate(results):
        write(result, "out.onnx")
        assert weight_of("out.onnx") == read(f"{seed}.data")


@pytest.mark.parametrize("name", ["in.onnx.1.data", "in.onnx.data", "weights.bin"])
def test_saving_in_place_leaves_the_old_data_file(name):
    write_external(layer(), location=name)
    data = read(name)
    said = outcome(target="in.onnx")
    assert (said["data_files"], said["left_files"]) == ([name], [])
    said = outcome("in.onnx", "in.onnx", "--pass", "store-weights: {external: false}")
    assert (said["data_files"], said["left_files"]) == ([], [name])
    assert read(name) == data
    assert_is_layer("in.onnx")


@pytest.mark.parametrize("taker", ["other bytes", "symbolic link", "hard link"])
def test_what_has_the_data_files_name_stays(taker):
    write_external(layer())
    copy()
    name = location()
    os.rename(name, "store")
    if taker == "other bytes":
        write(bytes(len(read("store"))), name)
    else:
        (os.symlink if taker == "symbolic link" else os.link)("store", name)
    before = os.lstat(name).st_ino, read(name)
    copy()
    copy()
    assert (os.lstat(name).st_ino, read(name)) == before
    assert location() == name.replace(".data", "-2.data")
    assert_is_layer("out.onnx")


def test_running_again_takes_no_room_for_the_weights():
    write_external(holder(2**20))
    copy()
    argv = ["sh", "-c", 'ulimit -f 100 && exec "$@"', "sh", TOOL, "run", "in.onnx"]
    subprocess.run([*argv, "-o", "out.onnx", *NOTHING], env=ENVIRONMENT, check=True)
    assert weight_of("out.onnx") == read("in.data")


def test_a_data_files_name_is_no_output():
    write_external(layer())
    copy()
    assert "kept for the data files" in refusal(target=location())


@pytest.mark.parametrize(
    "name", ["v1..onnx", "m.", "...", "..m", "#m", "a\\b", "a\nb", "m" * 255, "m" * 199 + ".onnx"]
)
def test_any_name_gives_a_valid_location(name):
    write_external(layer())
    copy(target=name)
    copy(name, "again.onnx")
    os.rename(name, "out.onnx")
    assert_is_layer("out.onnx")


def test_a_name_that_is_not_text_gives_a_location_that_is():
    write_external(layer())
    name = os.fsdecode(b"caf\xe9\xed\xa0\x80.onnx")
    copy(target=name)
    os.rename(name, "out.onnx")
    assert_is_layer("out.onnx")


def test_runs_at_once_leave_a_whole_model():
    for seed in range(2):
        write_external(holder(2**21, seed), f"{seed}.onnx", location=f"{seed}.data")
    argv = [[TOOL, "run", f"{i % 2}.onnx", "-o", "out.onnx", *NOTHING] for i in range(6)]
    jobs = [subprocess.Popen(a, env=ENVIRONMENT, stdout=subprocess.DEVNULL) for a in argv]
    assert [job.wait() for job in jobs] == [0] * len(jobs)
    assert weight_of("out.onnx") in (read("0.data"), read("1.data"))
    assert len(list(Path().glob("out.onnx.*"))) == 2


def test_only_the_models_own_bytes_leave_a_shared_data_file():
    os.mkdir("export")
    for seed, name in enumerate(["before", "in", "after"]):
        write_external(holder(2000, seed), f"export/{name}.onnx")
    assert len(read("export/in.data")) == 6000
    copy("export/in.onnx")
    assert read(location()) == weight_of("export/in.onnx")


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize("in_place", [False, True])
def test_a_link_is_replaced(link, in_place):
    os.mkdir("store")
    blob = write(unsorted(layer()), "store/blob")
    link("store/blob", "out.onnx")
    write_external(layer())
    copy("out.onnx" if in_place else "in.onnx")
    assert snapshot("store") == {"blob": blob} and not os.path.islink("out.onnx")
    assert_is_layer("out.onnx")


def test_a_dangling_link_is_replaced():
    write(WHOLE)
    os.symlink("gone.onnx", "out.onnx")
    copy()
    assert snapshot() == {"in.onnx": WHOLE, "out.onnx": WHOLE}


def test_a_snapshot_of_a_cache_can_be_saved_in_place():
    make_cache()
    blobs = snapshot("blobs")
    copy("snapshot/model.onnx", "snapshot/model.onnx")
    assert snapshot("blobs") == blobs
    assert_is_layer("snapshot/model.onnx")
    copy("snapshot/model.onnx")


def mode(path):
    return os.stat(path).st_mode & 0o777


@pytest.mark.parametrize(
    "model, data, old, expected",
    [
        (0o644, 0o644, None, 0o644),
        (0o666, 0o666, None, 0o644),
        (0o444, 0o444, None, 0o644),
        (0o644, 0o600, None, 0o600),
        (0o640, 0o644, None, 0o640),
        (0o604, 0o644, None, 0o604),
        (0o644, 0o640, 0o666, 0o640),
        (0o644, 0o644, 0o640, 0o640),
        (0o664, 0o664, 0o664, 0o664),
    ],
)
def test_a_result_is_no_more_open_than_its_sources_or_what_it_replaces(model, data, old, expected):
    write_external(layer())
    os.chmod("in.onnx", model)
    os.chmod("in.data", data)
    if old:
        write(b"old", "out.onnx")
        os.chmod("out.onnx", old)
    copy()
    assert mode("out.onnx") == mode(location()) == expected


def test_an_equal_data_file_closes_with_its_source():
    write_external(layer())
    os.chmod("in.data", 0o644)
    copy()
    os.chmod("in.data", 0o600)
    copy()
    assert mode(location()) == 0o600


def test_a_source_keeps_its_mode_when_the_result_shares_its_data_file():
    write_external(layer())
    os.chmod("in.data", 0o644)
    copy()
    os.rename("out.onnx", "private.onnx")
    os.chmod("private.onnx", 0o600)
    copy("private.onnx")
    assert (mode("out.onnx"), mode(location())) == (0o600, 0o644)


@as_root
def test_rights_go_to_no_other_group_or_owner():
    write(WHOLE)
    os.chown("in.onnx", 4321, 4321)
    os.chmod("in.onnx", 0o640)
    copy()
    assert mode("out.onnx") == 0o600
    os.chown("out.onnx", 5432, 5432)
    copy()
    assert os.stat("out.onnx").st_uid == 0
    copy(target="in.onnx")
    now = os.stat("in.onnx")
    assert (now.st_uid, now.st_gid, mode("in.onnx")) == (4321, 4321, 0o640)


def acl(user, group, mask, others):
    """With an entry for the user 4321."""
    rows = [(1, 6, -1), (2, user, 4321), (4, group, -1), (16, mask, -1), (32, others, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *row) for row in rows)


ACCESS = "system.posix_acl_access"


def set_acl(path, value, name=ACCESS):
    try:
        os.setxattr(path, name, value)
    except OSError:
        pytest.skip("the file system has no ACLs")


def test_a_replaced_file_keeps_its_acl_and_a_mask_is_no_right_of_the_group():
    write(unsorted(layer()))
    set_acl("in.onnx", acl(6, 0, 6, 0))
    copy(target="in.onnx")
    assert os.getxattr("in.onnx", ACCESS) == acl(6, 0, 6, 0)
    copy()
    assert mode("out.onnx") == 0o600


def test_a_user_who_is_shut_out_stays_so():
    write(WHOLE)
    set_acl("in.onnx", acl(0, 4, 4, 4))
    copy()
    assert mode("out.onnx") == 0o600


def test_a_folders_default_acl_opens_nothing():
    write(WHOLE)
    os.chmod("in.onnx", 0o640)
    os.mkdir("shared")
    write(b"old", "shared/old.onnx")
    set_acl("shared", acl(6, 6, 6, 4), "system.posix_acl_default")
    copy(target="shared/new.onnx")
    copy(target="shared/old.onnx")
    assert os.getxattr("shared/new.onnx", ACCESS) == acl(0, 4, 4, 0)
    assert ACCESS not in os.listxattr("shared/old.onnx")


def to_stdout(*flags, name="/dev/stdout", **streams):
    argv = [TOOL, "run", "in.onnx", "-o", name, "--pass", "remove-no-ops", *flags]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams}
    return subprocess.run(argv, env=ENVIRONMENT, **streams)


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1", "link"])
def test_the_report_gives_way_to_a_model_on_stdout(name):
    write(WHOLE)
    os.symlink("/dev/stdout", "link")
    done = to_stdout("--json", name=name)
    assert done.stdout == WHOLE and json.loads(done.stderr)["output"] == name
    assert to_stdout(name=name, stderr=subprocess.STDOUT).stdout == WHOLE
    assert os.path.islink("link")


def test_stdout_may_be_a_file_or_a_socket_but_not_the_input():
    write_external(layer())
    os.chmod("in.data", 0o600)
    with open("out.onnx", "wb") as file:
        assert to_stdout(stdout=file).returncode == 0
    assert_is_layer("out.onnx")
    assert mode("out.onnx") == 0o600
    ours, theirs = socket.socketpair()
    with ours, theirs:
        assert to_stdout(stdout=theirs).returncode == 0
        assert ours.recv(2**16) == read("out.onnx")
    before = snapshot()
    with open("in.onnx", "ab") as file:
        assert to_stdout(stdout=file).returncode == 1
    assert snapshot() == before


def test_a_recipe_on_stdout_is_all_that_is_there():
    write(WHOLE)
    done = command(*FIX, "-o", "out.onnx", "--emit-recipe", "/dev/stdout")
    command(*FIX, "--dry-run", "--emit-recipe", "r.yaml")
    assert done.stdout.encode() == read("r.yaml")


@pytest.mark.parametrize("alias", [None, os.symlink, os.link])
@pytest.mark.parametrize("victim", ["in.onnx", "in.data", "old.onnx"])
def test_a_recipe_lands_on_no_input_and_not_on_the_output(victim, alias):
    write_external(layer())
    write(b"old", "old.onnx")
    if alias:
        alias(victim, "alias")
    before = snapshot()
    flags = ("--emit-recipe", "alias" if alias else f"./{victim}", "--overwrite-recipe")
    assert command(*FIX, "-o", "old.onnx", *flags).returncode
    assert snapshot() == before


def test_no_recipe_is_written_for_an_output_that_is_refused():
    write_external(layer())
    before = snapshot()
    assert command(*FIX, "-o", "new", "--emit-recipe", "./new").returncode == 2
    assert command(*FIX, "-o", "in.data", "--emit-recipe", "r.yaml").returncode == 1
    assert snapshot() == before


def test_a_recipe_is_overwritten_only_when_asked():
    write(WHOLE)
    flags = (*FIX, "-o", "out.onnx", "--emit-recipe", "r.yaml")
    write(b"# tuned\n", "r.yaml")
    before = snapshot()
    done = command(*flags)
    assert done.returncode == 1 and "--overwrite-recipe" in done.stderr and snapshot() == before
    assert command(*flags, "--overwrite-recipe").returncode == 0
    assert b"passes" in read("r.yaml")
    assert command(*flags).returncode == 0


@pytest.mark.parametrize("victim", ["outer.yaml", "inner.yaml"])
def test_the_output_lands_on_no_recipe(victim):
    write(WHOLE)
    shutil.copy("empty.yaml", "inner.yaml")
    write(b"version: 1\npasses: [{recipe: inner.yaml}]\n", "outer.yaml")
    before = snapshot()
    done = command("run", "in.onnx", "-o", victim, "--recipe", "outer.yaml")
    assert done.returncode == 1 and "it is the input" in done.stderr and snapshot() == before


def test_the_output_lands_on_no_array():
    write(WHOLE)
    np.save("x.npy", normal(2, 32))
    before = snapshot()
    done = command("run", "in.onnx", "-o", "x.npy", *NOTHING, "--verify", "--input", "x=x.npy")
    assert done.returncode == 1 and "it is the input" in done.stderr and snapshot() == before


def test_a_signal_in_the_midst_of_writing_leaves_nothing():
    write_external(holder(2**20))
    before = snapshot()
    argv = ["sh", "-c", 'ulimit -c 0 && ulimit -f 100 && exec "$@"', "sh", TOOL, "run", "in.onnx"]
    done = subprocess.run([*argv, "-o", "out.onnx", *NOTHING], env=ENVIRONMENT, capture_output=True)
    assert done.returncode == -signal.SIGXFSZ and snapshot() == before
