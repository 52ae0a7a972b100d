"""What a check found."""

import html
import json
from functools import cached_property
from typing import Any

from ._call import Handle
from ._library import library


class Result:
    """True only if everything passed. Printing it gives the report."""

    __module__ = "convcheck"

    verdict: str
    """The worst case's: pass, valid, skipped, fail, invalid, error or unchecked."""
    cause: str | None
    """The first explanation's, such as "kernel-flipped"."""
    node: str | None
    """The first explanation's, else the first divergence's."""
    module: str | None
    """After check_module: the submodule of that node, or else of the first invalid one."""

    def __init__(self, handle: Handle) -> None:
        self.verdict = handle.text("verdict") or ""
        self.cause, self.node, self.module = map(handle.text, ("cause", "node", "module"))
        self._passed: bool = library.convcheck_result_passed(handle.address)
        self._text = (handle.text("text") or "").strip("\n")
        self._json = handle.text("json") or ""
        self._html = handle.text("html") or ""

    @cached_property
    def json(self) -> dict[str, Any]:
        """The JSON report."""
        return json.loads(self._json)

    def assert_passed(self) -> None:
        """Raises an AssertionError with the report, unless everything passed."""
        __tracebackhide__ = True  # pytest then shows the caller's line
        if not self:
            raise AssertionError(f"{self!r}\n{self}")

    def __bool__(self) -> bool:
        return self._passed

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        parts = ((": ", self.cause), (" in ", self.node), (", module ", self.module))
        found = "".join(before + ascii(name)[1:-1] for before, name in parts if name)
        return f"<convcheck {self.verdict}{found}>"

    def _repr_html_(self) -> str:
        """In a frame, so that the page's style stays out of the notebook."""
        return (
            f'<iframe sandbox title="convcheck" srcdoc="{html.escape(self._html)}" style="'
            f'width:100%;height:{18 if self else 42}em;border:0;resize:vertical"></iframe>'
        )
