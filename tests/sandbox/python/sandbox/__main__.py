"""Runs the sandbox until standard input closes, which it does however the parent ends."""

import gc
import json
import os
import signal
import sys
import tempfile
import threading
from pathlib import Path

from sandbox.kube.control_plane import ControlPlane
from sandbox.server import Server


def stop_when_input_closes() -> None:
    while os.read(0, 4096):
        pass
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


def leave(*_: object) -> None:
    # A second signal must not cut the clean-up short.
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    sys.exit(0)


def run(plane: ControlPlane, server: Server) -> None:
    plane.launch(f"{server.url}/_authenticate")
    # Importing moto takes seconds, which the apiserver spends starting.
    from sandbox.control import Control

    control = Control(plane, server)
    gc.freeze()
    print(json.dumps(control.addresses()), flush=True)
    threading.Event().wait()


def main() -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, leave)
    with tempfile.TemporaryDirectory(prefix="fitout-sandbox-", ignore_cleanup_errors=True) as folder:
        plane = ControlPlane(Path(sys.argv[1]), Path(folder), fair="--priority-and-fairness" in sys.argv)
        try:
            threading.Thread(target=stop_when_input_closes, daemon=True).start()
            run(plane, Server())
        finally:
            plane.stop()


if __name__ == "__main__":
    try:
        main()
    except SystemExit:
        # Unloading moto would take longer than everything else in stopping.
        os._exit(0)
