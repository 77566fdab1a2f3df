"""Parses all the numbers of a batch in one call, and has orjson print them in another."""

import numpy as np
import orjson
from numpy.typing import NDArray

from stream_scale.records.batch import OTHER, Floats
from stream_scale.records.decimals import decimals
from stream_scale.records.spans import Spans


def parsed(texts: Spans, kinds: NDArray[np.uint8]) -> Floats:
    """The values of valid cells, quoted or not. True and false are 1 and 0, and the rest NaN."""
    if np.count_nonzero(is_other := kinds == OTHER):
        texts = Spans(texts.data, texts.starts, np.where(is_other, 0, texts.sizes))
    values, words = decimals(texts)
    if len(words):
        initials = texts.data[texts.starts[words]]
        values[words[initials == ord("t")]], values[words[initials == ord("f")]] = 1, 0
    return values


def as_array(numbers: Floats) -> bytes:
    """A JSON array of each number's shortest text, which is `null` if it is not finite."""
    return orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY)


def printed(numbers: Floats) -> Spans:
    array = np.frombuffer(as_array(numbers), np.uint8)
    edges = np.concatenate([[0], np.flatnonzero(array == ord(",")), [len(array) - 1]])
    return Spans(array, edges[: len(numbers)] + 1, np.diff(edges)[: len(numbers)] - 1)
