import json
from dataclasses import replace

import pytest
import sqlalchemy as sa

from collmbo_bot.core.errors import StoreError
from collmbo_bot.guard.receipts.entries import ReceiptEntry
from collmbo_bot.guard.receipts.log import Receipts
from collmbo_bot.guard.receipts.verification import verify
from collmbo_bot.store.tables import shared_values
from collmbo_bot.store.vault import Vault
from tests.store.formats.samples import KEY
from tests.store.steps import ALICE


def test_a_damaged_or_forged_end_is_named_and_never_built_upon(database, caplog):
    def append(receipts, name):
        with database.write() as transaction:
            receipts.append(transaction, replace(ReceiptEntry.of_change("freeze", ALICE), id=name))

    receipts = Receipts(database, Vault([KEY]))
    append(receipts, "first")
    *_, sound = receipts.lines()
    end = shared_values.c.name == "receipts"
    values = ["{", {"a": 1}, None, json.dumps(json.loads(sound) | {"receipts": 0})]
    values += [sa.literal_column("'no JSON'")] if database.is_sqlite else []
    for damage in [*(shared_values.update().values(value=value) for value in values), shared_values.delete()]:
        with database.write() as transaction:
            transaction.execute(damage.where(end))
        receipts = Receipts(database, Vault([KEY]))
        caplog.clear()

        with pytest.raises(StoreError, match="missing or altered"):
            append(receipts, "second")

        assert "missing or altered" in receipts.problem()
        assert len(caplog.records) == 1
        assert verify(receipts.lines(), receipts.public_key).problems

    with database.write() as transaction:
        transaction.execute(shared_values.insert(), {"name": "receipts", "value": sound})
    append(receipts, "second")
    assert receipts.problem() is None
    assert verify(receipts.lines(), receipts.public_key).problems == ()
