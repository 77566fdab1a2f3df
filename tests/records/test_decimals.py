from random import Random

import numpy as np
import pytest

from stream_scale.records.decimals import decimals
from stream_scale.records.spans import Spans


def parsed(texts, has_commas=False):
    """Text that follows lets the cells take the quick way."""
    cells = Spans.of([*(text.encode() for text in texts), b"9" * 40]).take(slice(-1))
    return decimals(cells, has_commas)


@pytest.mark.parametrize("mark", ".,")
def test_each_number_has_the_bits_that_python_gives_it(mark):
    random, texts = Random(0), []
    for _ in range(20_000):
        digits = "".join(random.choices("0123456789", k=random.randint(1, 36)))
        point = random.randint(0, len(digits) - 1)
        body = random.choice([digits, f"{digits[:point]}.{digits[point:]}"])
        texts.append(random.choice(["", "-", "+"]) + body + random.choice(["", "", "e-7", "E+21"]))
    written = [random.choice(["%s", '"%s"']) % text.replace(".", mark) for text in texts]
    values, words = parsed(written, mark == ",")
    assert values.tobytes() == np.array(list(map(float, texts))).tobytes()
    assert not len(words)


def test_words_are_left_to_the_caller():
    values, words = parsed(["NA", "", "1", '""', "7%", '"', "-"])
    assert np.isnan(values).tolist() == [True, True, False, True, True, True, True]
    assert words.tolist() == [0, 4, 5, 6]


@pytest.mark.parametrize("text", ["--5", "-+5", "1,5", "1 2", '"5', "$5", "123456789-1234567"])
def test_other_text_that_ends_in_a_digit_is_refused(text):
    with pytest.raises(ValueError, match="parse"):
        parsed([text])
