import gzip
import os

import pytest

import stream_scale as ss
from stream_scale.records.files.locations import creating, expand, format_of, refuse_overwrite
from tests.support.files import read


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_glob_reads_files_of_any_dialect_in_order(saved):
    saved(gzip.compress(b"X;Note\n2,5;b\n"), "in/2.csv.gz")
    saved("x,note\n1,a\n", "in/1.csv")
    saved("extra\tx\nc\t3\n", "in/3.tsv")
    assert read("in/*", ["x"]).columns == {
        "x": [1, 2.5, 3],
        "note": ["a", "b", None],
        "extra": [None, None, "c"],
    }


def test_a_folder_stands_for_its_data_files(saved):
    for name in ("a.csv", "sub/b.csv", "_SUCCESS", ".a.csv.crc", "_log/0.json", "README.md"):
        saved("", f"lake/{name}")
    assert expand("lake") == ["lake/a.csv", "lake/sub/b.csv"]


def test_a_name_with_brackets_is_not_a_glob(saved):
    saved("", "copy [1].csv")
    assert expand("copy [1].csv") == ["copy [1].csv"]


@pytest.mark.parametrize(
    ("source", "message"), [("a.csv", "no such file"), ("*.csv", "no file matches"), (".", "holds")]
)
def test_a_source_with_no_file_is_refused(source, message):
    with pytest.raises(ss.ConfigError, match=message):
        expand(source)


def test_a_workbook_is_not_taken_for_json():
    with pytest.raises(ss.ConfigError, match=r"\.xlsx files are not supported"):
        format_of("book.xlsx")


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("in/a.csv", "in/a.csv"),
        ("in/a.csv", "in/../in/a.csv"),
        ("in/a.csv", "soft.csv"),
        ("in/a.csv", "hard.csv"),
        ("in/*.csv", "in/a.csv"),
        ("in/*.csv", "in/new.csv"),
        ("**/*.csv", "new.csv"),
        ("**/*.csv", "in/deep/new.csv"),
        ("in", "in/new.csv"),
    ],
)
def test_a_sink_cannot_replace_or_join_its_source(saved, source, target):
    path = saved("x\n1\n", "in/a.csv")
    os.symlink(path, "soft.csv")
    os.link(path, "hard.csv")
    with pytest.raises(ss.ConfigError, match="source"):
        refuse_overwrite(source, target)


@pytest.mark.parametrize(
    ("source", "target"),
    [("in/a.csv", "in/b.csv"), ("in/*.csv", "in/out/b.csv"), ("in", "in/scaler.json")],
)
def test_a_sink_may_stand_beside_its_source(saved, source, target):
    saved("x\n1\n", "in/a.csv")
    assert refuse_overwrite(source, target) is None


@pytest.mark.parametrize("damage", [lambda data: data[:-20], lambda data: b"x\n1\n"])
def test_a_damaged_gzip_file_is_refused(saved, damage):
    data = gzip.compress("".join(f"{x}\n" for x in ["x", *range(5000)]).encode())
    with pytest.raises(ss.DataError, match="not a whole gzip file"):
        read(saved(damage(data), "a.csv.gz"), ["x"])


def test_gzip_output_does_not_depend_on_the_name(tmp_path):
    for name in ("a.gz", "b.gz"):
        with creating(name) as stream:
            stream.write(b"rows")
    assert (tmp_path / "a.gz").read_bytes() == (tmp_path / "b.gz").read_bytes()
    assert gzip.decompress((tmp_path / "a.gz").read_bytes()) == b"rows"


def test_a_file_is_read_once_however_many_links_lead_to_it(saved, tmp_path):
    files = [str(saved("x\n1\n", name)) for name in ("v1/a.csv", "v2/a.csv")]
    (tmp_path / "latest").symlink_to("v2")
    (tmp_path / "a.csv").symlink_to("v1/a.csv")
    (tmp_path / "v2/hard.csv").hardlink_to(files[0])
    assert expand(str(tmp_path)) == expand(f"{tmp_path}/**/*.csv") == files
    assert expand(f"{tmp_path}/lat*/a.csv") == [f"{tmp_path}/latest/a.csv"]
    for name in ("v1/up", "v2/up"):
        (tmp_path / name).symlink_to("..")
    assert expand(str(tmp_path)) == files


@pytest.mark.parametrize(
    ("kind", "mark"),
    [
        ("Delta", "_delta_log/00000000000000000000.json"),
        ("Iceberg", "metadata/00001-ab.metadata.json"),
        ("Hudi", ".hoodie/hoodie.properties"),
    ],
)
@pytest.mark.parametrize("source", ["", "/t", "/t/data/day=1", "/t/**/*.parquet"])
def test_a_table_with_a_log_is_refused_by_name(saved, tmp_path, kind, mark, source):
    saved("{}", f"t/{mark}")
    one_file = str(saved("", "t/data/day=1/part-0.parquet"))
    with pytest.raises(ss.ConfigError, match=f"{kind} table"):
        expand(f"{tmp_path}{source}")
    assert expand(one_file) == [one_file]
