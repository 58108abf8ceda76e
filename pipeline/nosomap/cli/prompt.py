"""The SQL prompt. Its history stays in memory, since queries can name patients."""

import re
import sys

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.filters import Condition

from nosomap.api.workspace import Workspace
from nosomap.cli.query_results import answer
from nosomap.errors import NosomapError
from nosomap.storage.session import Session

_HELP = """End a query with a semicolon. Tab completes names.
  .tables            the tables of every dataset and run
  DESCRIBE a.table;  its columns
  FROM presets;      the code presets, for in_preset(icd_version, code, 'bipolar')
  .quit              or Ctrl-D"""
_TABLES = "SELECT table_schema, table_name FROM information_schema.tables ORDER BY ALL"
_NAMES = """
    SELECT DISTINCT unnest([table_schema, table_name, column_name]) FROM information_schema.columns
    UNION SELECT function_name FROM duckdb_functions() WHERE NOT internal
    ORDER BY 1"""
_QUIT = (".quit", ".exit", "quit", "exit", "\\q")


def _is_whole(text: str) -> bool:
    text = text.strip()
    ended = re.search(r";\s*(--[^\n']*)?$", text) is not None
    return not text or ended or text.startswith(".") or text in _QUIT


def prompt(workspace: Workspace, form: str | None) -> None:
    print(f"{workspace.store.root}\n{_HELP}", file=sys.stderr)
    with workspace.session() as db:
        lines: PromptSession[str] = PromptSession(
            "sql> ",
            multiline=Condition(lambda: not _is_whole(lines.default_buffer.text)),
            prompt_continuation="...> ",
            completer=WordCompleter([row[0] for row in db.rows(_NAMES)], ignore_case=True),
            complete_while_typing=False,
        )
        while True:
            try:
                text = lines.prompt().strip()
                if text.rstrip(";") in _QUIT:
                    return
                _respond(workspace, db, text, form)
            except NosomapError as error:
                print(f"Error: {error}", file=sys.stderr)
            except KeyboardInterrupt:
                continue
            except EOFError:
                return


def _respond(workspace: Workspace, db: Session, text: str, form: str | None) -> None:
    db.follow(workspace.store.schemas())  # A run may have finished meanwhile.
    if text.rstrip(";") == ".tables":
        answer(db, _TABLES, form)
    elif text.startswith("."):
        print(_HELP, file=sys.stderr)
    elif text:
        answer(db, text, form)
