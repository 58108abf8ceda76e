"""The errors that users are meant to see."""

from collections.abc import Iterable
from difflib import get_close_matches


class NosomapError(ValueError):
    """A mistake in the user's input. The message names the cause and the fix."""


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the known word nearest to `word`, or else all of them."""
    choices = sorted(known)
    if nearest := get_close_matches(word.lower(), choices, n=1):
        return f"Did you mean '{nearest[0]}'?"
    return f"Choose from: {', '.join(choices)}." if choices else "There are none yet."


class Interrupted(NosomapError):
    """Work stopped for a cause outside the job. Its checkpoints stay, and it can be resumed."""


class Cancelled(Interrupted):
    """Somebody asked for the work to stop."""
