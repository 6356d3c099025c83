"""One picture under a trained ``deep`` model."""

from collections.abc import Sequence
from functools import cached_property

from whatwhere.arrays import Bools
from whatwhere.data.pictures import Picture
from whatwhere.methods.deep.anomaly import AnomalyMap
from whatwhere.methods.deep.class_maps import ClassMaps
from whatwhere.methods.deep.classifier import PictureFeatures
from whatwhere.methods.deep.description import Description
from whatwhere.methods.deep.outlines import anomalous_region, outlines
from whatwhere.methods.deep.parameters import DeepParameters
from whatwhere.methods.deep.regions import scored_regions
from whatwhere.methods.deep.settings import DeepSettings
from whatwhere.methods.method import Inference, Outline, Regions, Scores


class DeepInference(Inference):
    """The anomaly map and the class maps are made once, for all that is asked."""

    def __init__(
        self,
        picture: Picture,
        description: Description,
        parameters: DeepParameters,
        settings: DeepSettings,
    ) -> None:
        self._pixels, self._description = picture.pixels, description
        self._parameters, self._settings = parameters, settings
        self._maps: dict[tuple[int, ...], ClassMaps] = {}

    def scores(self) -> Scores:
        features = PictureFeatures.of(self._description, self._anomalies)
        base = self._parameters.classifiers.score(features)
        return base.stacked(self._parameters.stacking_weights)

    def outlines(self, wanted: Sequence[int]) -> list[Outline]:
        maps, defects = self._class_maps(wanted), self._parameters.defects
        return outlines(self._pixels, self._description, maps, defects, self._settings)

    def regions(self, wanted: Sequence[int]) -> Regions:
        maps = self._class_maps(wanted)
        return scored_regions(self._pixels, self._description, self._anomalies, maps)

    def anomalous_region(self) -> Bools | None:
        if self._anomalies is None:
            return None
        return anomalous_region(self._anomalies, self._description.grid, self._pixels)

    @cached_property
    def _anomalies(self) -> AnomalyMap | None:
        normal = self._parameters.normal_model
        return None if normal is None else AnomalyMap.of(self._description, normal)

    def _class_maps(self, wanted: Sequence[int]) -> ClassMaps:
        if (key := tuple(wanted)) not in self._maps:
            self._maps[key] = ClassMaps.of(
                self._description, self._anomalies, self._parameters, list(wanted)
            )
        return self._maps[key]
