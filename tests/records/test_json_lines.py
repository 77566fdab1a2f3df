import errno
import gzip
import itertools
import json
import subprocess
import sys
from pathlib import Path

import pytest

import stream_scale as ss
from stream_scale.records.json import blocks
from stream_scale.records.json import lines as json_lines
from tests.support.commands import read_lines, refusal, run
from tests.support.schemas import halving


def read(path, encoding="utf-8"):
    return [
        pair
        for lines in blocks.read_blocks(str(path), encoding, id)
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
    with pytest.raises(ss.DataError, match="does not fit --encoding ascii"):
        read(tmp_path / "f.gz", "ascii")


RECORDS = [
    {"a": 1, "text": 'br]ack{ets, "quotes" and a slash\\', "n": {"list": [1, {"b": []}], "e": {}}},
    {"a": 2.5, "text": "żółć\n"},
    {},
]


@pytest.mark.parametrize("block", [1, 2, 5, 1000])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("text", "lines"),
    [
        (json.dumps(RECORDS), [1, 1, 1]),
        ("\ufeff\n" + json.dumps(RECORDS, indent=2) + "\n", [3, 16, 20]),
        ("[\n" + "".join(json.dumps(record) + ",\n" for record in RECORDS) + "]", [2, 3, 4]),
        (json.dumps(RECORDS[:1]) + "\n[]\n" + json.dumps(RECORDS[1:]), [1, 3, 3]),
        ("\n".join(json.dumps(record, indent="\t") for record in RECORDS), [1, 14, 18]),
    ],
    ids=["one line", "pretty", "last comma", "several arrays", "pretty objects"],
)
def test_other_layouts_give_the_same_lines(tmp_path, monkeypatch, block, ending, text, lines):
    monkeypatch.setattr(blocks, "_BLOCK_BYTES", block)
    (tmp_path / "f").write_bytes(text.replace("\n", ending).encode())
    expected = [json.dumps(record).encode() for record in RECORDS]
    assert read(tmp_path / "f") == list(zip(lines, expected, strict=True))


def test_an_array_is_read_a_block_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "_BLOCK_BYTES", 10_000)
    (tmp_path / "f").write_text(json.dumps([{"a": number} for number in range(20_000)]))
    read_blocks = list(blocks.read_blocks(str(tmp_path / "f"), "utf-8", id))
    assert sum(map(len, read_blocks)) == 20_000
    assert max(len(block.values.data) for block in read_blocks) < 10_100


def test_an_element_that_is_no_record_spoils_only_itself(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("f.json").write_text('[{"a":2},7,"x,y",null,{"a":1\n2},[{"a":1}],{"a":1}]')
    scale = "--learn", "--scale", "a=maxabs"
    assert "f.json, line 1, record 2: not a JSON object" in refusal(
        "transform", "f.json", "-", *scale
    )
    options = "--dead-letters", "dead.jsonl", "--max-bad-share", "1"
    assert run("transform", "f.json", "-", *scale, *options) == '{"a":1.0}\nnull\n{"a":0.5}\n'
    letters = [(each["position"][-8:], each["record"]) for each in read_lines("dead.jsonl")]
    records = {2: "7", 3: '"x,y"', 5: '{"a":1 2}', 6: '[{"a":1}]'}
    assert letters == [(f"record {count}", record) for count, record in records.items()]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[{"a":1},\n{"a":2}', "line 2: the JSON ends before"),
        ('[{"a":1},\n{"a":"x', "line 2: the JSON ends before"),
        ('{\n"a":1\n}\n{\n"a":2\n', "line 4: the JSON ends before"),
        ('[{"a":1},\n{"a:2},\n{"a":3}]', "line 2: in the record that starts here, a line ends"),
        ('[{"a":1},\n{"a":[' + "1," * 2000 + "1]}]", "line 2: the record is not closed within"),
    ],
    ids=lambda value: value[:24],
)
def test_an_array_that_is_not_whole_is_refused(tmp_path, monkeypatch, text, cause):
    monkeypatch.setattr(blocks, "_BLOCK_BYTES", 4)
    monkeypatch.setattr(blocks, "MAX_BYTES", 100)
    (tmp_path / "f").write_text(text)
    with pytest.raises(ss.DataError, match=cause):
        read(tmp_path / "f")


def test_a_damaged_first_line_does_not_hide_the_others(tmp_path):
    for first in (b"{", b'{"a":1,', b"[1]", b'{"a":['):
        (tmp_path / "f").write_bytes(first + b'\n{"a":1}\n{"a":2}')
        assert read(tmp_path / "f") == [(1, first), (2, b'{"a":1}'), (3, b'{"a":2}')]


@pytest.mark.slow
@pytest.mark.parametrize(
    "pieces",
    [(b'{"a":2}\n', b'{"a":1}\r'), (b'[{"a":2}', b',{"a":1}'), (b'{\n"a":2\n}', b'{\n"a":1}')],
)
def test_a_record_on_a_slow_pipe_does_not_wait_for_the_next(pieces):
    command = [sys.executable, "-m", "stream_scale", "transform", "-", "-", "--learn"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*command, "--scale", "a=maxabs"], bufsize=0, **pipes) as process:
        for piece, expected in zip(pieces, (b'{"a":1.0}\n', b'{"a":0.5}\n'), strict=True):
            process.stdin.write(piece)
            assert process.stdout.readline() == expected
        process.stdin.close()


@pytest.mark.parametrize("failing", [1, 3], ids=["first", "last"])
def test_a_write_that_fails_behind_the_job_leaves_no_file(tmp_path, monkeypatch, failing):
    writes = itertools.count(1)

    def write(self, records):
        if next(writes) == failing:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(json_lines.LineWriter, "_write", write)
    monkeypatch.setattr(blocks, "_BLOCK_BYTES", 8)
    monkeypatch.setattr(blocks, "_FEWEST_RECORDS", 1)
    (tmp_path / "f").write_bytes(b'{"a":1}\n' * 3)
    with pytest.raises(OSError, match="No space"):
        ss.transform(tmp_path / "f", tmp_path / "out.jsonl", halving("a"))
    assert [path.name for path in tmp_path.iterdir()] == ["f"]
