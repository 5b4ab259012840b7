"""Stopping on a signal: at once, or while a stage trains, once its step is saved."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType


class Stopped(SystemExit):
    """Ends the command, sweep and all, with the status that a shell gives for the signal."""

    def __init__(self, number: int) -> None:
        super().__init__(128 + number)
        self.number = number


class Signals:
    """Under submitit, its own signal stops the job and then requeues it.

    SIGTERM then only asks for a checkpoint, since SLURM sends it both to cancel a job and before preempting one.
    """

    def __init__(self) -> None:
        self.received, self.wants_checkpoint = 0, False
        self.deferring = False  # the trainer will stop at its next step
        self.children: list[int] = []  # processes that are sent each signal too
        self.requeue = 0
        if "SUBMITIT_EXECUTOR" in os.environ:
            self.requeue = getattr(signal, f"SIG{os.environ.get('SUBMITIT_PREEMPT_SIGNAL', 'USR2')}")
        self._numbers = [number for number in (signal.SIGINT, signal.SIGTERM, self.requeue) if number]
        self._when = 0.0

    def install(self) -> None:
        if threading.current_thread() is threading.main_thread():
            for number in self._numbers:
                signal.signal(number, self._handle)

    def _handle(self, number: int, _: FrameType | None) -> None:
        for child in self.children:
            with suppress(ProcessLookupError):
                os.kill(child, number)
        if self.requeue and number == signal.SIGTERM:
            self.wants_checkpoint = True
        elif not self.received:
            self.received, self._when = number, time.monotonic()
            if not self.deferring:
                raise Stopped(number)
        elif number == signal.SIGINT and time.monotonic() > self._when + 2:  # a second Ctrl-C, not the first's echo
            raise Stopped(number)

    @contextmanager
    def handled(self) -> Iterator[None]:
        previous = {number: signal.getsignal(number) for number in self._numbers}
        self.install()
        try:
            yield
        except Stopped as stop:
            if stop.number == self.requeue and callable(requeue := previous[self.requeue]):
                requeue(stop.number, None)
            raise
        finally:
            if threading.current_thread() is threading.main_thread():
                for number, handler in previous.items():
                    signal.signal(number, handler)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """After a signal, an error is the stop's doing: another of the job's processes has gone first."""
        try:
            yield
        except Exception as error:
            if self.received:
                raise Stopped(self.received) from error
            raise
