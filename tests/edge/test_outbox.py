import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from unrain.edge.outbox import NoRoomError, Outbox
from unrain.protocol import digest_of


def contents(outbox):
    return [parcel.path.read_bytes() for parcel in outbox.waiting()]


def test_samples_wait_in_order_across_a_restart(tmp_path):
    outbox = Outbox(tmp_path, 100, {"a"})
    for data in (b"one", b"two", b"three"):
        outbox.put("a", data, 100)
    outbox.settle(outbox.waiting()[0])
    (tmp_path / "._notes.zip").touch()
    outbox = Outbox(tmp_path, 100, {"a"})
    assert contents(outbox) == [b"two", b"three"]
    assert outbox.waiting()[0].digest == digest_of(b"two")
    outbox.postpone(outbox.waiting()[0])
    assert contents(outbox) == [b"three", b"two"]


def test_a_full_outbox_refuses_the_new_and_keeps_the_old(tmp_path):
    outbox = Outbox(tmp_path, 10, {"a", "b"})
    outbox.put("a", b"123456", 100)
    with pytest.raises(NoRoomError, match="outbox is full"):
        outbox.put("b", b"12345", 100)
    assert contents(outbox) == [b"123456"]


def test_the_budget_is_each_cameras_own_survives_a_restart_and_renews_daily(tmp_path):
    outbox = Outbox(tmp_path, 100, {"a", "b"})
    outbox.put("a", b"123456", 10)
    outbox.settle(outbox.waiting()[0])
    outbox = Outbox(tmp_path, 100, {"a", "b"})
    with pytest.raises(NoRoomError, match="daily budget"):
        outbox.put("a", b"12345", 10)
    outbox.put("b", b"other", 10)
    spending = tmp_path / "spending.json"
    spending.write_text(json.dumps(json.loads(spending.read_text()) | {"day": "2020-01-01"}))
    outbox = Outbox(tmp_path, 100, {"a", "b"})
    outbox.put("a", b"12345", 10)
    assert contents(outbox) == [b"other", b"12345"]


def test_samples_whose_consent_is_withdrawn_are_deleted(tmp_path):
    outbox = Outbox(tmp_path, 100, {"a", "b"})
    outbox.put("a", b"private", 100)
    outbox.put("b", b"shared", 100)
    assert contents(Outbox(tmp_path, 100, {"b"})) == [b"shared"]
    assert len(list(tmp_path.glob("*.zip"))) == 1


@given(st.lists(st.one_of(st.integers(1, 40), st.none()), max_size=20))
def test_neither_quota_nor_budget_is_ever_passed(tmp_path_factory, steps):
    folder = tmp_path_factory.mktemp("outbox")
    outbox, sent = Outbox(folder, 60, {"a"}), 0
    for size in steps:
        held = sum(map(len, contents(outbox)))
        if size is None:
            for parcel in outbox.waiting()[:1]:
                outbox.settle(parcel)
                sent += parcel.size
        elif held + size <= 60 and sent + held + size <= 100:
            outbox.put("a", bytes(size), 100)
        else:
            with pytest.raises(NoRoomError):
                outbox.put("a", bytes(size), 100)
    assert sum(path.stat().st_size for path in folder.glob("*.zip")) <= min(60, 100 - sent)
