"""Stored records hold these hashes, so a change would rescore every partition ever served."""

from datetime import date
from decimal import Decimal

import pyarrow as pa

from tan_pipelines.encoding.value_hashes import input_hashes, key_hashes

READ_AS = {"n": "number", "c": "verbatim", "d": "date", "t": "prose"}
TABLE = pa.table(
    {
        "n": [1.5, None, 0.0],
        "c": ["a", None, "é"],
        "d": [date(2026, 1, 2), None, date(1960, 1, 1)],
        "t": ["a long enough text", None, "b"],
    }
)


def test_hashes_never_change():
    assert input_hashes(TABLE, READ_AS).tolist() == [7960520947551622491, 0, 1287942282488296682]
    keys = [pa.array(["17", "017", None]), pa.array([1, -2, 3])]
    assert key_hashes(keys, 3).tolist() == [
        7780183400884050412,
        6198564266917083,
        5475528803166820485,
    ]


def test_how_values_are_stored_makes_no_difference():
    other = {
        "t": TABLE["t"].cast(pa.large_string()),
        "d": TABLE["d"].cast(pa.timestamp("ms")),
        "c": pa.array([" a", "", "é"]).dictionary_encode(),
        "n": pa.array([Decimal("1.50"), None, Decimal("0")]),
    }
    assert (input_hashes(pa.table(other), READ_AS) == input_hashes(TABLE, READ_AS)).all()
    assert key_hashes([pa.array([17])], 1) == key_hashes([pa.array(["17"])], 1)
    assert key_hashes([pa.array([17])], 1) != key_hashes([pa.array(["017"])], 1)
