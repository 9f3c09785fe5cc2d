"""When and where the kernels are compiled. A line in a file stands for the slow compilation."""

import os

import pytest

from netfit_cli.hosting import kernels


@pytest.fixture
def compilations(tmp_path, monkeypatch):
    """Gives the cache folder that each compilation so far was told to use."""
    record = tmp_path / "record"
    record.touch()
    note = f"import os; print(os.environ['NUMBA_CACHE_DIR'], file=open({str(record)!r}, 'a'))"
    monkeypatch.setattr(kernels, "LOAD_KERNELS", note)
    monkeypatch.setattr(kernels, "HELP_LOADING", "import time; time.sleep(1000)")  # it is ended
    monkeypatch.setattr(kernels, "ENGINE", tmp_path)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    return lambda: record.read_text().splitlines()


def test_they_are_compiled_once_and_again_when_the_code_changes(compilations, tmp_path, capsys):
    source = tmp_path / "kernel.py"
    source.touch()
    for _ in range(2):
        kernels.compile_kernels(tmp_path / "data")
    assert compilations() == [str(tmp_path / "cache")]
    assert capsys.readouterr().err.count("Compiling") == 1

    os.utime(source, (0, 0))
    kernels.compile_kernels(tmp_path / "data")
    assert len(compilations()) == 2


def test_where_the_cache_cannot_be_written_the_data_folder_is_used(
    compilations, tmp_path, monkeypatch
):
    monkeypatch.delenv("NUMBA_CACHE_DIR")
    (tmp_path / "__pycache__").touch()  # even root cannot write into a file

    kernels.compile_kernels(tmp_path / "data")

    assert compilations() == [str(tmp_path / "data" / "kernels")]


def test_a_failed_compilation_is_tried_again(compilations, tmp_path, monkeypatch):
    with monkeypatch.context() as broken, pytest.raises(SystemExit):
        broken.setattr(kernels, "LOAD_KERNELS", "raise SystemExit(1)")
        kernels.compile_kernels(tmp_path / "data")

    kernels.compile_kernels(tmp_path / "data")
    assert len(compilations()) == 1
