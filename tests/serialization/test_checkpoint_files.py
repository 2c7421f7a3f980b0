"""A save never harms the file that is already there."""

import errno
import gzip
import io
import os
import signal
import stat
import subprocess
import sys

import pytest

import tinygrad_like as tg
from serialization.checkpoint_support import from_bytes, to_bytes
from tinygrad_like.serialization import _container


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "model.pt"
    tg.save({"w": tg.ones(1000)}, path)
    return path


def assert_only_the_old_file(path):
    assert tg.load(path)["w"].tolist() == [1] * 1000
    assert os.listdir(path.parent) == [path.name]


def test_load_then_save_to_the_same_path(old):
    loaded = tg.load(str(old))
    tg.save(loaded, str(old))
    assert_only_the_old_file(old)
    tg.save({"w": tg.zeros(3)}, old)
    assert loaded["w"].tolist() == [1] * 1000


def test_changing_a_loaded_tensor_leaves_the_file_alone(old):
    tg.load(old)["w"].zero_()
    assert_only_the_old_file(old)


def save_under_a_size_limit(path, on_signal):
    """Save in a process whose writes stop half way, as on a full disk."""
    script = f"""
import resource, signal, sys, tinygrad_like as tg
signal.signal(signal.SIGXFSZ, signal.{on_signal})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, 2_000_000))
tg.save({{"w": tg.zeros(1_000_000)}}, sys.argv[1])
"""
    return subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True)


def test_running_out_of_space_keeps_the_old_file(old):
    assert f"OSError: [Errno {errno.EFBIG}]" in save_under_a_size_limit(old, "SIG_IGN").stderr
    assert_only_the_old_file(old)


def test_being_killed_in_the_middle_of_a_write_keeps_the_old_file(old):
    assert save_under_a_size_limit(old, "SIG_DFL").returncode == -signal.SIGXFSZ
    (leftover,) = old.parent.glob(".model.pt.*.tmp")
    assert leftover.stat().st_size == 2_000_000
    leftover.unlink()
    assert_only_the_old_file(old)


@pytest.mark.parametrize("call", ["fsync", "replace"])
@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "full")])
def test_a_late_failure_keeps_the_old_file(old, call, error, monkeypatch):
    def fail(*arguments):
        raise error

    monkeypatch.setattr(os, call, fail)
    with pytest.raises(type(error)):
        tg.save("new", old)
    assert_only_the_old_file(old)


def test_the_data_is_synced_before_the_rename_and_the_folder_after(old, monkeypatch):
    seen = []

    def record(descriptor):
        status = os.fstat(descriptor)
        seen.append(("folder" if stat.S_ISDIR(status.st_mode) else status.st_size, tg.load(old)))

    tg.save("old", old)
    monkeypatch.setattr(os, "fsync", record)
    tg.save("new", old)
    assert seen == [(old.stat().st_size, "old"), ("folder", "new")]


def test_permissions_are_those_of_an_ordinary_write(old):
    ordinary = old.with_name("ordinary")
    ordinary.write_bytes(b"")
    assert old.stat().st_mode == ordinary.stat().st_mode
    old.chmod(0o640)
    tg.save(1, old)
    assert stat.S_IMODE(old.stat().st_mode) == 0o640


def test_a_read_only_file_is_not_replaced(old, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # chmod would not stop root
    with pytest.raises(PermissionError, match="read-only"):
        tg.save(1, old)
    assert_only_the_old_file(old)


def test_a_symbolic_link_is_followed(old):
    link = old.with_name("latest")
    link.symlink_to(old.name)
    tg.save("new", link)
    assert link.is_symlink()
    assert tg.load(old) == "new"


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        tg.save([1], pipe)
        assert tg.load(reader) == [1]
    assert pipe.is_fifo()


def test_a_relative_name_of_the_greatest_length(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tg.save(1, "n" * 255)
    assert tg.load("n" * 255) == 1


def test_open_files(old):
    with open(old, "wb") as file:
        tg.save([1], file)
        assert tg.load(old) == [1]
    with open(old, "rb") as file:
        assert tg.load(file) == [1]


def test_a_file_that_takes_a_few_bytes_at_a_time():
    class Slow(io.BytesIO):
        def write(self, data):
            return super().write(data[:7])

    file = Slow()
    tg.save(tg.arange(9), file)
    assert from_bytes(file.getvalue()).tolist() == list(range(9))


def test_a_file_that_gives_a_few_bytes_at_a_time_and_can_only_read():
    class Trickle:
        def read(self, count):
            return source.read(min(count, 3))

    source = io.BytesIO(to_bytes([tg.arange(9), tg.ones(2)]))
    assert [tensor.tolist() for tensor in tg.load(Trickle())] == [list(range(9)), [1, 1]]


def test_a_file_may_keep_what_it_is_given():
    class Keeper(list):
        write = list.append

    kept, tensor = Keeper(), tg.ones(3)
    tg.save(tensor, kept)
    tensor.zero_()
    assert from_bytes(b"".join(kept)).tolist() == [1, 1, 1]


def test_a_compressed_file(old):
    with gzip.open(old, "wb") as file:
        tg.save([tg.ones(2), tg.arange(2)], file)
    with gzip.open(old) as file:
        assert [tensor.tolist() for tensor in tg.load(file)] == [[1, 1], [0, 1]]


def test_a_tensor_that_changes_during_the_save_is_an_error_and_not_a_mixture():
    class TrainedMeanwhile(io.BytesIO):
        def write(self, data):
            weight.add_(1)
            return super().write(data)

    weight = tg.zeros(3)
    with pytest.raises(RuntimeError, match=r"'w' changed while.*deepcopy"):
        tg.save({"w": weight}, TrainedMeanwhile())


def test_a_header_that_is_too_large_is_refused_before_anything_is_written(monkeypatch):
    monkeypatch.setattr(_container, "MAX_HEADER_BYTES", 1000)
    file = io.BytesIO()
    with pytest.raises(ValueError, match=r"header.*as tensors"):
        tg.save(list(range(1000)), file)
    assert not file.getvalue()


def test_bad_destinations(old):
    with pytest.raises(FileNotFoundError, match="make this folder first"):
        tg.save(1, old.parent / "missing" / "model.pt")
    with pytest.raises(IsADirectoryError):
        tg.save(1, old.parent)
    with pytest.raises(TypeError, match=r"save\(obj, f\).*got dict"):
        tg.save(old, {})
    with pytest.raises(TypeError, match="binary mode"):
        tg.load(io.StringIO())
    with pytest.raises(FileNotFoundError):
        tg.load(old.parent / "missing")
    assert_only_the_old_file(old)
