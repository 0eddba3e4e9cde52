"""The `casebench` command: Django's command line with a short front page."""

import atexit
import gc
import os
import sys
from importlib.metadata import version

import django
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line, get_commands, load_command_class

from annotation.database.outages import outages_explained
from annotation.errors import CasebenchError
from annotation.text.words import escape_controls

COMMANDS = {
    "Run the site": ["demo", "serve", "start", "doctor", "backup", "restore", "token"],
    "Run a study": ["import", "tasks", "images", "pairs", "plan", "settings", "open", "simulate"],
    "Take its results": ["analyze", "report", "rulings", "export", "archive"],
    "Test models": ["endpoint", "contexts", "judge", "refusal", "facts"],
    "Look things up": ["reference"],
}


def main() -> None:
    _leave_ascii_locale()
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "casebench_site.settings")
    arguments = sys.argv[1:]
    if arguments == ["--version"]:
        print(version("casebench"))
        return
    if set(arguments[:1]).isdisjoint(COMMANDS["Run the site"]):
        _collect_garbage_seldom()
    try:
        if not any(argument.startswith("--settings") for argument in arguments):
            # Django postpones a fault in the settings, and then reports an unknown command.
            django.setup()
        if arguments in ([], ["--help"], ["-h"]):
            print(_front_page())
        else:
            with outages_explained():
                execute_from_command_line(sys.argv)
    except (CasebenchError, ImproperlyConfigured) as error:
        sys.exit(escape_controls(f"Error: {error}"))
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        # `casebench export ... | head`: keep Python from complaining as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)


def _leave_ascii_locale() -> None:
    """Start again in UTF-8 mode, which covers arguments, file names, output and child processes."""
    if sys.getfilesystemencoding() == "ascii" and os.environ.get("PYTHONUTF8") != "1":
        command = [sys.executable, *sys.orig_argv[1:]]
        os.execve(sys.executable, command, os.environ | {"PYTHONUTF8": "1"})


def _collect_garbage_seldom() -> None:
    """Most of a short command's objects are libraries' code, which is never garbage."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def _front_page() -> str:
    apps = get_commands()
    lines = ["usage: casebench COMMAND [options]"]
    for heading, names in COMMANDS.items():
        lines += ["", f"{heading}:"]
        lines += [f"  {name:<10}{load_command_class(apps[name], name).help}" for name in names]
    last = "Every command takes --help. `casebench help` lists Django's own commands too."
    return "\n".join([*lines, "", last])
