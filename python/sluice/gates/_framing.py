"""Turns records into the bytes of the stage protocol, and back."""

from __future__ import annotations

from collections.abc import Sequence

# With this handler, bytes that are not UTF-8 pass through a stage unchanged.
_ERRORS = "surrogateescape"


def split_lines(payload: bytes) -> list[str]:
    return payload.decode(errors=_ERRORS).split("\n")[:-1]


def join_lines(records: Sequence[str | bytes]) -> bytes:
    try:
        payload = "\n".join(records).encode(errors=_ERRORS) + b"\n"  # type: ignore[arg-type]
    except TypeError:
        payload = b"\n".join(map(_to_bytes, records)) + b"\n"
    if payload.count(b"\n") != len(records):
        raise ValueError("a record holds a newline: leave it out, or give the stage binary=True")
    return payload


def split_binary(payload: bytes) -> list[bytes]:
    """Reads records that each follow their length as an unsigned varint."""
    records = []
    at = 0
    while at < len(payload):
        length = shift = 0
        while True:
            byte = payload[at]
            at += 1
            length |= (byte & 0x7F) << shift
            shift += 7
            if byte < 0x80:
                break
        records.append(payload[at : at + length])
        at += length
    return records


def join_binary(records: Sequence[str | bytes]) -> bytes:
    payload = bytearray()
    for record in map(_to_bytes, records):
        length = len(record)
        while length >= 0x80:
            payload.append(length & 0x7F | 0x80)
            length >>= 7
        payload.append(length)
        payload += record
    return bytes(payload)


def _to_bytes(record: object) -> bytes:
    if isinstance(record, str):
        return record.encode(errors=_ERRORS)
    if isinstance(record, bytes):
        return record
    raise TypeError(f"a record is a str or bytes, not {type(record).__name__}")
