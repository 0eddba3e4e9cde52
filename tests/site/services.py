"""Servers and disks of a test's own, which it may stop, flush and fill."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import redis
import yaml

from tests.processes import CHECKOUT, free_port, needed, wait_until

IS_ROOT = os.geteuid() == 0


def listed_command(service):
    return yaml.safe_load((CHECKOUT / "docker-compose.yml").read_text())["services"][service][
        "command"
    ]


@contextmanager
def open_folder():
    """One that the user `postgres` may enter, unlike pytest's."""
    with tempfile.TemporaryDirectory(prefix="casebench-") as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


class Disk:
    def __init__(self, folder, is_small):
        self.folder, self.is_small = folder, is_small

    @contextmanager
    def full(self):
        """Take all the free space for a while."""
        if not self.is_small:
            needed(None, "the right to mount a small disk")
        ballast = self.folder / "ballast"
        try:
            with ballast.open("wb") as file:
                space = os.statvfs(self.folder)
                # A little less, in case a server is writing too; then the rest.
                os.posix_fallocate(file.fileno(), 0, space.f_bavail * space.f_frsize - 2**22)
            with suppress(OSError), ballast.open("ab", buffering=0) as file:
                while True:
                    file.write(bytes(4096))
            yield
        finally:
            ballast.unlink()


@contextmanager
def small_disk(megabytes):
    """A filesystem in memory. Without root or sudo it is a plain folder, which is never filled."""
    sudo = [] if IS_ROOT or not shutil.which("sudo") else ["sudo", "-n"]
    with open_folder() as folder:
        options = f"size={megabytes}m,mode=755,uid={os.geteuid()}"
        mount = [*sudo, "mount", "-t", "tmpfs", "-o", options, "tmpfs", folder]
        is_small = subprocess.run(mount, capture_output=True).returncode == 0
        try:
            yield Disk(folder, is_small)
        finally:
            if is_small:
                subprocess.run([*sudo, "umount", "--lazy", folder], check=True)


class Postgres:
    """A cluster that is started as the compose file starts it, and asks for a password."""

    def __init__(self, folder, log, password):
        found = shutil.which("initdb") or max(
            Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
        )
        self.programs = Path(needed(found, "PostgreSQL's initdb")).resolve().parent
        self.data, self.log, self.port = folder / "cluster", log, free_port()
        self.address = f"127.0.0.1:{self.port}"
        # PostgreSQL refuses to run as root.
        self.user = {"user": "postgres", "cwd": "/"} if IS_ROOT else {}
        self.data.mkdir()
        if IS_ROOT:
            shutil.chown(self.data, "postgres")
        (folder / "password").write_text(password)
        self._run(
            *("initdb", "--username=casebench", f"--pwfile={folder / 'password'}", "--no-sync"),
            *("--auth=scram-sha-256", "--encoding=UTF8", "--no-locale", "--wal-segsize=1"),
        )
        self._run("postgres", "--single", "postgres", input=b"CREATE DATABASE casebench\n")

    def start(self):
        program, *options = listed_command("postgres")
        place = ["-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [self.programs / program, *options, *place],
                env={"PGDATA": str(self.data)},
                stderr=log,
                **self.user,
            )
        self.wait_at(self.port)

    def wait_at(self, port):
        ready = [self.programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port)]
        wait_until(lambda: subprocess.run(ready).returncode == 0)

    def stop(self, mode="immediate"):
        if self.process.poll() is None:
            self._run("pg_ctl", "stop", f"--mode={mode}", "--no-wait", check=False)
        self.process.wait(30)

    def _run(self, program, *arguments, check=True, **options):
        done = subprocess.run(
            [self.programs / program, *arguments],
            env={"PGDATA": str(self.data)},
            capture_output=True,
            **self.user,
            **options,
        )
        assert not (check and done.returncode), done.stderr


class PgBouncer:
    """In front of a `Postgres`, with a database named after each of its modes."""

    def __init__(self, folder, cluster, password):
        self.program = needed(
            shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin"), "pgbouncer"
        )
        self.cluster, self.password, self.port = cluster, password, free_port()
        self.file = folder / "pgbouncer.ini"
        target = f"host=127.0.0.1 port={cluster.port} dbname=casebench"
        (folder / "users").write_text(f'"casebench" "{password}"\n')
        self.file.write_text(
            f"""
[databases]
session = {target} pool_mode=session
transaction = {target} pool_mode=transaction pool_size=4
statement = {target} pool_mode=statement
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {self.port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = {folder / "users"}
"""
        )

    def url(self, mode):
        return f"postgresql://casebench:{self.password}@127.0.0.1:{self.port}/{mode}"

    def start(self):
        # It refuses to run as root too.
        self.process = subprocess.Popen([self.program, "--quiet", self.file], **self.cluster.user)
        self.cluster.wait_at(self.port)

    def stop(self):
        self.process.kill()
        self.process.wait()


class Redis:
    def __init__(self, folder):
        needed(shutil.which("redis-server"), "redis-server")
        self.folder, self.port = folder, free_port()
        self.address = f"127.0.0.1:{self.port}"

    def start(self):
        self.process = subprocess.Popen(
            [*listed_command("redis"), "--bind", "127.0.0.1", "--port", str(self.port)],
            cwd=self.folder,
            stdout=subprocess.DEVNULL,
        )
        wait_until(self._answers)

    def stop(self):
        self.process.kill()
        self.process.wait()

    def ask(self, *command):
        with redis.Redis(host="127.0.0.1", port=self.port) as client:
            return client.execute_command(*command)

    def _answers(self):
        try:
            return self.ask("PING")
        except redis.ConnectionError:
            return False


@contextmanager
def running(service):
    service.start()
    try:
        yield service
    finally:
        service.stop()
