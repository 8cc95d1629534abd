"""Runs satchel once, and reads what it says. Nothing here touches QGIS, so it is safe in any thread."""

from __future__ import annotations

import csv
import io
import json
import os
import subprocess
import tempfile
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import IO, Any

from .words import _

# These statuses mean that the command has run to its end, and has something to say about it.
_DONE = (0, 3, 4)
# satchel gets so many seconds to undo its step before it is killed, which loses nothing either.
_GRACE = 10.0


class Failure(Exception):
    """Something that the user is told in words. needs names what to ask for before trying again."""

    def __init__(self, text: str, needs: str = "") -> None:
        super().__init__(text)
        self.needs = needs


class Cancelled(Exception):
    """The user has stopped the work, or has closed a question."""


@dataclass
class Reply:
    value: Any
    warnings: list[str]


@dataclass
class Command:
    arguments: list[str]
    # A passphrase goes by the environment, since other users can read a command line.
    passphrase: str = field(default="", repr=False)

    def run(self, progress: Callable[[str, float], None], cancelled: Callable[[], bool]) -> Reply:
        events: list[dict[str, Any]] = []
        with tempfile.TemporaryFile() as output:
            with self._start(output) as process:
                reader = threading.Thread(target=_read_events, args=(process.stderr, events, progress))
                reader.start()
                _wait(process, reader, cancelled)
            output.seek(0)
            if process.returncode in _DONE:
                return Reply(self._parse(output), [e["brief"] for e in events if e["kind"] == "warning"])
        if cancelled():
            raise Cancelled
        raise _failure(process.returncode, events)

    def _start(self, output: IO[bytes]) -> subprocess.Popen[bytes]:
        try:
            return subprocess.Popen(
                self.arguments,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=subprocess.PIPE,
                env={**os.environ, "SATCHEL_PASSPHRASE": self.passphrase},
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        except (OSError, ValueError) as error:
            raise Failure(_("{program} could not be started: {why}").format(program=self.arguments[0], why=error)) from error

    def _parse(self, output: IO[bytes]) -> Any:
        try:
            return json.load(output)
        except ValueError as error:
            raise Failure(_("{program} does not answer as satchel does.").format(program=self.arguments[0])) from error


def list_option(flag: str, names: list[str]) -> str:
    """Returns an option that takes a list, which satchel reads as a line of CSV."""
    line = io.StringIO()
    csv.writer(line, lineterminator="", quoting=csv.QUOTE_ALL).writerow(names)
    return f"--{flag}={line.getvalue()}"


def _read_events(lines: IO[bytes], events: list[dict[str, Any]], progress: Callable[[str, float], None]) -> None:
    for line in lines:
        try:
            event = json.loads(line)
            kind, text = event["kind"], event["text"]
        except (ValueError, KeyError, TypeError):
            events.append({"kind": "other", "text": line.decode(errors="replace").strip()})
            continue
        if kind == "progress":
            progress(text, event.get("done", 0) / event["total"] if "total" in event else 0)
        else:
            events.append({"brief": text, **event})


def _wait(process: subprocess.Popen[bytes], reader: threading.Thread, cancelled: Callable[[], bool]) -> None:
    while reader.is_alive() and not cancelled():
        reader.join(0.1)
    if cancelled() and process.stdin:
        # Under --supervised, satchel stops when its input ends.
        process.stdin.close()
    try:
        process.wait(_GRACE if cancelled() else None)
    except subprocess.TimeoutExpired:
        process.kill()


def _failure(status: int, events: list[dict[str, Any]]) -> Failure:
    errors = [e for e in events if e["kind"] == "error"]
    if errors:
        return Failure("\n".join(e["brief"] for e in errors), errors[0].get("needs", ""))
    # A crash prints a long trace, of which the first line says what happened.
    said = next((e["text"] for e in events if e["kind"] == "other"), "")
    return Failure(_("satchel ended unexpectedly, with status {status}. {said}").format(status=status, said=said).strip())
