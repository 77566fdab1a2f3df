"""Finds the files that a folder or a glob stands for."""

import glob
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from stream_scale.errors import ConfigError
from stream_scale.records.formats import FILE_FORMATS

FORMATS = {suffix: name for name, kind in FILE_FORMATS.items() for suffix in kind.suffixes}
_TABLE_MARKS = {
    "a Delta": "_delta_log",
    "an Iceberg": "metadata/*.metadata.json*",
    "a Hudi": ".hoodie",
    "a Paimon": "snapshot/snapshot-[0-9]*",
}


def suffix_of(name: str) -> str:
    return Path(name.lower().removesuffix(".gz")).suffix


def files_in(source: str) -> list[str]:
    """Each file once, however many links lead to it: under its own name, if that matches."""
    if os.path.isdir(source):
        found = [name for name in _walk(source) if _is_data(Path(name).relative_to(source))]
    else:
        found = glob.glob(os.path.expanduser(source), recursive=True)
    files: dict[tuple[int, int] | None, str] = {}
    for name in sorted(found, key=lambda name: (_links_in(name), name)):
        files.setdefault(identity_of(name, descriptor=0), name)
    return sorted(name for identity, name in files.items() if identity)


def _walk(top: str) -> Iterator[str]:
    """Follow links, but into no folder twice, so that a loop of them ends."""
    entered, waiting = set(), [top]
    for start in waiting:
        for folder, folders, files in os.walk(start, onerror=_raise):
            if (real := os.path.realpath(folder)) in entered:
                folders.clear()
                continue
            entered.add(real)
            folders[:] = sorted(name for name in folders if name[0] not in "_.")
            waiting += filter(os.path.islink, (os.path.join(folder, name) for name in folders))
            yield from (os.path.join(folder, name) for name in files)


def _raise(error: OSError) -> None:
    raise error


def _links_in(name: str) -> int:
    return sum(path.is_symlink() for path in (Path(name), *Path(name).parents))


def refuse_logged_tables(source: str, names: Sequence[str]) -> None:
    """Such a table keeps the files of deleted and rewritten rows; only its log says which count."""
    folders = {Path(name).resolve().parent for name in names}
    for folder in sorted({above for each in folders for above in (each, *each.parents)}):
        for kind, mark in _TABLE_MARKS.items():
            if next(folder.glob(mark), None):
                raise ConfigError(
                    f"{source}: {folder} is {kind} table, whose files also hold deleted rows; "
                    "export its current rows to plain Parquet"
                )


def _is_data(path: Path) -> bool:
    """Spark and Hive keep their own notes in files and folders whose names start with `_`."""
    return suffix_of(path.name) in FORMATS and not any(part[0] in "_." for part in path.parts)


def identity_of(name: str, descriptor: int) -> tuple[int, int] | None:
    """Tell a regular file from all others, through links and shell redirections."""
    file = descriptor if name == "-" else name
    if not os.path.isfile(file):
        return None
    status = os.stat(file)
    return status.st_dev, status.st_ino


def would_match(source: str, target: Path) -> bool:
    """Whether the next run would read this run's output, and so count its rows twice."""
    if os.path.isdir(source):
        folder, target = Path(source).resolve(), target.resolve()
        is_inside = target.is_relative_to(folder) and _is_data(target.relative_to(folder))
        kinds = {suffix_of(name) for name in files_in(source)}
        return is_inside and suffix_of(target.name) in kinds
    if source == "-" or os.path.exists(source):
        return False
    pattern, path = os.path.abspath(os.path.expanduser(source)), Path(os.path.abspath(target))
    above, recursive, below = pattern.partition(f"{os.sep}**{os.sep}")
    if recursive:
        return path.match(below) and any(folder.match(above) for folder in path.parents)
    return path.match(pattern)
