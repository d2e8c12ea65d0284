"""Questions for the log."""

from collections.abc import Sequence
from typing import Any, TypedDict, Unpack

from hone import _command
from hone._options import LOG_KEYWORDS, File, given

Rows = list[dict[str, Any]]


class Filters(TypedDict, total=False):
    model: File | None
    task: str | None
    kind: str | None
    shape: str | None
    device: str | Sequence[str] | None
    threads: int | None
    job: str | Sequence[str] | None
    since: str | None
    until: str | None


class Log:
    """A log in a file, or a server's. Each method gives the rows of the `hone db` command of its name."""

    def __init__(
        self,
        db: File | None = None,
        *,
        server: str | None = None,
        ca: File | None = None,
        token_file: File | None = None,
    ) -> None:
        self._place = given({"db": db, "server": server, "ca": ca, "token_file": token_file}, LOG_KEYWORDS)

    def best(self, *, knob: str | Sequence[str] | None = None, **filters: Unpack[Filters]) -> Rows:
        """Each task's winning schedule. A `knob` gets a column of its own."""
        return self._ask("best", filters, knob=knob)

    def trials(
        self,
        *,
        status: str | None = None,
        limit: int | None = None,
        knob: str | Sequence[str] | None = None,
        **filters: Unpack[Filters],
    ) -> Rows:
        """Measured candidates. `status` may be "failed" for all but "ok", and `limit` keeps the newest."""
        return self._ask("trials", filters, status=status, limit=limit, knob=knob)

    def compare(self, **filters: Unpack[Filters]) -> Rows:
        """Two jobs or two devices, task by task. One job is held against the one before it."""
        return self._ask("compare", filters)

    def sql(self, query: str) -> Rows:
        """One statement, which can only read."""
        rows: Rows = _command.run(["db", "sql"], self._place, query)
        return rows

    def _ask(self, question: str, filters: Filters, **more: Any) -> Rows:
        options = given({**filters, **more}, Filters.__optional_keys__ | set(more))
        rows: Rows = _command.run(["db", question], self._place | options)
        return rows
