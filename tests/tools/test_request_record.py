import asyncio

from collmbo_bot.tools.client.request_record import RequestRecord


def test_a_response_that_breaks_after_the_time_limit_does_not_make_the_call_worth_repeating():
    async def overdue():
        record = RequestRecord(seconds=-1, task=asyncio.create_task(asyncio.Event().wait()))
        record.stop_if_due()
        return record

    record = asyncio.run(overdue())
    record.fail("the connection was lost")

    assert not record.transient
    assert "time limit" in record.fault
