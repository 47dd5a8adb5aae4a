"""A program on a pseudo-terminal of its own, with a user who types and reads."""

import errno
import fcntl
import os
import pty
import re
import select
import struct
import termios
import time

from support import PATIENCE

CTRL_A, CTRL_C, CTRL_D, CTRL_R, BACKSPACE, LEFT, UP = "\x01", "\x03", "\x04", "\x12", "\x7f", "\x1b[D", "\x1b[A"
PROMPT = r"krpc> $"


class Terminal:
    def __init__(self, test, *arguments, env=None, **options):
        self.keyboard, screen = pty.openpty()
        test.addCleanup(os.close, self.keyboard)
        fcntl.ioctl(screen, termios.TIOCSWINSZ, struct.pack("4H", 50, 160, 0, 0))
        self.process = test.launch(
            "krpc-cluster",
            "sql",
            *arguments,
            env={"TERM": "xterm"} | (env or {}),
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(2, termios.TIOCSCTTY, 0),
            **{"stdin": screen, "stdout": screen, "stderr": screen} | options,
        )
        test.addCleanup(self.process.kill)
        os.close(screen)
        self.unread = b""

    def type(self, keys):
        os.write(self.keyboard, keys.encode())

    def expect(self, pattern):
        """Gives what is shown up to the end of the pattern's next match."""
        deadline = time.monotonic() + PATIENCE
        while not (match := re.search(pattern.encode(), self.unread)):
            shown = self.read(deadline)
            assert shown, f"no {pattern!r} in {self.unread[-2000:]!r}"
            self.unread += shown
        seen, self.unread = self.unread[: match.end()], self.unread[match.end() :]
        return seen.decode(errors="replace").replace("\r\n", "\n")

    def answer(self, keys):
        """Types at the prompt, and gives what is shown up to the next one."""
        self.type(keys)
        return self.expect(r"\n") + self.expect(PROMPT)

    def wait(self):
        """Gives the exit status, and leaves the last words for `expect`."""
        deadline = time.monotonic() + PATIENCE
        while shown := self.read(deadline):
            self.unread += shown
        return self.process.wait(PATIENCE)

    def read(self, deadline):
        ready = select.select([self.keyboard], [], [], max(0, deadline - time.monotonic()))[0]
        assert ready, f"the terminal is silent after {self.unread[-2000:]!r}"
        try:
            return os.read(self.keyboard, 1 << 16)
        except OSError as error:
            if error.errno != errno.EIO:  # The program has closed it.
                raise
            return b""
