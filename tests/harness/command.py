"""Runs the real `collmbo` command, in an environment that holds only what the test gives it."""

import os
import subprocess
import sys
from pathlib import Path

COLLMBO = str(Path(sys.executable).with_name("collmbo"))
# A developer's own keys and settings must not reach the bot under test.
_INHERITED = ("PATH", "HOME", "LANG", "TMPDIR", "LITELLM_OFFLINE_MODE", "AWS_EC2_METADATA_DISABLED")


def environment(*parts, **variables):
    """Each part is a mapping of variables, or a stand-in that has one as `.env`."""
    merged = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    merged |= {"UV_PYTHON_DOWNLOADS": "never", "HOST": "127.0.0.1", "COLUMNS": "120"}
    for part in (*parts, variables):
        merged |= {name: str(value) for name, value in getattr(part, "env", part).items()}
    return merged


def collmbo(*arguments, cwd, env=None, typed=""):
    """Run one command to its end."""
    return subprocess.run(
        [COLLMBO, *arguments],
        cwd=cwd,
        env=environment(env or {}),
        input=typed,
        capture_output=True,
        text=True,
    )
