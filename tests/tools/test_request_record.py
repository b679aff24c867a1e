import asyncio

from collmbo_bot.tools.client.request_record import RequestRecord


def test_a_response_that_breaks_after_the_time_limit_does_not_make_the_call_worth_repeating():
    async def overdue():
        exchange = RequestRecord(seconds=-1, task=asyncio.create_task(asyncio.Event().wait()))
        exchange.stop_if_due()
        return exchange

    exchange = asyncio.run(overdue())
    exchange.fail("the connection was lost")

    assert not exchange.transient
    assert "time limit" in exchange.fault
