"""`uvx` and `npx` that download nothing, so that a recipe's commands run as they are written."""

import shlex

from tests.programs import program

_RUNNER = """\
while :; do case $1 in --with|--python) shift 2;; -y) shift;; *) break;; esac; done
package=${1##*/}; shift
exec "${0%/*}/$package" "$@"
"""


class Runners:
    """A folder to use as PATH. A package runs only at the version that is installed."""

    def __init__(self, folder):
        self.folder = folder
        for name in ("uvx", "npx"):
            self._write(name, _RUNNER)

    def script(self, name, *command):
        return self._write(name, f'exec {shlex.join(map(str, command))} "$@"\n')

    def package(self, name, *command, called=None):
        """Makes `NAME@VERSION` run the installed program, or `command` in its place."""
        path = program(name)
        for folder in path.parent.parent.glob(f"{name}-[0-9]*"):
            self.script(f"{called or name}@{folder.name.removeprefix(f'{name}-')}", *(command or [path]))

    def _write(self, name, text):
        path = self.folder / name
        path.write_text(f"#!/bin/sh\n{text}")
        path.chmod(0o755)
        return path
