"""A way to the test server that counts requests, and can slow them down or spoil them."""

import re
import socket
import socketserver
import struct
import threading
import time
from contextlib import contextmanager, suppress
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

_SLOW_DOWN = b"<Error><Code>SlowDown</Code></Error>"
_THROTTLED = b"HTTP/1.1 503 Slow Down\r\nContent-Length: %d\r\n\r\n" % len(_SLOW_DOWN) + _SLOW_DOWN


class Request(NamedTuple):
    method: str
    target: str
    is_conditional: bool


class Proxy(socketserver.ThreadingTCPServer):
    """`fault` is asked about each request. It can wait, and returns None or what to do:

    throttle, reset (before the server hears of it), lose (the reply), cut (half of the reply's body
    arrives), tear (up to half does, and then a reset), ignore If-Match or ignore If-None-Match.
    """

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.upstream = "127.0.0.1", urlsplit(upstream).port
        self.endpoint = f"http://127.0.0.1:{self.server_address[1]}"
        self.requests, self.latency, self.fault = [], 0, lambda _request: None


@contextmanager
def proxying(upstream):
    with Proxy(upstream) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()


class _Connection(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        with (
            suppress(ConnectionError),
            socket.create_connection(self.server.upstream) as upstream,
            upstream.makefile("rb") as replies,
        ):
            upstream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while (head := _head(self.rfile)) and self._relay(head, upstream, replies):
                pass

    def _end_with_reset(self):
        """Which throws away whatever is still on its way."""
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        return False

    def _relay(self, head, upstream, replies):
        body = _body(head, self.rfile)
        method, target, _ = head.decode().split(" ", 2)
        request = Request(
            method, unquote(target), bool(re.search(rb"(?i)\nif-(none-)?match", head))
        )
        self.server.requests.append(request)
        fault = self.server.fault(request) or ""
        if self.server.latency:
            time.sleep(self.server.latency)
        if fault == "throttle":
            return self.wfile.write(_THROTTLED)
        if fault == "reset":
            return self._end_with_reset()
        if fault.startswith("ignore "):
            head = _without(head, fault.removeprefix("ignore "), method, target)
        upstream.sendall(head + body)
        reply = _head(replies)
        content = b"" if method == "HEAD" else _body(reply, replies)
        if fault == "lose":
            return self._end_with_reset()
        if fault in ("cut", "tear"):
            self.wfile.write(reply + content[: len(content) // 2])
            return fault == "tear" and self._end_with_reset()
        self.wfile.write(reply + content)
        return reply


def _head(file):
    lines = []
    while (line := file.readline()).strip():
        lines.append(line)
    return b"".join(lines) + line


def _body(head, file):
    if length := re.search(rb"(?i)\ncontent-length: *(\d+)", head):
        return file.read(int(length[1]))
    chunks, size = [], b"chunked" in head
    while size:
        size = int((line := file.readline()).split(b";")[0], 16)
        chunks += line, file.read(size + 2)
    return b"".join(chunks)


def _without(head, name, method, target):
    """Signed again, since the signature covers that header."""
    from botocore.auth import SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials

    from robomind_assets_tests.s3.server import ACCESS_KEY, SECRET_KEY

    first, *lines = head.decode().strip().split("\r\n")
    headers = dict(line.split(": ", 1) for line in lines if not line.startswith(name))
    request = AWSRequest(method, f"http://{headers['Host']}{target}", headers)
    SigV4Auth(Credentials(ACCESS_KEY, SECRET_KEY), "s3", "us-east-1").add_auth(request)
    return "\r\n".join([first, *map(": ".join, request.headers.items()), "", ""]).encode()
