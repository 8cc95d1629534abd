"""The main panel: where the node stands, its troubles with their remedies, and the list of features."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from qgis.gui import QgisInterface, QgsDockWidget
from qgis.PyQt.QtWidgets import QComboBox, QFrame, QHBoxLayout, QProgressBar, QScrollArea, QVBoxLayout, QWidget

from . import editing, layers, nodes, project, setup
from .listing import Listing
from .model import Choice, Problem
from .process import Failure
from .program import NoProgram
from .sync import sync, sync_closed
from .widgets import ask, button, label, tooltip, warn
from .words import _, sentence, when
from .workspace import State, Workspace

if TYPE_CHECKING:
    from .runner import Flow


@dataclass
class _Card:
    text: str
    # Each button is its text, and the flow that it starts.
    buttons: list[tuple[str, Callable[[], Flow[None]]]]
    is_trouble: bool = True


class Panel(QgsDockWidget):
    def __init__(self, iface: QgisInterface, workspace: Workspace) -> None:
        super().__init__("satchel")
        self.setObjectName("satchelPanel")
        self._iface, self._workspace = iface, workspace
        self._known: list[nodes.Node] = []
        self._node = QComboBox()
        self._node.activated.connect(lambda at: workspace.runner.start(_("Reading"), workspace.switch(self._known[at])))
        self._sync = button(_("Sync"), lambda: workspace.runner.start(_("Syncing"), sync(iface, workspace)))
        self.headline, self._last = label(bold=True), label()
        self._progress, self._step, self._bar = QWidget(), label(), QProgressBar()
        self.cards = QWidget()
        self.listing = Listing(iface.mapCanvas(), workspace)
        self._lay_out()
        workspace.changed.connect(self.update_state)
        workspace.runner.changed.connect(self._show_work)
        workspace.runner.stepped.connect(self._show_step)
        self.update_state()

    def _lay_out(self) -> None:
        top = QHBoxLayout()
        top.addWidget(self._node, 1)
        top.addWidget(self._sync, 1)
        progress = QVBoxLayout(self._progress)
        progress.setContentsMargins(0, 0, 0, 0)
        for widget in (self._step, self._bar, button(_("Cancel"), self._workspace.runner.cancel)):
            progress.addWidget(widget)
        QVBoxLayout(self.cards).setContentsMargins(0, 0, 0, 0)
        content = QWidget()
        column = QVBoxLayout(content)
        column.addLayout(top)
        for widget in (self.headline, self._last, self._progress, self.cards):
            column.addWidget(widget)
        column.addWidget(self.listing, 1)
        self.listing.setMinimumHeight(160)
        self.setWidget(QScrollArea())
        self.widget().setFrameShape(QFrame.Shape.NoFrame)
        self.widget().setWidgetResizable(True)
        self.widget().setWidget(content)
        self.setMinimumWidth(300)

    def update_state(self) -> None:
        node, state = self._workspace.node, self._workspace.state
        self._known = nodes.known()
        self._node.clear()
        self._node.addItems([each.label for each in self._known])
        self._node.setToolTip(tooltip(f"{node.database}\n{node.folder}") if node else "")
        self._node.setVisible(bool(node))
        self._sync.setVisible(bool(node))
        self.headline.setText(state.status["headline"] if state else "")
        self.headline.setStyleSheet("color: #c4161c" if state and state.status["attention"] else "")
        self.headline.setVisible(bool(state))
        last = state.status.get("last_sync") if state else None
        self._last.setText(_("Last answer from central: {time}").format(time=when(last)) if last else "")
        self._last.setVisible(bool(last))
        self._show_cards(self._cards())
        self.listing.show_state(state)
        self._show_work()

    def _show_work(self) -> None:
        title = self._workspace.runner.title
        self._progress.setVisible(bool(title))
        self._step.setText(title)
        self._bar.setRange(0, 0)
        for widget in (self._node, self._sync, self.cards):
            widget.setEnabled(not title)

    def _show_step(self, step: str, share: float) -> None:
        self._step.setText(sentence(step))
        self._bar.setRange(0, 100 if share else 0)
        self._bar.setValue(int(100 * share))

    def _show_cards(self, cards: Iterable[_Card]) -> None:
        while old := self.cards.layout().takeAt(0):
            old.widget().hide()
            old.widget().deleteLater()
        for card in cards:
            frame = QFrame()
            frame.setFrameShape(QFrame.Shape.StyledPanel)
            frame.setObjectName("card")
            if card.is_trouble:
                frame.setStyleSheet("#card { border: 1px solid #c4161c; border-left-width: 4px; }")
            column = QVBoxLayout(frame)
            column.addWidget(label(sentence(card.text)))
            for text, flow in card.buttons:
                column.addWidget(button(text, partial(self._start, text, flow)))
            self.cards.layout().addWidget(frame)

    def _start(self, title: str, flow: Callable[[], Flow[None]]) -> None:
        self._workspace.runner.start(title, flow())

    def _cards(self) -> list[_Card]:
        iface, workspace = self._iface, self._workspace
        node, trouble = workspace.node, workspace.trouble
        if not node:
            join = _("Join a network…"), partial(setup.join, iface, workspace)
            existing = _("Use a node that exists…"), partial(setup.choose_node, iface, workspace)
            return [_Card(_("To start, you need an invite from your administrator."), [join, existing], False)]
        if isinstance(trouble, NoProgram):
            return [_Card(str(trouble), [(_("Choose the program…"), partial(setup.choose_program, iface, workspace))])]
        if trouble:
            card = _Card(str(trouble), [(_("Try again"), workspace.read)])
            if not node.is_postgres and not os.path.isfile(node.database):
                card.buttons.append((_("Find the GeoPackage…"), partial(setup.choose_database, iface, workspace)))
            return [card]
        return self._cards_of(workspace.state, node) if workspace.state else []

    def _cards_of(self, state: State, node: nodes.Node) -> list[_Card]:
        cards = [self._card_for(problem, state) for problem in state.status["problems"]]
        if "last_error" in state.status:
            advice = _("Nothing is lost: its sender repeats everything until that has arrived.")
            cards.append(_Card(f"{state.status['last_error']}\n{advice}", [(_("I have seen this"), self._dismiss)]))
        projects = state.status.get("projects", [])
        if projects and not layers.of_node(node):
            buttons: list[tuple[str, Callable[[], Flow[None]]]] = [
                (_("Open {name}").format(name=os.path.basename(path)), partial(self._open_project, path)) for path in projects
            ]
            cards.append(_Card(_("None of these layers is on the map."), buttons, False))
        if project.newer(self._workspace):
            cards.append(_Card(_("A new version of the project has come."), [(_("Open it"), self._reopen_project)], False))
        return cards

    def _card_for(self, problem: Problem, state: State) -> _Card:
        card = _Card(problem.get("brief", problem["text"]), [])
        for choice in problem.get("choices", []):
            card.buttons.append((choice["label"], partial(self._remedy, problem, choice)))
        # The subject of a missing photo is its layer, and that of a published file its path.
        if problem["kind"] == "file" and problem["subject"] not in state.layers and not state.is_central:
            card.buttons.append((_("Sync with the project closed"), partial(sync_closed, self._iface, self._workspace)))
        return card

    def _reopen_project(self) -> Flow[None]:
        project.reopen(self._iface, project.newer(self._workspace))
        yield from self._workspace.read()

    def _open_project(self, path: str) -> Flow[None]:
        project.open_own(self._iface, path)
        yield from self._workspace.read()

    def _dismiss(self) -> Flow[None]:
        # The same command also ends the problems of a restore and of dropped edits, which have cards of their own.
        yield from self._workspace.read()
        kinds = {problem["kind"] for problem in self._workspace.ready().status["problems"]}
        if "restored" in kinds:
            raise Failure(_("See to what the restore has lost first."))
        if "dropped" in kinds:
            raise Failure(_("See to the dropped edits first."))
        yield from self._workspace.call("status", "--seen")
        yield from self._workspace.read()

    def _remedy(self, problem: Problem, choice: Choice) -> Flow[None]:
        workspace, node = self._workspace, self._workspace.current()
        editing.save_or_discard(self._iface, node)
        if "question" in choice:
            ask(self._iface, choice["question"], choice["label"])
        yield from workspace.read()
        if problem not in workspace.ready().status["problems"]:
            raise Failure(_("That has changed since it was shown, so nothing was done. Look at it again."))
        with editing.paused(self._iface, node):
            reply = yield from workspace.call(*choice["command"])
        warn(self._iface, reply.warnings)
        yield from workspace.read()
