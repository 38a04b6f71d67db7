"""An HTTP proxy on loopback that plays a bad store."""

import http.server
import ssl
import threading

from .stores import send

PASS = "pass"
BUSY = "busy"  # The server never gets the request, and the client gets a 503.
DROP = "drop"  # The server never gets it, and the connection is cut.
LOSE_REPLY = "lose reply"  # The server acts, and the connection is cut in place of its reply.
CLAIM_SUCCESS = "claim success"  # The server acts, and the client gets a 200 whatever that said.
SILENT = "silent"  # The server never gets it, and the client hears nothing until it hangs up.


class HttpProxy:
    """Calls `decide(method, target)` for each request, which gives one of the above, and may block to hold it back.

    It may also give bytes, which are the answer in place of the server's. `relocate` rewrites a Location.
    """

    def __init__(self, server_address, decide=lambda method, target: PASS, *, tls_dir=None):
        self.decide = decide
        self.relocate = lambda url: url
        self.requests = []  # The method and the target of each so far.
        proxy = self

        class Handler(http.server.BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def relay(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                proxy.requests.append((self.command, self.path))
                fate = proxy.decide(self.command, self.path)
                if fate == BUSY:
                    return self.answer(503, {"Content-Length": 0})
                if isinstance(fate, bytes):
                    return self.answer(200, {"Content-Length": len(fate), "ETag": "made-up"}, fate)
                if fate == SILENT:
                    self.rfile.read()
                elif fate != DROP:
                    headers = {name: value for name, value in self.headers.items() if name != "Expect"}
                    response, content = send(server_address, self.command, self.path, body, headers)
                if fate in (DROP, LOSE_REPLY, SILENT):
                    self.close_connection = True
                    return None
                headers = {name: response.getheader(name) for name in ("ETag", "Last-Modified", "Location")}
                if response.status == 307:
                    headers["Location"] = proxy.relocate(headers["Location"])
                size = response.getheader("Content-Length", 0) if self.command == "HEAD" else len(content)
                status = 200 if fate == CLAIM_SUCCESS else response.status
                return self.answer(status, headers | {"Content-Length": size}, content)

            do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

            def answer(self, status, headers, content=b""):
                self.send_response(status)
                for name, value in headers.items():
                    if value is not None:
                        self.send_header(name, value)
                self.end_headers()
                self.wfile.write(content)

            def log_message(self, *_):
                pass

        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls_dir:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(tls_dir / "server.pem", tls_dir / "server.key")
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.address = f"127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()


def failing_once(*fates):
    """Gives each distinct request that changes something the next of these fates, the first time that it comes."""
    seen = set()
    lock = threading.Lock()

    def decide(method, target):
        with lock:
            # Each try of these has a new name or id, so they would fail for ever.
            if method in ("GET", "HEAD") or "op=CREATE" in target or (method, target) in seen:
                return PASS
            seen.add((method, target))
            return fates[len(seen) % len(fates)]

    return decide
