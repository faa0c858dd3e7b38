"""Digests, as hexadecimal text. They name stored files and runs, so none may change."""

import hashlib
import json


def sha256(content: bytes | str) -> str:
    return hashlib.sha256(content.encode() if isinstance(content, str) else content).hexdigest()


def digest(value: object) -> str:
    """Of a value that JSON can hold, whatever the order of its keys."""
    return sha256(json.dumps(value, sort_keys=True, default=int))
