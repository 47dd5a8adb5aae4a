"""Calls ControlService.RemoteShutdown, as an operator would."""

import subprocess

from support import BUILD_DIR, PATIENCE


def remote_shutdown(daemon):
    command = [BUILD_DIR / "bin/krpc", "call", daemon["address"], "krpc.control.ControlService/RemoteShutdown", "{}"]
    subprocess.run(command, stdout=subprocess.DEVNULL, timeout=PATIENCE, check=True)
