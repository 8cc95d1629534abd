"""Runs flows one at a time, without blocking QGIS.

A flow is a generator. It runs on QGIS's own thread, so it can ask questions and touch layers. Whatever takes time it
yields as a Job, which runs in a background task, and it goes on with that job's result or exception.
"""

from __future__ import annotations

import traceback
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from qgis.core import Qgis, QgsApplication, QgsMessageLog, QgsTask
from qgis.PyQt.QtCore import QObject, Qt, pyqtSignal

from .process import Cancelled, Failure
from .words import _


@dataclass
class Job:
    """work is given a function to report its step and its share done, and one that says whether to stop."""

    work: Callable[[Callable[[str, float], None], Callable[[], bool]], object]


T = TypeVar("T")
if TYPE_CHECKING:
    from typing import TypeAlias

    Flow: TypeAlias = Generator[Job, Any, T]


class _Task(QgsTask):
    stepped = pyqtSignal(str, float)
    ended = pyqtSignal()

    def __init__(self, title: str, job: Job) -> None:
        flags = QgsTask.Flag.CanCancel | QgsTask.Flag.CancelWithoutPrompt
        # From QGIS 3.26 on, a task can end with no notice from the desktop, and stay out of the status bar.
        for name in ("Silent",) if title else ("Silent", "Hidden"):
            flags |= getattr(QgsTask.Flag, name, QgsTask.Flag.CanCancel)
        super().__init__(title or "satchel", flags)
        self.job = job
        self.result: object = None
        self.error: Exception | None = Cancelled()
        self._is_over = False

    def stop(self) -> None:
        # QGIS deletes a task that has finished, perhaps before its flow has gone on.
        if not self._is_over:
            self.cancel()

    def run(self) -> bool:
        try:
            self.result = self.job.work(self._report, self.isCanceled)
            self.error = None
        except Exception as error:  # noqa: BLE001
            self.error = error
        return True

    def _report(self, step: str, share: float) -> None:
        self.setProgress(100 * min(share, 1))
        self.stepped.emit(step, min(share, 1))

    def finished(self, _succeeded: bool) -> None:
        self._is_over = True
        self.ended.emit()


class Runner(QObject):
    # changed says that a flow has started or ended.
    changed = pyqtSignal()
    stepped = pyqtSignal(str, float)
    failed = pyqtSignal(str)

    def __init__(self) -> None:
        super().__init__()
        self._flows: list[tuple[str, Flow[None]]] = []
        self._task: _Task | None = None

    @property
    def idle(self) -> bool:
        return not self._flows

    @property
    def title(self) -> str:
        """Names the work that the user waits for. It is empty if there is none."""
        return next((title for title, _flow in self._flows if title), "")

    def start(self, title: str, flow: Flow[None]) -> None:
        """Queues a flow. One with no title is housekeeping, for which nobody waits."""
        if self.signalsBlocked():
            return
        self._flows.append((title, flow))
        self.changed.emit()
        if len(self._flows) == 1:
            self._advance(None, None)

    def cancel(self) -> None:
        """Stops the work that the user waits for."""
        self._flows[1:] = [(title, flow) for title, flow in self._flows[1:] if not title]
        if self._task and self._flows[0][0]:
            self._task.stop()
        self.changed.emit()

    def cancel_housekeeping(self) -> None:
        if self._task and not self._flows[0][0]:
            self._task.stop()

    def close(self) -> None:
        """Stops all work. The flows run their finally blocks, and yield nothing more."""
        self.blockSignals(True)
        if self._task:
            self._task.stop()
        self._task = None
        flows, self._flows = self._flows, []
        for _title, flow in flows:
            flow.close()

    def _advance(self, result: object, error: Exception | None) -> None:
        while self._flows:
            title, flow = self._flows[0]
            job = self._step(flow, result, error)
            if job:
                self._task = _Task(title, job)
                self._task.stepped.connect(self.stepped)
                # The flow may open a dialog or a project, which must not happen inside the task manager.
                self._task.ended.connect(self._resume, Qt.ConnectionType.QueuedConnection)
                QgsApplication.taskManager().addTask(self._task)
                return
            del self._flows[:1]
            result, error = None, None
            self.changed.emit()

    def _step(self, flow: Flow[None], result: object, error: Exception | None) -> Job | None:
        try:
            return flow.throw(error) if error else flow.send(result)
        except (StopIteration, Cancelled):
            pass
        except (Failure, OSError) as failure:
            self.failed.emit(str(failure))
        except Exception as fault:  # noqa: BLE001
            QgsMessageLog.logMessage(traceback.format_exc(), "satchel", Qgis.MessageLevel.Info)
            self.failed.emit(_("The plugin has failed: {why}. The log messages have the details.").format(why=fault))
        return None

    def _resume(self) -> None:
        task, self._task = self._task, None
        if task:
            self._advance(task.result, task.error)
