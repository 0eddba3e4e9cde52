"""What Casebench keeps in a data folder that every user of the machine may open."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from casebench_site import environment
from casebench_site.doctor.machine import check_folder

STORED = ["casebench.sqlite3", "casebench.sqlite3-wal", "casebench.sqlite3-shm", "broker.sqlite3"]


@pytest.fixture
def folder(tmp_path, monkeypatch, settings):
    tmp_path.chmod(0o755)
    settings.DATA_DIR = tmp_path
    monkeypatch.setenv("CASEBENCH_DATA_DIR", str(tmp_path))
    monkeypatch.setenv("DATABASE_URL", "")
    before = os.umask(0o022)
    yield tmp_path
    os.umask(before)


def modes(folder):
    return {
        str(path.relative_to(folder)): path.stat().st_mode & 0o777 for path in folder.rglob("*")
    }


def test_new_files_are_private_from_the_start(folder):
    environment.secret_key(folder)
    environment.embedded_broker_url(folder)
    database = environment.database(folder)
    options = database["OPTIONS"]

    with closing(sqlite3.connect(database["NAME"], factory=options["factory"])) as opened:
        opened.executescript(f"{options['init_command']}; CREATE TABLE ratings (answer)")
        assert modes(folder) == dict.fromkeys([*STORED, "secret-key"], 0o600)


def test_files_of_an_earlier_release_become_private_and_others_are_left(folder):
    ours = [*STORED, "secret-key", "first-password", "backups/old.sqlite3"]
    (folder / "backups").mkdir()
    for name in [*ours, "notes.txt"]:
        (folder / name).touch()

    environment.data_dir()

    assert modes(folder) == dict.fromkeys(ours, 0o600) | {"backups": 0o700, "notes.txt": 0o644}
    assert folder.stat().st_mode & 0o777 == 0o755
    assert "data folder" not in [finding.check for finding in check_folder()]


def test_doctor_fails_on_a_file_that_cannot_be_made_private(folder, monkeypatch):
    def refuse(path, mode):
        raise PermissionError

    (folder / "casebench.sqlite3").touch()
    monkeypatch.setattr(Path, "chmod", refuse)

    environment.data_dir()

    [found] = [finding for finding in check_folder() if finding.check == "data folder"]
    assert found.level == "problem"
    assert "casebench.sqlite3" in found.message
