"""One call of the library, which Ctrl-C can end.

Python handles a signal only between two steps of its main thread. So the library works on a
thread of its own, while the caller's waits, and runs the callbacks.
"""

import _thread
import ctypes
import weakref
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

from ._library import Error, Request, decode, library


class Handle:
    """Owns a convcheck_result."""

    def __init__(self, address: int | None) -> None:
        self.address = address
        finalizer: Any = weakref.finalize(self, library.convcheck_result_free, address)
        finalizer.atexit = False

    def text(self, what: str) -> str | None:
        text = getattr(library, f"convcheck_result_{what}")(self.address)
        return None if text is None else decode(text)


class Call:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._switch = ctypes.c_ubyte()
        self._errands: SimpleQueue[Callable[[], None] | Handle] = SimpleQueue()
        self._done: SimpleQueue[None] = SimpleQueue()
        self._working = _thread.allocate_lock()
        request.cancel = ctypes.pointer(self._switch)

    def callback(self, function: Callable[..., None]) -> Callable[..., None]:
        """Gives what the library's thread may call to have `function` run by the caller's."""
        errands, done, switch = self._errands, self._done, self._switch

        def hand_over(*arguments: Any) -> None:
            if not switch.value:
                errands.put(lambda: function(*arguments))
                done.get()

        return hand_over

    def _work(self, entry: Any, arguments: tuple[Any, ...]) -> None:
        with self._working:
            self._errands.put(Handle(entry(self._request, *arguments)))

    def perform(self, entry: Any, *arguments: Any) -> Handle:
        """The thread holds this object, and so all that is lent, for as long as it works."""
        try:
            _thread.start_new_thread(self._work, (entry, arguments))
            while not isinstance(errand := self._errands.get(), Handle):
                errand()
                self._done.put(None)
        except BaseException:
            library.convcheck_cancel(self._switch)
            self._done.put(None)
            with self._working:
                raise
        if (error := errand.text("error")) is not None:
            raise Error(error)
        return errand
