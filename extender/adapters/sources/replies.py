"""Reading a reply that may be huge or endless."""

import time

import urllib3

from extender.errors import ExtenderError
from extender.policy.config.collect import CollectConfig

_CHUNK = 1 << 18


def read_reply(response: urllib3.BaseHTTPResponse, sender: str, config: CollectConfig) -> bytearray:
    deadline, limit = time.monotonic() + config.timeout, config.max_reply_mebibytes << 20
    announced, body = response.length_remaining or 0, bytearray()
    # read1 returns what has arrived, so a reply that trickles cannot outlast the deadline.
    while max(announced, len(body)) <= limit:
        chunk = response.read1(_CHUNK, decode_content=False)
        if not chunk:
            return body
        if time.monotonic() > deadline:
            raise ExtenderError(f"the reply of {sender} took over {config.timeout:g}s (collect.timeout)")
        body += chunk
    raise ExtenderError(
        f"the reply of {sender} is over {config.max_reply_mebibytes} MiB (collect.maxReplyMebibytes)"
    )
