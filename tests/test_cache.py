"""The cache's limit, its command, and faults of the disk and of other processes."""

import dataclasses
import os
import pwd
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
from helpers import Built, compiles, python

from oarlock._cli.main import main
from oarlock.compiler import cache, cache_files
from oarlock.compiler.cpu import target

WORK = """
import oarlock as paddle
from oarlock.compiler import cache
print(int(paddle.to_tensor([1, 2, 3]).sum()), cache.statistics["compiled"])
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("OARLOCK_CACHE_DIR", str(tmp_path))
    return tmp_path


def key(number):
    return f"{number:032x}"


def compiles_of_a_new_program():
    with compiles() as count:
        assert Built(lambda x: x + 1, [np.arange(2)]).run()[0].tolist() == [1, 2]
        return count()


def test_the_entries_that_were_used_longest_ago_go_first(monkeypatch):
    monkeypatch.setenv("OARLOCK_CACHE_MIB", "1")
    for number in range(100):
        cache_files.write(key(number), key(0), bytes(30_000))
        os.utime(cache_files.folder() / key(number) / key(0), (number, number))
        assert list(cache_files.read(key(0)))
        assert sum(entry.size for entry in cache_files.entries()) <= 1 << 20
    kept = [number for number in range(100) if (cache_files.folder() / key(number)).exists()]
    assert len(kept) > 20 and kept == [0, *range(101 - len(kept), 100)]


def test_clearing_leaves_the_users_files(folder, capsys):
    own = [folder / "notes.bin", folder / key(7) / "photo.jpg", folder / "sub" / key(7)]
    for path in own:
        path.parent.mkdir(exist_ok=True)
        path.touch()
    assert compiles_of_a_new_program() == 1
    assert main(["cache"]) == 0
    assert f"folder: {folder}\nentries: 1\n" in capsys.readouterr().out
    assert main(["cache", "clear"]) == 0
    assert "entries: 0\nsize: 0 B of at most 2.0 GiB" in capsys.readouterr().out
    assert all(path.exists() for path in own) and compiles_of_a_new_program() == 1


def test_an_upgrade_and_another_cpu_meet_no_old_code():
    assert [compiles_of_a_new_program(), compiles_of_a_new_program()] == [1, 0]
    with mock.patch.object(cache, "_fingerprint", lambda: "the next release"):
        assert compiles_of_a_new_program() == 1
    other = dataclasses.replace(target.host(), features="")
    with mock.patch.object(target, "host", lambda: other):
        assert compiles_of_a_new_program() == 1


def test_an_entry_in_the_wrong_place_is_a_miss(folder):
    assert compiles_of_a_new_program() == 1
    (entry,) = folder.glob("*/*.bin")
    Built(lambda x: x - 1, [np.arange(2)]).run()
    (other,) = set(folder.glob("*/*.bin")) - {entry}
    other.replace(entry)
    assert compiles_of_a_new_program() == 1


def test_the_limit_holds_without_the_tally(folder, monkeypatch):
    monkeypatch.setenv("OARLOCK_CACHE_MIB", "1")
    (folder / "oarlock-tally").mkdir()
    for number in range(5):
        cache_files.write(key(number), key(0), bytes(400_000))
    assert len(cache_files.entries()) == 2


def test_a_user_may_have_no_home(folder, monkeypatch, capsys):
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("OARLOCK_CACHE_DIR", "~/code")
    assert cache_files.folder() == folder / "code"
    for name in ("HOME", "XDG_CACHE_HOME", "OARLOCK_CACHE_DIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    assert compiles_of_a_new_program() == 1
    assert main(["cache"]) == 1 and "set OARLOCK_CACHE_DIR" in capsys.readouterr().err
    monkeypatch.setenv("OARLOCK_CACHE_DIR", str(folder))
    assert cache_files.folder() == folder


def test_a_read_only_cache_still_serves():
    assert compiles_of_a_new_program() == 1
    with mock.patch.object(os, "utime", side_effect=OSError(30, "Read-only file system")):
        assert compiles_of_a_new_program() == 0


def on_a_small_disk(folder, *commands):
    """What they print. In these shell commands, `$0` is the disk and `work` runs `WORK`."""
    mount = 'mount -t tmpfs -o size=256k none "$0"'

    def run(script):
        command = ["unshare", "--map-root-user", "--mount", "sh", "-ec", script]
        return subprocess.run([*command, folder, sys.executable, WORK], capture_output=True)

    if not shutil.which("unshare") or run(mount).returncode:
        pytest.skip("this system lets no process mount a disk of its own")
    done = run("\n".join([mount, 'p=$1 code=$2; work() { "$p" -c "$code"; }', *commands]))
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout.decode().split()


def test_a_real_disk_that_is_full_or_read_only(folder):
    fill, count = 'head -c 256k /dev/zero >"$0/filler"', 'find "$0" -type f | wc -l'
    read_only = 'mount -o remount,ro,bind "$0"'
    assert on_a_small_disk(folder, fill, "work", count) == ["6", "1", "1"]
    assert on_a_small_disk(folder, read_only, "work") == ["6", "1"]
    assert on_a_small_disk(folder, "work", read_only, "work") == ["6", "1", "6", "0"]


def test_a_write_that_is_cut_short_leaves_no_entry():
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert python(full + WORK) == ["6", "1"] and not cache_files.entries()
    killed = "import os; os.replace = lambda *_: os.kill(os.getpid(), 9)"
    assert subprocess.run([sys.executable, "-B", "-c", killed + WORK]).returncode == -9
    assert python(WORK) == ["6", "1"] and len(cache_files.entries()) == 2
    assert cache_files.trim(0) == [] == cache_files.entries()


def test_eight_processes_write_read_and_trim_at_once():
    code = """
from oarlock.compiler import cache
for number in range(150):
    data = bytes([number]) * 20_000
    cache.add_fact(str(number), data)
    assert cache.facts(str(number)) in ([data], [])
"""
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: python(code, OARLOCK_CACHE_MIB="1"), range(8)))
    assert 0 < sum(entry.size for entry in cache_files.entries()) < 2 << 20
