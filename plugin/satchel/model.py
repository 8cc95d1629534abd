"""The parts of satchel's JSON that the plugin reads. docs/commands.md describes them all."""

from __future__ import annotations

from typing import TypedDict


class Layer(TypedDict, total=False):
    name: str
    schema: str
    table: str
    key: list[str]
    geometry: str
    crs: str
    by_area: bool
    mode: str


class Choice(TypedDict, total=False):
    label: str
    question: str
    command: list[str]


class Problem(TypedDict, total=False):
    kind: str
    subject: str
    text: str
    brief: str
    choices: list[Choice]


class MissingFile(TypedDict):
    layer: str
    key: str
    path: str
    text: str


class Files(TypedDict, total=False):
    missing: int


class Arrival(TypedDict):
    at: str
    loaded: int
    changed: int


class Remote(TypedDict):
    name: str
    box: str


class Status(TypedDict, total=False):
    name: str
    role: str
    admin: bool
    layers: int
    headline: str
    attention: bool
    conflicts: int
    unsent: int
    unacknowledged: int
    last_sync: str
    last_error: str
    arrived: Arrival
    problems: list[Problem]
    notes: list[str]
    projects: list[str]
    files: Files
    missing_files: list[MissingFile]
    remotes: list[Remote]


class Change(TypedDict, total=False):
    layer: str
    key: str
    op: str
    before: dict[str, object] | None
    after: dict[str, object] | None
    shapes: dict[str, str]
    conflict: str
    removed: bool


class Value(TypedDict, total=False):
    text: str
    placeholder: bool


class Column(TypedDict):
    name: str
    base: Value | None
    unit: Value | None
    central: Value | None
    by_unit: bool
    by_central: bool
    differs: bool
    typeable: bool


class Versions(TypedDict):
    base: dict[str, object] | None
    unit: dict[str, object] | None
    current: dict[str, object] | None


class TiedEdit(Change, total=False):
    current: dict[str, object] | None
    text: str


class Together(TypedDict):
    edits: list[TiedEdit]
    count: int
    undoes: list[Change]
    undo_count: int
    followers: list[Change]
    follower_count: int


class Conflict(TypedDict, total=False):
    id: str
    layer: str
    key: str
    unit: str
    reason: str
    resolution: str
    code: str
    group: str
    together: Together
    mergeable: bool
    copyable: bool
    shown: str
    rows: Versions
    columns: list[Column]


class Revision(TypedDict, total=False):
    made: str
    unit: str
    login: str
    roles: list[str]
    note: str
    feature: Change


class Stick(TypedDict):
    box: str
    waiting: int


class Imported(TypedDict, total=False):
    outcome: str
    in_use: bool
    conflicts: int


class Visit(TypedDict):
    imported: list[Imported]
    exported: list[dict[str, object]]
