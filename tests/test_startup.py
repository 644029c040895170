"""How the command starts and ends: its help, its cache of compiled kernels, and a reader that stops early."""

import io
import os
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from argparse import ArgumentParser
from functools import partial
from importlib import import_module

import numpy as np
import pytest
from conftest import ROOT, serving

from kwsdecode.cli import catalogue
from kwsdecode.kernels.jit import kernel


def test_the_help_fits_a_screen_and_names_every_command(run):
    status, printed, _ = run("--help")
    lines = printed.splitlines()
    assert status == 0 and len(lines) <= 60 and max(map(len, lines)) <= 80
    assert set(catalogue.MODULES) <= set(printed.replace(",", " ").split())


def test_the_catalogue_lists_each_command_under_the_module_that_defines_it():
    defined = {}
    for path in (ROOT / "kwsdecode").rglob("*.py"):
        if "\ndef add_commands(" in path.read_text():
            module = ".".join(path.relative_to(ROOT / "kwsdecode").with_suffix("").parts)
            commands = ArgumentParser().add_subparsers()
            import_module(f"kwsdecode.{module}").add_commands(commands)
            defined |= dict.fromkeys(commands.choices, module)
    assert defined == catalogue.MODULES


def test_the_version_is_the_packages_and_a_slip_gets_advice(run):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert run("--version") == (0, f"kwsdecode {version}\n", "")
    assert run("enrol") == (2, "", "kwsdecode: there is no command 'enrol'; did you mean 'enroll'? (see --help)\n")


def test_an_everyday_command_loads_no_recipe():
    code = "import sys; from kwsdecode.cli import parse; parse(['spot', 'a.wav']); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "kwsdecode.cli.spot" in modules and not {"kwsdecode.recipes", "kwsdecode.cli.archive"} & set(modules)


@pytest.fixture
def fresh_kernel(tmp_path, monkeypatch):
    """Runs a new kernel of one small function, and says whether it came from the cache."""
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    source = tmp_path / "double.py"
    source.write_text("def double(x):\n    return 2 * x\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    function = import_module("double").double

    def is_cached():
        compiled = kernel(function)
        assert compiled(21) == 42
        return bool(compiled.stats.cache_hits)

    yield is_cached
    del sys.modules["double"]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("kept_bytes", [0, 40])
def test_a_damaged_cache_file_is_made_again(fresh_kernel, tmp_path, suffix, kept_bytes):
    fresh_kernel()
    (file,) = tmp_path.glob(f"__pycache__/*.{suffix}")
    os.truncate(file, kept_bytes)
    assert [fresh_kernel(), fresh_kernel()] == [False, True]


def make_read_only(monkeypatch, but):
    """Root ignores permissions, so the write that Numba probes a folder with is made to fail."""
    probe = tempfile.TemporaryFile

    def refusing(dir):
        if not dir.startswith(str(but)):
            raise PermissionError(dir)
        return probe(dir=dir)

    but.mkdir()
    monkeypatch.setenv("XDG_CACHE_HOME", str(but.with_name("home")))
    monkeypatch.setattr(tempfile, "tempdir", str(but))
    monkeypatch.setattr(tempfile, "TemporaryFile", refusing)


def test_a_read_only_install_caches_in_a_private_temporary_folder(fresh_kernel, tmp_path, monkeypatch):
    make_read_only(monkeypatch, but=tmp_path / "tmp")
    assert [fresh_kernel(), fresh_kernel()] == [False, True]
    (folder,) = (tmp_path / "tmp").iterdir()
    folder.chmod(0o777)
    assert [fresh_kernel(), fresh_kernel()] == [False, False]


def test_a_read_only_install_uses_what_was_compiled_before(fresh_kernel, tmp_path, monkeypatch):
    fresh_kernel()
    make_read_only(monkeypatch, but=tmp_path / "tmp")
    assert fresh_kernel()


def test_the_interpreter_is_not_torn_down_under_busy_threads():
    """The crash itself is rare, so this watches for its cause: an object that is freed while a worker runs."""
    code = """if True:
        import os, sys, threading, time
        import kwsdecode.cli.spot
        from kwsdecode.cli import main

        class Freed:
            def __del__(self, write=os.write):
                write(2, b"freed")

        def spot(args):
            threading.Thread(target=time.sleep, args=[60], daemon=True).start()
            print("a hit")
            raise KeyboardInterrupt

        sys.canary = Freed()
        kwsdecode.cli.spot.spot = spot
        main()
    """
    ended = subprocess.run([sys.executable, "-c", code, "spot", "a.wav"], capture_output=True, text=True)
    assert (ended.returncode, ended.stdout, ended.stderr) == (130, "a hit\n", "")


@pytest.mark.parametrize(("fault", "message", "archives_kept"), [("cut", "cut short", 1), ("page", "damaged", 0)])
def test_a_bad_download_gets_one_line(run, tmp_path, monkeypatch, fault, message, archives_kept):
    from kwsdecode.corpora import download

    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        member = tarfile.TarInfo("LibriSpeech/a.flac")
        member.size = 200_000
        archive.addfile(member, io.BytesIO(np.random.default_rng(0).bytes(member.size)))
    body = packed.getvalue()[:100_000] if fault == "cut" else b"<html>Log in to this network</html>"
    with serving(lambda: [body]) as url:
        monkeypatch.setattr(download, "download_librispeech", partial(download.download_librispeech, base_url=url))
        status, _, error = run("download", "-o", tmp_path / "corpus")
    assert status == 1 and message in error.splitlines()[-1] and not (tmp_path / "corpus").exists()
    assert len(list(tmp_path.glob("corpus.partial/*.tar.gz"))) == archives_kept
