"""Runs the program as a person would, on a terminal."""
import fcntl
import os
import pty
import select
import signal
import subprocess
import termios

from harness import PATIENCE, PROGRAM


def take_terminal():
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)


class Terminal:
    def __init__(self, plainfs, *arguments):
        self.ours, self.theirs = pty.openpty()
        self.shown, self.unread = "", 0
        self.process = subprocess.Popen([PROGRAM, *arguments], stdin=self.theirs, stdout=self.theirs,
                                        stderr=self.theirs, cwd=plainfs.home, env=plainfs.env | {"TERM": "xterm"},
                                        start_new_session=True, preexec_fn=take_terminal)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.wait()
        os.close(self.ours)
        os.close(self.theirs)

    def expect(self, words):
        while words not in self.shown[self.unread:]:
            assert select.select([self.ours], [], [], PATIENCE)[0], f"no '{words}' in: {self.shown}"
            self.shown += os.read(self.ours, 4096).decode()
        self.unread = self.shown.index(words, self.unread) + len(words)

    def type(self, keys):
        os.write(self.ours, keys.encode())

    def echoes(self):
        return termios.tcgetattr(self.ours)[3] & termios.ECHO != 0

    def wait(self):
        return self.process.wait(PATIENCE)
