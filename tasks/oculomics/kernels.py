"""Compiling the inner loops with Numba, once for each installation.

Numba notices only changes to a kernel's own file, so keep the kernels that it calls there too. Give
those `forceinline` if they use fast maths, or a first run would round differently from later ones.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import caching
from numba.core.runtime.nrt import rtsys

F = TypeVar("F", bound=Callable[..., Any])


class _Cache(caching.FunctionCache):
    """Numba's own imports its whole compiler, and SciPy, to load code that needs neither.

    That is a sixth of a small command's time. This uses internals, so Numba's version is capped.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)  # type: ignore[no-untyped-call]


def kernel(**options: Any) -> Callable[[F], F]:
    """`numba.njit`, cached and without the GIL."""

    def compiled(function: F) -> F:
        dispatcher: Any = numba.njit(nogil=True, **options)(function)
        dispatcher._cache = _Cache(function)  # type: ignore[no-untyped-call]
        return cast(F, dispatcher)

    return compiled
