"""Tests one aspect of the service on staging: `python3 scripts/smoke.py pages|api|flow|logs`."""

import json
import subprocess
import sys
import uuid
from http.client import HTTPConnection
from pathlib import Path

HOME = Path(subprocess.check_output(["sh", "scripts/staging.sh", "home"], text=True).strip())


def call(path: str, body: str | None = None) -> str:
    connection = HTTPConnection("127.0.0.1", int((HOME / "port").read_text()), timeout=30)
    connection.request("GET" if body is None else "POST", path, body)
    response = connection.getresponse()
    print(path, response.status)
    if response.status >= 300:
        sys.exit(f"{path} answered {response.status}")
    return response.read().decode()


def pages() -> bool:
    return "<h1>Notes</h1>" in call("/")


def api() -> bool:
    return isinstance(json.loads(call("/api/notes")), list)


def flow() -> bool:
    word = uuid.uuid4().hex
    call("/api/notes", "another note")
    call("/api/notes", f"buy {word}")
    found: list[str] = json.loads(call(f"/api/notes?q=buy+{word}"))
    print(f"a search for 'buy {word}' found {found}")
    return found == [f"buy {word}"]


def logs() -> bool:
    """Each deployment starts a new log, so every error in it is new."""
    log = (HOME / "log").read_text()
    print(log)
    return "Traceback" not in log


if not {"pages": pages, "api": api, "flow": flow, "logs": logs}[sys.argv[1]]():
    sys.exit(f"the smoke test of {sys.argv[1]} failed")
