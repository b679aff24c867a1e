"""Starts a container's command as a plain process, and runs its health check as ECS would."""

import subprocess
from contextlib import contextmanager

from tenacity import Retrying, retry_if_result, stop_after_delay, wait_fixed


class Container:
    """`ports` maps the template's fixed ports to free ones, so that tests can run side by side."""

    def __init__(self, definition, workdir, env, ports):
        self._ports = ports
        kind, *self._check = definition["HealthCheck"]["Command"]
        assert kind == "CMD"
        self._definition = definition
        self._place = {"cwd": workdir, "env": {name: self.moved(value) for name, value in env.items()}}

    def moved(self, text):
        for fixed, free in self._ports.items():
            text = (
                str(free) if text == str(fixed) else text.replace(f"127.0.0.1:{fixed}/", f"127.0.0.1:{free}/")
            )
        return text

    def is_healthy(self):
        check = list(map(self.moved, self._check))
        timeout = self._definition["HealthCheck"]["Timeout"]
        try:
            return not subprocess.run(check, capture_output=True, timeout=timeout, **self._place).returncode
        except subprocess.TimeoutExpired:
            return False

    @contextmanager
    def running(self, command):
        assert not self.is_healthy()
        self.process = subprocess.Popen(list(map(self.moved, command)), **self._place)
        try:
            Retrying(
                retry=retry_if_result(lambda healthy: not healthy and self.process.poll() is None),
                stop=stop_after_delay(self._definition["HealthCheck"]["StartPeriod"]),
                wait=wait_fixed(0.3),
            )(self.is_healthy)
            assert self.process.poll() is None
            yield self
        finally:
            self.process.terminate()
            self.process.wait(self._definition.get("StopTimeout", 30))
