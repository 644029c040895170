"""Where compiled kernels are kept between runs. The cache only saves time, so no fault in it may stop a run.

This builds on Numba's private classes, which is why pyproject.toml gives Numba an upper bound.
"""

import os
import stat
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core import caching
from numba.core.runtime import rtsys


class _ReadOnlyInstallLocator(caching._SourceFileBackedLocatorMixin, caching._CacheLocator):
    """The last resort, when neither the package nor the home folder can be written to, as in a hardened container."""

    def __init__(self, function: Callable, source: str) -> None:
        self._py_file = source
        self._lineno = function.__code__.co_firstlineno
        self._folder = Path(source).with_name("__pycache__")
        # A kernel that was compiled while the image was built is read from where it lies.
        was_compiled = any(self._folder.glob(f"{Path(source).stem}.{function.__qualname__}-*.nbi"))
        if not was_compiled and (temporary := _private_temporary_folder()):
            self._folder = temporary / self.get_suitable_cache_subpath(source)

    def get_cache_path(self) -> str:
        return str(self._folder)

    @classmethod
    def from_function(cls, function: Callable, source: str) -> "_ReadOnlyInstallLocator":
        return cls(function, source)


def _private_temporary_folder() -> Path | None:
    """Cache files are code, so a folder that another user could have written to is not used."""
    try:
        folder = Path(tempfile.gettempdir(), f"kwsdecode-kernels-{os.getuid()}")
        folder.mkdir(mode=0o700, exist_ok=True)
        status = folder.lstat()
    except (OSError, AttributeError):  # Windows has no getuid
        return None
    is_private = stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid() and not status.st_mode & 0o077
    return folder if is_private else None


class _Storage(caching.CompileResultCacheImpl):
    _locator_classes = [*caching.CompileResultCacheImpl._locator_classes, _ReadOnlyInstallLocator]


class KernelCache(caching.FunctionCache):
    _impl_class = _Storage

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba's own first imports all that it could compile, SciPy included, which is a third of a short run."""
        rtsys.initialize(context)
        try:
            return self._load_overload(signature, context)
        except Exception:  # unpickling an empty or damaged file can raise almost anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):  # the disk is full or read-only, or a damaged index could not be cleared
            self._save_overload(signature, compiled)
