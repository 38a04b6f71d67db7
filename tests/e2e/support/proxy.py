"""A TCP proxy on loopback that plays a bad network. docs/fault-testing.md has an overview."""

import contextlib
import socket
import struct
import threading

COMMIT_FAULTS = ("drop", "lose_reply", "half_close", "stall", "deliver_late")


def without_tls(url):
    """The JDBC URL of a server, with TLS turned off."""
    parameter = "sslmode=disable" if url.startswith("jdbc:postgresql:") else "sslMode=DISABLED"
    return f"{url}{'&' if '?' in url else '?'}{parameter}"


def _shut_down(connection, how=socket.SHUT_RDWR):
    with contextlib.suppress(OSError):
        connection.shutdown(how)


class _SqlWire:
    """Any stream of bytes, in which it knows the plain-text COMMIT of MySQL and of PostgreSQL."""

    # A client sends nothing more until it has the reply, so these end a piece.
    _COMMITS = (b"\x07\0\0\0\x03COMMIT", b"Q\0\0\0\x0bCOMMIT\0")

    def requests(self, client):
        """Yields each piece, and whether it is a commit."""
        while data := client.recv(1 << 18):
            yield data, data.endswith(self._COMMITS)

    def replies(self, server):
        """Yields each piece, and whether it can be the answer to a commit."""
        while data := server.recv(1 << 18):
            yield data, True


class _KafkaWire:
    """Kafka's plain-text frames. It puts the proxy's port wherever the broker advertises its own."""

    _END_TXN = 26
    _NAMING_BROKERS = (3, 10, 60)  # Metadata, FindCoordinator and DescribeCluster.

    def __init__(self, broker_port, proxy_port):
        self._addresses = [b"127.0.0.1" + struct.pack(">i", port) for port in (broker_port, proxy_port)]
        self._asked = {}  # The API key of each correlation id.

    def requests(self, client):
        for frame in self._frames(client):
            api, version, correlation = struct.unpack_from(">hhi", frame, 4)
            self._asked[correlation] = api
            # EndTxn ends in the flag `committed`, and from version 3 in an empty list of tags after that.
            yield frame, api == self._END_TXN and frame[-2 if version >= 3 else -1] == 1

    def replies(self, server):
        for frame in self._frames(server):
            api = self._asked.pop(struct.unpack_from(">i", frame, 4)[0], None)
            yield frame.replace(*self._addresses) if api in self._NAMING_BROKERS else frame, api == self._END_TXN

    @staticmethod
    def _frames(connection):
        with connection.makefile("rb") as stream:
            while len(head := stream.read(4)) == 4:
                size = int.from_bytes(head)
                if len(body := stream.read(size)) < size:
                    return
                yield head + body


class CommitTrap:
    """A fault that waits for a commit; `Proxy.on_commit` sets it."""

    def __init__(self, fault, nth):
        self.fault = fault
        self.commits_to_go = nth
        self.hit = threading.Event()  # Its commit has come.
        self.released = threading.Event()
        self.settled = threading.Event()  # The server has answered the commit, or never will.

    def release(self):
        """Delivers the commit that "stall" or "deliver_late" holds."""
        self.released.set()


class _Link:
    """One connection through the proxy."""

    def __init__(self, client, server, wire):
        self.client = client
        self.server = server
        self.wire = wire
        self.lingers = False  # The server is not told when the client goes.
        self.trap = None  # The one whose commit is on its way to the server.

    def cut(self):
        _shut_down(self.client)
        _shut_down(self.server)

    def leave_server_open(self):
        self.lingers = True
        _shut_down(self.client, socket.SHUT_WR)


