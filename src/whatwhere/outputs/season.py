"""A season of camera traps: each site's days of effort, and each species' independent events.

An event is the pictures of one species at one deployment, each at most ``gap`` minutes after the
last. A site is a group. It is one deployment, unless the table has a column ``deploymentID``.
Times are compared as the camera's clock shows them, whether or not they name a zone.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple, Self

from whatwhere.data.dataset import Entry
from whatwhere.data.taken import deployed
from whatwhere.errors import UsageError
from whatwhere.outputs.checked import checked_labels
from whatwhere.outputs.reviewed import Reviewed
from whatwhere.outputs.tables import Table
from whatwhere.results import Result
from whatwhere.runtime.progress import Progress
from whatwhere.runtime.wording import counted, listed

EVENTS, SITES = "events.csv", "sites.csv"

EVENT_GAP = 30.0
"""Minutes: a usual choice in camera-trap studies."""

LONG_SILENCE = 90
"""Days without a picture, from which a camera has more likely failed, or its clock been reset."""


class Sighting(NamedTuple):
    """One species in one picture. A label with no object counts as one animal."""

    clock: datetime
    taken: datetime
    animals: int
    score: float
    picture: str


class Event(NamedTuple):
    """One visit of a species, with its sightings in order of time."""

    site: str
    deployment: str
    label: str
    sightings: Sequence[Sighting]

    @property
    def name(self) -> str:
        """It stays the same when other pictures are added."""
        return f"{self.deployment}/{self.label}/{self.sightings[0].clock:%Y%m%d-%H%M%S}"

    @property
    def best(self) -> Sighting:
        """The surest of those with the most animals. To add counts up would count some twice."""
        return max(self.sightings, key=lambda seen: (seen.animals, seen.score))

    @property
    def score(self) -> float:
        """The highest probability of the species in one of its pictures."""
        return max(seen.score for seen in self.sightings)


@dataclass
class Deployment:
    """One camera's stay at a site.

    Attributes:
        stated: When it was set and collected, as far as the table says.
        dates: The days on which it took a picture, as ordinals.
    """

    stated: tuple[datetime | None, datetime | None]
    dates: set[int] = field(default_factory=set)
    sightings: dict[str, list[Sighting]] = field(default_factory=lambda: defaultdict(list))

    @property
    def span(self) -> range:
        """Its days of effort, the first and the last included."""
        known = [*self.dates, *(time.toordinal() for time in self.stated if time)]
        return range(min(known), max(known) + 1) if self.dates else range(0)

    @property
    def silence(self) -> int:
        """The most days on end without a picture."""
        days = [self.span.start - 1, *sorted(self.dates), self.span.stop]
        return max(map(int.__sub__, days[1:], days)) - 1


@dataclass
class Site:
    """A group's pictures.

    Attributes:
        untimed: Those that do not say when they were taken, and so are in no event.
        shown: By class, how many show it.
    """

    pictures: int = 0
    untimed: int = 0
    shown: Counter[str] = field(default_factory=Counter)
    deployments: dict[str, Deployment] = field(default_factory=dict)

    @property
    def days(self) -> int:
        """Of effort. Each camera's days count."""
        return sum(len(own.span) for own in self.deployments.values())

    @property
    def silence(self) -> int:
        """The most days on end that one of its cameras took no picture."""
        return max(own.silence for own in self.deployments.values())


