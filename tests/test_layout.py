"""Rules for the source as a whole."""

from graphlib import TopologicalSorter

import pytest


@pytest.mark.slow
def test_no_modules_import_each_other_in_a_circle():
    import grimp  # It comes with import-linter, which the run on the lowest versions lacks.

    graph = grimp.build_graph("stream_scale", exclude_type_checking_imports=True, cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) > 100
