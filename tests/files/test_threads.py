import pytest

from stream_scale.records.files.threads import in_order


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
