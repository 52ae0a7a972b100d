"""Checks the convolutions of ONNX models against a float64 reference, and names what is wrong.

    convcheck.check_module(net, (x,)).assert_passed()

Options are the command's, as keywords: `rtol=1e-3`, `search_time=5`, `strict=True`.
"""

from ._calls import check, diff, run, test
from ._library import Error, library
from ._module import check_module
from ._result import Result

__all__ = ["Error", "Result", "check", "check_module", "diff", "run", "test"]
__version__: str = library.convcheck_version().decode()