class Proxy:
    """Passes connections to its own `port` on to a port of this machine; with `kafka`, to a broker's."""

    def __init__(self, target_port, *, kafka=False):
        self._target_port = target_port
        self._kafka = kafka
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"
        self.accepted = 0  # Connections so far, refused ones included.
        self.commits = 0  # Commits seen so far.
        self.holding = threading.Event()  # Set once a stall has held some bytes back.
        self._refusing = False
        self._requests_flow = threading.Event()
        self._replies_flow = threading.Event()
        self._links = set()
        self._traps = []
        self._lock = threading.Lock()  # Guards _links, _traps, _refusing and commits.
        self.resume()
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def reroute(self, url, *, plain=False):
        """The URL or address with the proxy in place of the server. `plain` turns off a JDBC URL's TLS."""
        server = f"127.0.0.1:{self._target_port}"
        assert server in url
        return (without_tls(url) if plain else url).replace(server, self.address)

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
            for link in self._links:
                link.cut()

    def half_close(self):
        """Each client reads the end of its stream. The server's side stays open, with its locks, until `cut`."""
        with self._lock:
            for link in self._links:
                link.leave_server_open()

    def resume(self):
        with self._lock:
            self._refusing = False
        self._requests_flow.set()
        self._replies_flow.set()

    def on_commit(self, fault, nth=1):
        """Sets a trap for the nth COMMIT or committing EndTxn from now, on any connection without TLS.

        drop          The server never gets it, and the connection is cut.
        lose_reply    The server gets it, and the connection is cut in place of the reply.
        half_close    The server never gets it, and the connection is half-closed as by `half_close`.
        stall         It is held until the trap's `release`, and delivered then even if the client has died.
        deliver_late  The same, but the client's side is closed at once.
        """
        assert fault in COMMIT_FAULTS
        trap = CommitTrap(fault, nth)
        with self._lock:
            self._traps.append(trap)
        return trap

    def disarm(self, trap):
        """Takes back a trap that is not hit yet, and releases one that is."""
        with self._lock:
            trap.commits_to_go = 0
        trap.release()

    def close(self):
        _shut_down(self._listener)
        self._acceptor.join()
        self._listener.close()
        self.cut(refuse=True)
        for event in (self._requests_flow, self._replies_flow, *(trap.released for trap in self._traps)):
            event.set()

    def _accept(self):
        with contextlib.suppress(OSError):  # The listener was shut down.
            while True:
                client, _ = self._listener.accept()
                self.accepted += 1
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client):
        with client, contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self._target_port)) as server:
            for connection in (client, server):
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            link = _Link(client, server, _KafkaWire(self._target_port, self.port) if self._kafka else _SqlWire())
            with self._lock:
                if self._refusing:
                    return
                self._links.add(link)
            replies = threading.Thread(target=self._pump_replies, args=[link], daemon=True)
            replies.start()
            self._pump_requests(link)
            replies.join()
            if link.trap:
                link.trap.settled.set()
            with self._lock:
                self._links.remove(link)

    def _pump_requests(self, link):
        with contextlib.suppress(OSError):
            for data, is_commit in link.wire.requests(link.client):
                self._wait_for(self._requests_flow)
                trap = self._trap_for_commit() if is_commit else None
                if trap is None:
                    link.server.sendall(data)
                elif not self._spring(trap, link, data):
                    break
        if not link.lingers:
            _shut_down(link.server)

    def _pump_replies(self, link):
        with contextlib.suppress(OSError):
            for data, answers_commit in link.wire.replies(link.server):
                self._wait_for(self._replies_flow)
                if answers_commit and (trap := link.trap):
                    link.trap, link.lingers = None, False
                    trap.settled.set()
                    if trap.fault != "stall":
                        break
                with contextlib.suppress(*([OSError] if link.lingers else [])):
                    link.client.sendall(data)
        link.cut()

    def _wait_for(self, flow):
        if not flow.is_set():
            self.holding.set()
            flow.wait()

    def _trap_for_commit(self):
        with self._lock:
            self.commits += 1
            trap = next((trap for trap in self._traps if trap.commits_to_go > 0), None)  # They take turns.
            if trap:
                trap.commits_to_go -= 1
            return trap if trap and trap.commits_to_go == 0 else None

    @staticmethod
    def _spring(trap, link, commit):
        """Returns whether the client's later requests are passed on."""
        link.lingers = trap.fault != "drop"
        if trap.fault in ("half_close", "deliver_late"):
            link.leave_server_open()
        trap.hit.set()
        if trap.fault in ("drop", "half_close"):
            trap.settled.set()
            return False
        if trap.fault != "lose_reply":
            trap.released.wait()
        link.trap = trap
        link.server.sendall(commit)
        return trap.fault == "stall"
