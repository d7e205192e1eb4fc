import itertools
import os
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from genesel import InputError
from genesel.utils.atomic_write import lock_output_directory, write_directory_atomically

NAMES = ("a", "b", "c")


def write_run(out, text):
    with write_directory_atomically(out, NAMES, force=True) as staging:
        for name in NAMES:
            (staging / name).write_text(text)


def read_texts(out):
    return [(out / name).read_text() for name in NAMES if (out / name).exists()]


@pytest.mark.parametrize("error", [KeyboardInterrupt, PermissionError])
@pytest.mark.parametrize("failing_rename", range(4))
def test_failed_replacement_restores_the_old_run(tmp_path, monkeypatch, error, failing_rename):
    def replace(source, target, counter=itertools.count(), replace=os.replace):  # noqa: B008
        if next(counter) == failing_rename:
            raise error
        replace(source, target)

    write_run(tmp_path, "old")
    monkeypatch.setattr(os, "replace", replace)
    with pytest.raises(error):
        write_run(tmp_path, "new")
    assert read_texts(tmp_path) == ["old"] * 3
    assert sorted(path.name for path in tmp_path.iterdir()) == list(NAMES)


def test_kill_at_any_rename_leaves_no_mix_and_is_recovered(tmp_path, monkeypatch):
    def replace(source, target, replace=os.replace):
        snapshots.append(shutil.copytree(out, tmp_path / f"snapshot{len(snapshots)}"))
        replace(source, target)

    out, snapshots = tmp_path / "out", []
    write_run(out, "old")
    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", replace)
        write_run(out, "new")
    recovered = []
    for snapshot in snapshots:
        assert len(set(read_texts(snapshot))) <= 1
        with lock_output_directory(snapshot):
            recovered.append(read_texts(snapshot))
    assert recovered == [["old"] * 3] * 4 + [["new"] * 3] * 3


def test_second_writer_is_refused_and_an_unused_directory_is_removed(tmp_path):
    out = tmp_path / "parent" / "out"
    with lock_output_directory(out), ThreadPoolExecutor(1) as executor:
        error = executor.submit(write_run, out, "second").exception()
    assert isinstance(error, InputError)
    assert "Another genesel run" in str(error)
    assert not list(tmp_path.iterdir())


def test_files_get_default_permissions(tmp_path):
    write_run(tmp_path / "out", "text")
    (tmp_path / "plain").mkdir()
    (tmp_path / "plain" / "a").touch()
    for name in ("", "a"):
        modes = [stat.S_IMODE((tmp_path / d / name).stat().st_mode) for d in ("out", "plain")]
        assert modes[0] == modes[1]
