"""Tells the user, on standard error, what a run is doing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console

from nosomap.storage.attempts import Attempt


class Progress:
    """A bar per stage on a terminal, and lines there and in the attempt's log."""

    def __init__(self, attempt: Attempt | None = None, *, quiet: bool = False) -> None:
        self._attempt = attempt
        self._console = Console(
            stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False
        )

    def say(self, text: str) -> None:
        if self._attempt:
            self._attempt.say(text)
        self._console.print(text, soft_wrap=True)

    @contextmanager
    def stage(self, name: str, kept: int, total: int) -> Iterator[Callable[[], None]]:
        """Yield a function to call as each task finishes."""
        from rich.progress import BarColumn, MofNCompleteColumn, TextColumn, TimeElapsedColumn
        from rich.progress import Progress as Bars

        columns = TextColumn(f"{name:<12}"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
        shown = self._console.is_terminal or self._console.is_jupyter
        with Bars(*columns, console=self._console, transient=True, disable=not shown) as bars:
            bar = bars.add_task(name, total=total, completed=kept)

            def advance(steps: int = 1) -> None:
                bars.advance(bar, steps)
                if self._attempt:
                    self._attempt.reached(name, int(bars.tasks[0].completed), total)

            advance(0)
            yield advance
