"""A relay on loopback in front of the real API server, for the faults that it cannot be made to have."""

import asyncio
import ctypes
import json
import re
import socket
import ssl
import struct
import threading
from contextlib import suppress

_REQUEST = re.compile(rb"(GET|POST|PUT|PATCH|DELETE) /\S* HTTP/1\.1\r\n")
_STATUS = json.dumps({"kind": "Status", "code": 429, "message": "Too many requests"}).encode()
_THROTTLED = b"HTTP/1.1 429 Too Many Requests\r\nRetry-After: 1\r\nContent-Length: %d\r\n\r\n%s" % (
    len(_STATUS),
    _STATUS,
)
_SO_ATTACH_FILTER = 26
_DROP_ALL = ctypes.create_string_buffer(struct.pack("HBBI", 0x06, 0, 0, 0))  # BPF: return 0


class _Link:
    def __init__(self, writer):
        self.writer = writer
        self.task = asyncio.current_task()  # the loop holds it only weakly
        self.request = ""  # the first line of the latest
        self.watching = self.dead = self.refused = False


class FaultProxy:
    """Set its attributes to start and end a fault. It ends TLS with the API server's own certificate."""

    def __init__(self, plane):
        self.delay = 0.0  # of each request
        self.throttling = False
        self.expiring = False  # each watch asks for a version that the server has long dropped
        self.swallows = None  # which links die: they stay open and silent for good, whatever happens later
        self._links = set()
        self._upstream = plane.port
        certificates = plane.folder / "certs"
        self._as_client = ssl.create_default_context(cafile=certificates / "apiserver.crt")
        self._as_server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._as_server.load_cert_chain(certificates / "apiserver.crt", certificates / "apiserver.key")
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        self._thread = threading.Thread(target=self._loop.run_until_complete, args=(self._serve(),))

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join()
        self._loop.close()

    def open_links(self):
        return len(self._links)

    def swallow(self, which):
        self.swallows = which
        for link in list(self._links):
            link.dead = link.dead or which(link)

    def cut_watches(self):
        for link in list(self._links):
            if link.watching:
                self._loop.call_soon_threadsafe(link.writer.transport.abort)

    def drop_packets(self):
        """Of the links that are open now, which then do not even acknowledge."""
        program = struct.pack("HP", 1, ctypes.addressof(_DROP_ALL))
        for link in list(self._links):
            link.dead = True
            link.writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, program)

    async def _serve(self):
        server = await asyncio.start_server(self._relay, sock=self._listener, ssl=self._as_server)
        await self._closing.wait()
        server.close()
        for link in list(self._links):
            link.writer.transport.abort()
        if others := asyncio.all_tasks() - {asyncio.current_task()}:
            _, stuck = await asyncio.wait(others, timeout=5)
            for task in stuck:  # still connecting to an API server that is down
                task.cancel()
            await asyncio.gather(*stuck, return_exceptions=True)

    async def _relay(self, reader, writer):
        self._links.add(link := _Link(writer))
        with suppress(OSError):
            replies, upstream = await asyncio.open_connection(
                "127.0.0.1", self._upstream, ssl=self._as_client
            )
            answering = asyncio.create_task(self._pass_replies(link, replies))
            with suppress(OSError):
                await self._pass_requests(link, reader, upstream)
            upstream.transport.abort()
            answering.cancel()
        self._links.discard(link)
        writer.transport.abort()

    async def _pass_requests(self, link, reader, upstream):
        while data := await reader.read(1 << 16):
            if line := _REQUEST.match(data):
                link.request = line[0].decode()
                link.watching, link.refused = b"watch=1" in line[0], self.throttling
                link.dead = link.dead or bool(self.swallows and self.swallows(link))
                await asyncio.sleep(self.delay)
                if link.watching and self.expiring:
                    data = re.sub(rb"resourceVersion=\d+", b"resourceVersion=1", data, count=1)
                if link.refused and not link.dead:
                    link.writer.write(_THROTTLED)
            if not (link.dead or link.refused):
                upstream.write(data)

    async def _pass_replies(self, link, replies):
        with suppress(OSError):
            while data := await replies.read(1 << 16):
                if not (link.dead or link.writer.is_closing()):
                    link.writer.write(data)
        if not link.dead:
            link.writer.transport.abort()
