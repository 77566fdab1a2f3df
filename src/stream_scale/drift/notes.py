"""What a monitor says when its reference's history cannot do all of the job."""

from datetime import timedelta

from stream_scale.drift.bands import FEWEST_WINDOWS
from stream_scale.drift.precedent import ENOUGH_WINDOWS, Precedent
from stream_scale.drift.reasons import window_text
from stream_scale.errors import listed
from stream_scale.panes.history import MOST_FEATURES
from stream_scale.scalers.profile import Profile

_INDEPENDENT = (
    "records are taken to be independent, which raises false alarms where each is like the last"
)


def note_on(precedent: Precedent | None, window: int | timedelta, *, calibrated: bool) -> str:
    instead = "its calibration is used" if calibrated else _INDEPENDENT
    if precedent is None:
        return (
            f"the snapshot has no history of how its windows varied, so {instead}. To get one, "
            "run `stream-scale fit` again with --time-field, or save a Profile that has learned t="
        )
    if precedent.history.too_wide:
        return f"no history is kept of more than {MOST_FEATURES:,} features, so {instead}"
    if calibrated:
        return ""
    by_time, held = isinstance(window, timedelta), round(precedent.windows)
    if by_time and not precedent.calendar.seconds:
        return (
            "the snapshot's history has no times, so windows are compared with runs of as many "
            "records, and neither volume nor cycles are watched. To get them, fit with --time-field"
        )
    if held >= ENOUGH_WINDOWS:
        return ""
    if precedent.windows >= FEWEST_WINDOWS:
        instead = "its bands are wider, and less sure"
    elif by_time:
        instead = (
            "volume is not watched, and windows are compared with runs of as many records. "
            f"If there are fewer than {FEWEST_WINDOWS} of those, {_INDEPENDENT}"
        )
    size = window_text(window)
    return (
        f"the snapshot's history is too short: it holds {held} of the {ENOUGH_WINDOWS} windows of "
        f"{size} that it should, so {instead}. Fit on more data, or use a smaller window"
    )


def note_on_unseen(reference: Profile) -> str:
    """Names what the profile was told to follow and never met, which is likely misspelt."""
    selection, history = reference.selection, reference.history
    matched = {selection.pattern_for(name) for name in reference.features if reference[name].count}
    unseen = [pattern for pattern in selection.patterns if pattern not in matched]
    if history.numbers.columns:
        unseen += [name for name, each in history.categories.items() if len(each.table.keys) < 2]
        unseen += [", ".join(map(str, n)) for n, s in history.segments.items() if not s.table.keys]
    return f"the reference has no values of {listed(unseen)}: check the spelling" if unseen else ""
