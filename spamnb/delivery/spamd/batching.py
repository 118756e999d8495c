"""Judges the small messages that arrive together as one batch, which costs little more than one."""

import asyncio
from contextlib import suppress

from spamnb.delivery.spamd.protocol import Request
from spamnb.delivery.spamd.service import Service

_MOST_TOGETHER = 32


class Batcher:
    """Nothing waits for company: a batch is whatever was read in one turn of the event loop."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._waiting: dict[tuple[str, str], list[tuple[Request, bytes]]] = {}
        self._replies: dict[int, bytes] = {}

    async def judge(self, request: Request, message: bytes) -> bytes:
        service, kind, asked = self._service, (request.verb, request.user), (request, message)
        batch = self._waiting.setdefault(kind, [])
        batch.append(asked)
        if len(batch) == _MOST_TOGETHER:
            del self._waiting[kind]
        await asyncio.sleep(0)
        if batch[0] is asked:
            if self._waiting.get(kind) is batch:
                del self._waiting[kind]
            # If one message fails the batch, each is judged alone, and gets its own error.
            with suppress(Exception):
                replies = service.judge_together(batch, service.models.kept) if batch[1:] else []
                self._replies.update(zip(map(id, batch), replies, strict=False))
        return self._replies.pop(id(asked), None) or service.judge(request, message, service.models.kept)
