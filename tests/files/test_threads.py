import time
from contextlib import closing

import pytest

from stream_scale.records.files.threads import Background, ahead, in_order


def test_results_keep_their_order_and_come_before_a_later_error():
    def items():
        yield from range(20)
        raise OSError("damaged")

    results = []
    with pytest.raises(OSError, match="damaged"):
        results.extend(in_order(int, items(), []))
    assert results == list(range(20))


def test_a_pipe_is_not_read_ahead():
    items = iter(range(5))
    assert (next(in_order(str, items, ["-"])), next(items)) == ("0", 1)


@pytest.mark.parametrize("threads", ["1", "2", "8"])
def test_tasks_in_turn_never_overlap(threads, monkeypatch):
    monkeypatch.setenv("STREAM_SCALE_THREADS", threads)
    background, steps = Background(in_turn=True), []

    def work(index):
        steps.append(index)
        time.sleep(0.001)
        steps.append(index)

    for index in range(10):
        background.add(work, index)
    background.finish()
    assert steps == sorted([*range(10)] * 2)


def test_reading_ahead_takes_one_item_more_and_closes_its_source():
    taken = []

    def items():
        try:
            for index in range(10):
                taken.append(index)
                yield index
        finally:
            taken.append("closed")

    with closing(ahead(items(), [])) as read:
        assert [next(read), next(read)] == [0, 1]
    assert taken in ([0, 1, "closed"], [0, 1, 2, "closed"])
