"""The only package that knows Numba's options."""

from sojourn._jit.hints import prefetch
from sojourn._jit.kernels import helper, kernel

__all__ = ["helper", "kernel", "prefetch"]
