"""A TCP proxy on loopback that plays a bad network."""

import contextlib
import socket
import threading


def _shut_down(connection):
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


class Proxy:
    """Passes connections to its own `port` on to a port of this machine."""

    def __init__(self, target_port):
        self._target_port = target_port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"
        self.accepted = 0  # Connections so far, refused ones included.
        self.holding = threading.Event()  # Set once a stall has held some bytes back.
        self._refusing = False
        self._requests_flow = threading.Event()
        self._replies_flow = threading.Event()
        self._sockets = []
        self._lock = threading.Lock()  # Guards _sockets and _refusing.
        self.resume()
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def reroute(self, url):
        """The URL or address with the proxy in place of the server."""
        server = f"127.0.0.1:{self._target_port}"
        assert server in url
        return url.replace(server, self.address)

    def stall(self, *, replies_only=False):
        """Holds all bytes back until `resume`; or only the server's, so that it acts and its client never hears."""
        self.holding.clear()
        self._replies_flow.clear()
        if not replies_only:
            self._requests_flow.clear()

    def cut(self, *, refuse=False):
        """Ends all open connections, losing what is held back. With `refuse`, also each new one until `resume`."""
        with self._lock:
            self._refusing = refuse
            for connection in self._sockets:
                _shut_down(connection)

    def resume(self):
        with self._lock:
            self._refusing = False
        self._requests_flow.set()
        self._replies_flow.set()

    def close(self):
        _shut_down(self._listener)
        self._acceptor.join()
        self._listener.close()
        self.cut()
        self.resume()

    def _accept(self):
        with contextlib.suppress(OSError):  # The listener was shut down.
            while True:
                client, _ = self._listener.accept()
                self.accepted += 1
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client):
        with client, contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self._target_port)) as server:
            with self._lock:
                if self._refusing:
                    return
                self._sockets += [client, server]
            replies = threading.Thread(target=self._pump, args=[server, client, self._replies_flow], daemon=True)
            replies.start()
            self._pump(client, server, self._requests_flow)
            replies.join()
            with self._lock:
                self._sockets.remove(client)
                self._sockets.remove(server)

    def _pump(self, source, sink, flow):
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                if not flow.is_set():
                    self.holding.set()
                    flow.wait()
                sink.sendall(data)
        _shut_down(sink)
