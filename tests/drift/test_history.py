"""The verdict on a whole run, and the HTML report."""

import base64
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest

import stream_scale as ss
from tests.support.drift import reference_of

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def run(before, now, window, t=None):
    monitor = ss.DriftMonitor(reference_of(**before), window)
    history = ss.DriftHistory(monitor)
    history.add(*monitor.update_many(np.column_stack(list(now.values())), t, columns=list(now)))
    return history


@pytest.mark.parametrize(
    ("p_values", "steady", "verdict"),
    [([0.009], 0, ["x"]), ([0.002] * 2, 998, []), ([1e-9], 999, ["x"]), ([0.005] * 40, 960, ["x"])],
)
def test_a_long_run_allows_for_chance(p_values, steady, verdict):
    monitor = ss.DriftMonitor(reference_of(x=np.arange(100)), 100)
    (quiet,) = monitor.update_many(np.arange(100), columns="x")
    history = ss.DriftHistory(monitor)
    history.add(*[quiet] * steady)
    for p_value in p_values:
        feature = replace(quiet.features["x"], score=1.1, p_value=p_value)
        history.add(replace(quiet, drifted=["x"], features={"x": feature}))
    assert history.drifted == verdict


@pytest.mark.thorough
def test_a_long_run_is_thinned_and_keeps_its_peak():
    live = np.tile(np.arange(20.0), 1100)
    live[20 * 701 : 20 * 702] = 99
    history = run({"x": np.arange(1000) % 20}, {"x": live}, 20)
    assert (history.points.stride, len(history.points.starts)) == (8, 138)
    assert np.flatnonzero(history.points.features()[:, 0, 0] > 1).tolist() == [701 // 8]
    assert (history.worst["x"].window, history.drifted) == (702, ["x"])


@pytest.mark.slow
def test_the_page_is_self_contained_ranked_and_keeps_names_as_text(tmp_path):
    rng = np.random.default_rng(0)
    names = ["<script>alert(1)</script>", '"><img src=x>', r"$a_$b \frac", "温度 {{ 7 * 7 }}"]
    before = {name: rng.normal(size=5000) for name in names}
    now = {name: rng.normal(shift, size=3000) for shift, name in enumerate(names)}
    run(before, now, 1000, t=np.arange(3000)).save_html(tmp_path / "r.html", "<b>source")
    page = Page((tmp_path / "r.html").read_text("utf-8"))
    assert "Drift in 3 of 4 features" in page.texts
    assert [text for text in page.texts if text in names] == [*names[:0:-1], *names[::-1] * 2]
    assert not page.tags & {"script", "link", "b"}
    pictures = [link for link in page.links if not link.startswith("#")]
    assert len(pictures) == 13
    for picture in pictures:
        drawing = base64.b64decode(picture.removeprefix("data:image/svg+xml;base64,"))
        assert ElementTree.fromstring(drawing).tag.endswith("svg")


@pytest.mark.slow
def test_awkward_features_are_drawn():
    spread, nothing = np.linspace(-1, 1, 500), np.full(500, np.nan)
    pairs = {
        "constant": (np.zeros(500), np.zeros(500)),
        "vanished": (spread, nothing),
        "appeared": (nothing, spread),
        "never": (nothing, nothing),
        "huge": (spread * 1e308, spread * 1e300),
        "tiny": (spread * 1e-300, spread * 1e-297),
        "unit": (np.exp(spread), np.exp(spread) * 1e6),
    }
    before, now = ({name: pair[side] for name, pair in pairs.items()} for side in (0, 1))
    assert "Drift in 5 of 7 features" in Page(run(before, now, 500).to_html()).texts


@pytest.mark.slow
def test_many_features_are_all_listed_and_the_first_are_drawn():
    columns = {f"f{i}": np.arange(200.0) for i in range(300)}
    page = Page(run(columns, columns | {"f299": np.ones(200)}, 200).to_html())
    assert columns.keys() <= set(page.texts)
    assert next(text for text in page.texts if text in columns) == "f299"
    assert sum(link.startswith("data:") for link in page.links) == 90


@pytest.mark.slow
def test_a_page_without_windows_does_not_say_no_drift():
    assert "No window has been judged" in run({"x": [1]}, {"x": [1]}, 10).to_html()
