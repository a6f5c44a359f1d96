"""A sandbox's event stream, and the answers to its questions."""

import contextlib
import inspect
import logging

from ._connection import Address, Connection
from ._errors import SandboxEndedError, SandboxError
from ._results import Message, Question, record
from ._settings import OnAsk

_log = logging.getLogger("cordon_sandbox")


class Subscription:
    """It subscribes at once, so that nothing is missed before the first `next`."""

    def __init__(self, address: Address, only: list[str] | None = None) -> None:
        self.connection = Connection(address, {"request": "events", "only": only})

    async def next(self) -> Message | None:
        with contextlib.suppress(SandboxEndedError):
            while True:
                message = await self.connection.receive_message()
                kind = message.pop("type")
                if kind in ("event", "lost"):
                    return {"event": kind, **message}
        return None


async def answer_questions(address: Address, on_ask: OnAsk) -> Connection:
    """Returns once questions will arrive. Each is then decided in a thread or task of its own."""
    questions = Subscription(address, ["question"])
    # After lost events, cordon repeats the open questions.
    deciding: set[int] = set()

    async def answer(event: Message) -> None:
        question = record(Question, event)
        allow = await _decide(on_ask, question)
        try:
            await address.ask({"request": "answer", "id": event["id"], "allow": allow})
        except SandboxError as error:
            if allow:
                _log.warning("cannot allow %s: %s", question.host, error)
                # Otherwise the command would wait out the question's time.
                with contextlib.suppress(SandboxError):
                    await address.ask({"request": "answer", "id": event["id"], "allow": False})
        deciding.discard(event["id"])

    async def serve() -> None:
        with contextlib.closing(questions.connection):
            while event := await questions.next():
                if event["event"] == "question" and event["id"] not in deciding:
                    deciding.add(event["id"])
                    address.waiter.start(answer(event))

    await questions.connection.receive_message()
    address.waiter.start(serve())
    return questions.connection


async def _decide(on_ask: OnAsk, question: Question) -> bool:
    try:
        answer = on_ask(question)
        return (await answer if inspect.isawaitable(answer) else answer) is True
    except Exception:
        _log.exception("on_ask failed, so %s was refused", question.host)
        return False
