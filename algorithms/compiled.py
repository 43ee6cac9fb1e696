"""The one way in which hot loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_KERNEL = {"cache": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile on first call, cache on disk, and run without the interpreter lock."""
    return cast(Function, numba.njit(**_KERNEL)(function))


def inlined(function: Function) -> Function:
    """Compile a small helper into its callers, so that passing it arrays costs nothing."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))


def borrowing_kernel(function: Function) -> Function:
    """A kernel that makes no array, and so spares itself the counting of references to any."""
    return cast(Function, numba.njit(_nrt=False, **_KERNEL)(function))


def borrowing_part(function: Function) -> Function:
    """A helper of borrowing kernels, merged into them. Python cannot call it."""
    options = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(_nrt=False, error_model="numpy", **options)(function))


def address_of(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    """For an intrinsic: the address of an element of a contiguous array."""
    return builder.gep(context.make_array(kind)(context, builder, array).data, [offset])
