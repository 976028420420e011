"""A small notes service. Run it as `python3 service.py PORT_FILE`: it listens on loopback and writes its port there."""

import json
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import urlsplit

from notes import Notes


class Handler(BaseHTTPRequestHandler):
    notes = Notes()

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        if url.path == "/":
            self.reply(HTTPStatus.OK, "text/html", "<h1>Notes</h1>")
        elif url.path == "/api/notes":
            self.reply(HTTPStatus.OK, "application/json", json.dumps(self.notes.find(url.query)))
        else:
            self.reply(HTTPStatus.NOT_FOUND, "text/plain", "no such page")

    def do_POST(self) -> None:
        self.notes.add(self.rfile.read(int(self.headers.get("Content-Length", "0"))).decode())
        self.reply(HTTPStatus.CREATED, "text/plain", "added")

    def reply(self, status: HTTPStatus, kind: str, body: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.end_headers()
        self.wfile.write(body.encode())


if __name__ == "__main__":
    server = HTTPServer(("127.0.0.1", 0), Handler)
    Path(sys.argv[1]).write_text(str(server.server_port))
    server.serve_forever()
