"""Keeps a worktree's tests from importing the user's checkout.

An editable install points there, and would supply any module that the worktree no longer has.
"""

from __future__ import annotations

import os
import sys

# Every Python that the tests start reads this file, so it imports as little as it can.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

CHECKOUT = os.path.join(os.path.realpath(os.environ.get("SDD_CHECKOUT", os.devnull)), "")
# An environment in the checkout may have a standard library of its own.
STANDARD = os.path.join(os.path.dirname(os.path.realpath(os.__file__)), "")


def is_checkouts_source(origin: str) -> bool:
    path = os.path.realpath(origin)
    if not path.startswith(CHECKOUT) or path.startswith(STANDARD) or "site-packages" in path[len(CHECKOUT) :]:
        return False
    import subprocess

    # What git does not track, such as a compiled extension, is in no worktree and may be borrowed.
    listed = subprocess.run(["git", "ls-files", "--", path], cwd=CHECKOUT, stdout=subprocess.PIPE, check=False)
    return bool(listed.stdout)


class Fence:
    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is None:
                continue
            if spec.has_location and spec.origin and is_checkouts_source(spec.origin):
                why = f"the only one is {spec.origin}, outside the worktree under test"
                raise ModuleNotFoundError(f"No module named {name!r}: {why}", name=name)
            return spec
        return None


sys.meta_path.insert(0, Fence())

# This file hides the environment's own of the same name.
sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
ours = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError:
    sys.modules[__name__] = ours
