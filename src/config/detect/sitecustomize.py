"""Keeps a worktree's tests from importing the user's checkout.

An editable install points there, and would supply any module that the worktree no longer has.
"""

import os
import sys

CHECKOUT = os.path.join(os.path.realpath(os.environ.get("SDD_CHECKOUT", os.devnull)), "")


def is_checkouts_source(origin):
    path = os.path.realpath(origin)
    if not path.startswith(CHECKOUT) or "site-packages" in path[len(CHECKOUT) :]:
        return False
    import subprocess

    # What git does not track, such as a compiled extension, is in no worktree and may be borrowed.
    return bool(subprocess.run(["git", "ls-files", "--", path], cwd=CHECKOUT, stdout=subprocess.PIPE).stdout)


class Fence:
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        for finder in sys.meta_path[sys.meta_path.index(cls) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is None:
                continue
            if spec.has_location and is_checkouts_source(spec.origin):
                why = "the only one is %s, outside the worktree under test" % spec.origin
                raise ModuleNotFoundError("No module named %r: %s" % (name, why), name=name)
            return spec


sys.meta_path.insert(0, Fence)

# This file hides the environment's own of the same name.
sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
ours = sys.modules.pop(__name__)
try:
    import sitecustomize
except ImportError:
    sys.modules[__name__] = ours
