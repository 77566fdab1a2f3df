import gzip

import pytest

import stream_scale as ss
from stream_scale.records.json import blocks


def read(path, encoding="utf-8"):
    return [
        pair
        for lines, _ in blocks.read_blocks(str(path), encoding)
        for pair in zip(lines.offsets.tolist(), lines.values, strict=True)
    ]


@pytest.mark.parametrize("block", [1, 2, 3, 7, 1000])
@pytest.mark.parametrize("ending", [b"\n", b"\r\n", b"\r"])
def test_lines_keep_their_numbers_wherever_blocks_end(tmp_path, monkeypatch, block, ending):
    monkeypatch.setattr(blocks, "_BLOCK_BYTES", block)
    lines = [b'\xef\xbb\xbf{"a":1}', b"", b" \t ", b"null", b' {"a":2}', b"", b'{"a":3}']
    (tmp_path / "f").write_bytes(ending.join(lines))
    assert read(tmp_path / "f") == [(1, b'{"a":1}'), (4, None), (5, b' {"a":2}'), (7, b'{"a":3}')]


def test_an_endless_line_is_cut_short_and_the_next_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "_BLOCK_BYTES", 100)
    monkeypatch.setattr(blocks, "MAX_BYTES", 1000)
    (tmp_path / "f").write_bytes(b"{" + b"x" * 100_000 + b'\n{"a":1}\n')
    (_, long), short = read(tmp_path / "f")
    assert 1000 < len(long) <= 1200
    assert short == (2, b'{"a":1}')


def test_gzip_and_another_encoding(tmp_path):
    (tmp_path / "f.gz").write_bytes(gzip.compress('{"é":1}\r\n'.encode("utf-16")))
    assert read(tmp_path / "f.gz", "utf-16") == [(1, '{"é":1}'.encode())]
    with pytest.raises(ss.DataError, match="not in ascii"):
        read(tmp_path / "f.gz", "ascii")
