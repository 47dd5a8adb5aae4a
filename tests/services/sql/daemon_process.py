"""What the soak measures of a daemon, and does to its process. The daemon is a child of this process."""

import contextlib
import os
import shutil
import signal
import subprocess
from pathlib import Path

from cluster import Metrics, wait_until
from support import PATIENCE

JCMD = shutil.which("jcmd", path=f"{os.environ.get('JAVA_HOME', '/usr')}/bin:{os.environ['PATH']}") or "jcmd"
ESTABLISHED = "03"


def footprint(daemon):
    heap, process = live_heap(daemon), Path(f"/proc/{daemon['pid']}")
    resident_pages = int((process / "statm").read_text().split()[1])
    return heap | {
        "threads": len(os.listdir(process / "task")),
        "descriptors": len(os.listdir(process / "fd")),
        "resident MiB": resident_pages * os.sysconf("SC_PAGE_SIZE") >> 20,
    }


def live_heap(daemon):
    """What a full collection leaves in its JVM, if it has one."""
    if daemon["role"] not in ("coordinator", "catalog"):
        return {}
    subprocess.run([JCMD, str(daemon["pid"]), "GC.run"], stdout=subprocess.DEVNULL, timeout=PATIENCE, check=True)
    return {"Java heap MiB": int(Metrics([daemon]).total("krpcd_jvm_heap_used_bytes")) >> 20}


def environment_for_cuts(scratch):
    """What a daemon must be started with for `cut_connections`."""
    library, source = scratch / "cut_connections.so", Path(__file__).with_name("cut_connections.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
    options = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    return os.environ | {"LD_PRELOAD": str(library), "ASAN_OPTIONS": options}


def connections(daemon):
    """Those that it has accepted."""
    process, held = Path(f"/proc/{daemon['pid']}"), set()
    for link in (process / "fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            held.add(os.readlink(link))
    sockets = (line.split() for line in (process / "net/unix").read_text().splitlines())
    return held & {f"socket:[{it[6]}]" for it in sockets if it[5] == ESTABLISHED and it[-1].endswith(".socket")}


def cut_connections(daemon):
    before = wait_until(lambda: connections(daemon), "a connection to cut")
    os.kill(daemon["pid"], signal.SIGRTMIN)
    wait_until(lambda: not before & connections(daemon), f"the connections of the {daemon['role']} to break")


def end(daemon, signal_number):
    """Gives its exit code, or minus the signal that ended it."""
    os.kill(daemon["pid"], signal_number)
    status = wait_until(lambda: os.waitid(os.P_PID, daemon["pid"], os.WEXITED | os.WNOHANG), "a daemon to exit")
    Path(f"/tmp/.java_pid{daemon['pid']}").unlink(missing_ok=True)
    return status.si_status if status.si_code == os.CLD_EXITED else -status.si_status
