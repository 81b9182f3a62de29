"""The only package that knows Numba's options."""

from sojourn._jit.hints import prefetch
from sojourn._jit.kernels import helper, kernel, large_job

__all__ = ["helper", "kernel", "large_job", "prefetch"]
