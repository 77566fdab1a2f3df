"""What time it is, for a window by time, when the records disagree.

A record more than a window ahead may end a quiet night, or come from a wrong clock. Only later
records tell which. So the window follows it at once, on a new *track*, and the old track is kept
for a while. If the records come back to that track, so does the window, and it has lost nothing.

A frozen mapping has no later records to wait for. So it follows a jump only once that is proven.
"""

from __future__ import annotations

from typing import Any

import cython
from cython.cimports.libc.math import INFINITY, fabs, floor

from stream_scale.sketches.stored import finite, truth, whole

if not cython.compiled:
    from stream_scale.sketches.journal import Journal

# Up to this many records in a row are no proof that the stream's time has moved.
FEW = cython.declare(cython.const_longlong, 16)
KEPT_FOR = cython.declare(cython.const_longlong, 256)  # A track outlasts this many others' records.
MOST_TRACKS = cython.declare(cython.Py_ssize_t, 4)


class Track:
    """Records that agree on the time. `first` is the oldest pane of the window up to `latest`."""

    def __init__(self) -> None:
        self.latest = self.first = -INFINITY
        self.records = self.idle = 0
        self.unreported = 0  # The records to be counted, if this turns out to be the future.

    def retrace(self, journal: Journal) -> cython.Py_ssize_t:
        self.latest, self.first = journal.number(self.latest), journal.number(self.first)
        self.records, self.idle = journal.count(self.records), journal.count(self.idle)
        self.unreported = journal.count(self.unreported)
        return 0


