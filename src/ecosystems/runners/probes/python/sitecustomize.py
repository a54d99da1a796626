"""Every Python program of a watched command loads this first. If pytest is imported, it gains a plugin.

PYTEST_PLUGINS and PYTEST_ADDOPTS would stop a pytest whose command sets PYTHONPATH anew.
"""
import os
import sys


def start(here):
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != here]
    try:
        with open(os.path.join(here, "pawl_pytest.py")) as source:
            # Code without a file counts in no report of coverage.
            exec(compile(source.read(), "<pawl>", "exec"), {"__name__": "pawl", "FOLDER": os.path.dirname(here)})
    except Exception:
        pass
    # This file hides the user's own, or the system's.
    own = sys.modules.pop("sitecustomize")
    try:
        import sitecustomize  # noqa: F401
    except ImportError:
        pass
    finally:
        sys.modules.setdefault("sitecustomize", own)


start(os.path.dirname(os.path.abspath(__file__)))
