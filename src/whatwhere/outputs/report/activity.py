"""A season's events, counted by site and by the hour at which they began."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

from whatwhere.outputs.report.finds import MOST_GROUPS
from whatwhere.outputs.season import Season

MOST_SPECIES = 24


@dataclass(frozen=True)
class Activity:
    """The species and the sites with the most events.

    Attributes:
        by_hour: For each species, commonest first, its events in each hour of the camera's clock.
        by_site: For each site, the events of each of those species.
        peak: The most events for each day of effort that a species has at a site.
    """

    season: Season
    by_hour: dict[str, list[int]]
    by_site: dict[str, list[int]]
    peak: float

    @classmethod
    def of(cls, season: Season) -> Self:
        events, sites = season.events, season.sites
        totals, busy = Counter(e.label for e in events), Counter(e.site for e in events)
        hours = Counter((event.label, event.sightings[0].clock.hour) for event in events)
        places = Counter((event.site, event.label) for event in events)
        species = sorted(season.classes, key=lambda label: -totals[label])[:MOST_SPECIES]
        shown = sorted(sorted(sites, key=lambda site: -busy[site])[:MOST_GROUPS])
        return cls(
            season,
            {label: [hours[label, hour] for hour in range(24)] for label in species},
            {site: [places[site, label] for label in species] for site in shown},
            max((count / sites[site].days for (site, _), count in places.items()), default=1.0),
        )
