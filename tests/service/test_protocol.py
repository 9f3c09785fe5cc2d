import asyncio
from unittest.mock import Mock, call

from netfit_service.protocol import _PairedWrites


def test_writes_go_in_pairs_and_none_is_left_behind():
    transport = Mock(is_closing=lambda: False)

    async def reply():
        paired = _PairedWrites(transport)
        for data in (b"head", b"body", b"event"):
            paired.write(data)
        await asyncio.sleep(0)
        assert transport.mock_calls == [call.writelines((b"head", b"body")), call.write(b"event")]
        paired.write(b"last")
        paired.close()
        await asyncio.sleep(0)

    asyncio.run(reply())
    assert transport.mock_calls[2:] == [call.write(b"last"), call.close()]