class Timeline:
    """The tracks of one stream, for one length of window.

    After `tick`, the record belongs in `pane`: of the current track if it `fits`, and of the track
    `aside` if there is one. `version` changes whenever the tracks do. The timeline `waits` after a
    batch that ended in a jump: until the next record, its rows are scaled as a snapshot would.
    """

    aside: Track | None

    def __init__(self, window: float) -> None:
        self.window, self.width, self.pane = window, window / 8, 0.0
        self.current = Track()
        self.others: tuple[Track, ...] = ()
        self.tenure = 0  # The records on the current track since it took over.
        self.votes = 0  # The records for other tracks, less those for this one since.
        self.version = self.set_aside = 0
        self.fits = self.is_late = self.waits = False

    def tick(self, time: float) -> cython.Py_ssize_t:
        ahead: cython.bint = self.current.records > 0 and time > self.current.latest + self.window
        self.pane = floor(time / self.width)
        self.fits = not ahead and self.pane >= self.current.first
        self.aside, self.is_late, self.set_aside, self.waits = None, False, 0, False
        if self.others or not self.fits:
            self._route(time, ahead)
        if self.fits:
            self.advance(self.current, time)
            self.current.unreported += self.aside is None
            self.tenure += 1
        if self.others:
            self._forget_tracks()
        return 0

    def is_steady(self, time: float) -> cython.bint:
        """Whether a record at this time would go where the last one went, and expire nothing."""
        return (
            self.fits
            and not self.others
            and floor(time / self.width) == self.pane
            and floor((time - self.window) / self.width) <= self.current.first
        )

    def outweighs_jump(self, track: Track) -> cython.bint:
        """Whether too few records have come since this track to prove that time has moved on."""
        return (
            self.tenure <= FEW
            and track.idle < FEW
            and track.latest < self.current.latest
            and track.records > 2 * self.current.records
        )

    def end_batch(self, rows: cython.longlong) -> cython.void:
        self.waits |= len(self.others) > 0 and self.tenure <= FEW and self.tenure < rows

    def advance(self, track: Track, time: float) -> cython.void:
        track.records += 1
        if time > track.latest:
            track.latest, track.first = time, floor((time - self.window) / self.width)

    def infer(self, held: cython.longlong, late: cython.longlong) -> cython.void:
        """Format 1 has no tracks. A window that refused more than it holds may be in the future."""
        self.tenure = self.current.records = max(self.current.records, 1 if late >= held else held)

    def state(self) -> dict[str, Any]:
        tracks = []
        track: Track
        for track in (self.current, *self.others):
            tracks.append([track.latest, track.records, track.idle])
        state = {"tracks": tracks, "tenure": self.tenure, "votes": self.votes}
        return state | {"waits": True} if self.waits else state

    def load(self, state: Any) -> cython.void:
        if not 1 <= len(state["tracks"]) <= MOST_TRACKS:
            raise ValueError("a window by time has too many tracks, or none")
        tracks = []
        for latest, records, idle in state["tracks"]:
            track: Track = Track()
            self.advance(track, finite(latest))
            track.records, track.idle = max(whole(records), 1), whole(idle)
            tracks.append(track)
        self.current, self.others = tracks[0], tuple(tracks[1:])
        self.tenure, self.votes = whole(state["tenure"]), whole(state["votes"])
        self.current.unreported, self.waits = self.tenure, truth(state.get("waits", False))
        self.version += 1

    def retrace(self, journal: Journal) -> cython.Py_ssize_t:
        self.current, self.others = journal.thing(self.current), journal.thing(self.others)
        self.tenure, self.votes = journal.count(self.tenure), journal.count(self.votes)
        self.waits = journal.count(self.waits) != 0
        self.version += journal.rewinding
        track: Track
        for track in self.others:
            track.retrace(journal)
        self.current.retrace(journal)
        return 0

    def _route(self, time: float, ahead: cython.bint) -> cython.Py_ssize_t:
        track: Track
        for track in self.others:
            track.idle += 1
        track = self._track_for(time, ahead)
        if track is None:
            self.votes = max(self.votes - self.fits, 0)
        else:
            self.votes += 1
            track.idle = 0
            if self._takes_over(track, ahead):
                self._switch(track, time, ahead)
            else:
                self.advance(track, time)
                self.aside, self.set_aside = track, ahead
        self.is_late = not (self.fits or ahead)
        return 0

    def _track_for(self, time: float, ahead: cython.bint) -> Track:
        """Return the nearest track if it is not the current one, a new one, or None."""
        nearest: Track = cython.cast(Track, None)
        distance: float = fabs(time - self.current.latest) if self.fits else INFINITY
        track: Track
        for track in self.others:
            gap: float = fabs(time - track.latest)
            same_side: cython.bint = (track.latest > self.current.latest) == ahead
            if same_side and gap <= self.window and gap < distance:
                nearest, distance = track, gap
        # Behind a track of only a few records, a late one may be the first with the right time.
        if nearest is None and (ahead or (not self.fits and self.current.records <= FEW)):
            nearest = Track()
            self.others = (*self.others, nearest)
        return nearest

    def _takes_over(self, track: Track, ahead: cython.bint) -> cython.bint:
        """Whether the window moves to another track, for the record that has just voted for it."""
        if ahead:
            return track.records == 0 or self.tenure == 1 or self.votes >= 2
        if self.tenure == 1 and track.records > 1 and not self.fits:
            return True
        needed: cython.longlong = self.tenure if self.tenure > FEW else 2
        came_before: cython.bint = track.records >= self.votes
        return self.votes >= needed and (came_before or self.votes > self.current.records)

    def _switch(self, track: Track, time: float, ahead: cython.bint) -> cython.void:
        other: Track
        self.others = (*[other for other in self.others if other is not track], self.current)
        for other in self.others:
            if not ahead and other.latest > time:
                self.set_aside += other.unreported
                other.unreported = 0
        self.tenure, self.votes = min(self.votes - 1, track.records), 0
        self.current, self.fits = track, True
        self.version += 1

    def _forget_tracks(self) -> cython.void:
        latest: float = self.current.latest
        kept: list[Track] = []
        track: Track
        for track in self.others:
            if track.idle <= KEPT_FOR and not latest <= track.latest <= latest + self.window:
                kept.append(track)
        if len(kept) == MOST_TRACKS:  # The smallest goes, unless it is the newest.
            sizes = [track.records for track in kept[: MOST_TRACKS - 1]]
            del kept[sizes.index(min(sizes))]
        if len(kept) < len(self.others):
            self.others, self.votes = tuple(kept), self.votes if kept else 0
            self.aside = self.aside if self.aside in kept else None
            self.version += 1
