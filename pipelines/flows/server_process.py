"""The program of the temporary Prefect server: `python -P server_process.py PORT`."""

import os
import signal
import sys
import threading

import uvicorn


def _stop_with_parent() -> None:
    """Standard input is a pipe from the parent, which closes however the parent ends."""
    while os.read(sys.stdin.fileno(), 1):
        pass
    signal.raise_signal(signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    uvicorn.run(
        "prefect.server.api.server:create_app",
        factory=True,
        host="127.0.0.1",
        port=int(sys.argv[1]),
        log_level="error",
        lifespan="on",
    )
