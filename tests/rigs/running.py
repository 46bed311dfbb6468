"""The real `whotalks` command, running in a process of its own, and the socket that systemd would hold."""

import json
import os
import signal
import socket
import subprocess
import sys
import uuid
from contextlib import suppress
from pathlib import Path

from rigs.waiting import wait_for

TESTS = Path(__file__).parent.parent


def toml(settings):
    def pairs(table):
        return [f"{key} = {json.dumps(value, default=str)}" for key, value in table.items()]

    lines = pairs({key: value for key, value in settings.items() if not isinstance(value, dict)})
    for name, table in settings.items():
        lines += [f"[{name}]", *pairs(table)] if isinstance(table, dict) else []
    return "\n".join(lines) + "\n"


class Running:
    """`prelude` is Python to run first, such as putting a fake camera in place."""

    def __init__(self, folder, settings, *words, env=None, camera=None, prelude=""):
        folder.mkdir(exist_ok=True)
        self.config, self.state, self._log = folder / "config.toml", folder / "state", folder / "output"
        self.configure(settings)
        self._systemd = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        address = uuid.uuid4().hex
        self._systemd.bind(f"\0{address}")
        self._systemd.setblocking(False)
        sources = f"{TESTS}:{TESTS.parent / 'edge'}"
        self._env = (env or os.environ) | {"PYTHONPATH": sources, "NOTIFY_SOCKET": f"@{address}"}
        if camera:
            self._env |= {"OPENBLAS_NUM_THREADS": "1"}  # The fake loads NumPy before the command can set it.
            prelude += f"\nfrom rigs.picamera import install; install({str(camera.folder)!r})"
        # Tests that run in a script's background would otherwise pass on that Ctrl-C is ignored.
        prelude += "\nimport signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
        self.program = [sys.executable, "-c", f"{prelude}\nfrom whotalks.cli import main; main()"]
        self._words = words or ("run",)

    def configure(self, settings):
        self.config.write_text(toml({"device": "lab", "web": {"enabled": False}} | settings))

    def command(self, *words, input=b""):
        """Another command, with the same config and state, run to its end."""
        done = subprocess.run(self._line(words), env=self._env, capture_output=True, input=input, timeout=180)
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        return done

    def start(self):
        with self._log.open("a") as log:
            self.process = subprocess.Popen(
                self._line(self._words),
                env=self._env,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                bufsize=0,
            )

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(60)

    def output(self):
        return self._log.read_text()

    def wait_to_log(self, text, times=1):
        wait_for(lambda: self.output().count(text) >= times, f"{text!r} in the log")

    def notifications(self):
        """The lines sent to systemd since the last call."""
        lines = []
        with suppress(BlockingIOError):
            while True:
                lines += self._systemd.recv(4096).decode().splitlines()
        return lines

    def wait_to_notify(self, line):
        wait_for(lambda: line in self.notifications(), line)

    def _line(self, words):
        return [*self.program, *words, "--config", self.config, "--state-dir", self.state]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self._systemd.close()
        print(self.output())