class Season:
    """Takes in pictures one by one, in any order. Those of no group are only counted."""

    def __init__(self, classes: Iterable[str], gap: float) -> None:
        self.classes, self.gap = dict.fromkeys(classes), gap
        self.sites: dict[str, Site] = defaultdict(Site)
        self.siteless = 0

    @classmethod
    def of(cls, classes: Iterable[str], gap: float, pictures: Iterable[Reviewed]) -> Self:
        """As a review left them. A rejected picture shows only that its camera was working."""
        season = cls(classes, gap)
        for picture in pictures:
            record, result, decision = picture
            if decision:
                result = decision.apply(result)
            elif record.checks:
                labels = checked_labels(result.labels, record.result, record.checks, None)
                result = replace(result, labels=labels)
            season.add(record.entry, None if picture.rejected else result)
        return season

    def add(self, entry: Entry, result: Result | None) -> None:
        """Take in a picture, with what it shows."""
        if not entry.group:
            self.siteless += 1
            return
        site = self.sites[entry.group]
        if (name := deployment_of(entry)) not in site.deployments:
            site.deployments[name] = Deployment(deployed(entry))
        deployment, taken = site.deployments[name], entry.moment
        site.pictures += 1
        if taken:
            deployment.dates.add(taken.toordinal())
        else:
            site.untimed += 1
        if result is None:
            return
        found = [each.label for each in result.objects]
        for label in dict.fromkeys([*result.labels, *found]):
            self.classes[label] = None
            site.shown[label] += 1
            if taken:
                clock = taken.replace(tzinfo=None) if taken.tzinfo else taken
                animals, score = max(found.count(label), 1), result.scores.get(label, 0.0)
                deployment.sightings[label].append(
                    Sighting(clock, taken, animals, score, entry.name)
                )

    @cached_property
    def events(self) -> list[Event]:
        """By site, and then by time. Ask once all pictures are in."""
        events = [
            Event(name, place, label, visit)
            for name, site in self.sites.items()
            for place, deployment in site.deployments.items()
            for label, sightings in deployment.sightings.items()
            for visit in _visits(sightings, self.gap)
        ]
        return sorted(events, key=lambda event: (event.site, event.sightings[0].clock, event.name))

    @property
    def is_timed(self) -> bool:
        """Whether any picture of a site says when it was taken."""
        return any(site.days for site in self.sites.values())

    def tell(self, progress: Progress) -> None:
        """Say what the two tables hold, and warn of what they lack."""
        if not self.is_timed:
            progress.say(
                f"No picture says when it was taken, so {EVENTS} is empty and {SITES} has no days. "
                "Keep the cameras' EXIF, or give a table with a column named datetime."
            )
            return
        days = sum(site.days for site in self.sites.values())
        progress.say(
            f"{counted(len(self.sites), 'site')} ({listed(sorted(self.sites))}): "
            f"{counted(days, 'day')} of effort, and {counted(len(self.events), 'event')} more "
            f"than {self.gap:g} minutes apart. See {SITES} and {EVENTS}."
        )
        for caution in self.cautions():
            progress.warn(caution)

    def cautions(self) -> Iterator[str]:
        """What may make the events or the effort wrong."""
        if self.siteless:
            yield f"With no site, so in no event: {counted(self.siteless, 'picture')}."
        if untimed := {name: site.untimed for name, site in self.sites.items() if site.untimed}:
            yield (
                f"With no time taken, so in no event: {counted(sum(untimed.values()), 'picture')}, "
                f"at {listed(sorted(untimed))}."
            )
        if silent := [name for name, site in self.sites.items() if site.silence >= LONG_SILENCE]:
            yield (
                f"No picture for {LONG_SILENCE} days or more at {listed(sorted(silent))}. If a "
                "camera was off or its clock was reset, its days of effort are too many."
            )


def check_event_gap(minutes: float) -> None:
    """Refuse what is no length of time."""
    if not 0 < minutes < math.inf:
        raise UsageError(f"--event-gap is a number of minutes, above 0, not {minutes:g}.")


def deployment_of(entry: Entry) -> str:
    """Empty for a picture that has neither a deployment nor a site."""
    return entry.columns.get("deploymentID") or entry.group or ""


def _visits(sightings: Iterable[Sighting], gap: float) -> list[list[Sighting]]:
    visits: list[list[Sighting]] = []
    for seen in sorted(sightings, key=lambda seen: (seen.clock, seen.picture)):
        if not visits or (seen.clock - visits[-1][-1].clock) / timedelta(minutes=1) > gap:
            visits.append([])
        visits[-1].append(seen)
    return visits


def events_table(season: Season) -> Table:
    """A row an event."""
    header = "event site label start end pictures count score best gap_minutes"
    gap = int(season.gap) if season.gap == int(season.gap) else season.gap

    def row(event: Event) -> tuple[object, ...]:
        seen, best = event.sightings, event.best
        place = event.name, event.site, event.label, seen[0].taken, seen[-1].taken
        return *place, len(seen), best.animals, event.score, best.picture, gap

    return header.split(), map(row, season.events)


def sites_table(season: Season) -> Table:
    """A row for each site and class, seen there or not. What takes times is blank without them."""
    header = "site label pictures events count events_per_100_days days start end longest_silence"
    counts = defaultdict(list)
    for event in season.events:
        counts[event.site, event.label].append(event.best.animals)

    def timed(site: Site, own: Sequence[int]) -> tuple[object, ...]:
        if not (spans := [each.span for each in site.deployments.values() if each.span]):
            return (None,) * 7
        ends = min(span[0] for span in spans), max(span[-1] for span in spans)
        dates = (datetime.fromordinal(day).date() for day in ends)
        rate = 100 * len(own) / site.days
        return len(own), max(own, default=0), rate, site.days, *dates, site.silence

    rows = (
        (name, label, site.shown[label], *timed(site, counts[name, label]), site.pictures)
        for name, site in sorted(season.sites.items())
        for label in season.classes
    )
    return [*header.split(), "all_pictures"], rows
