"""Where in a camera's picture an object raises an alert."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from mmuav.errors import UserError
from mmuav.io.files import write_text

Polygon = list[list[float]]


def checked_polygons(value: Any) -> list[Polygon]:
    """`value` as a list of polygons, if that is what it is."""
    try:
        polygons = [np.array(polygon, float) for polygon in value]
    except ValueError, TypeError:
        polygons = None
    if polygons is None or any(points.ndim != 2 or points.shape[1] != 2 or len(points) < 3 for points in polygons):
        raise UserError("expected a list of polygons of three or more points, such as [[[0, 0], [1, 0], [1, 0.5]]]")
    if not all(((points >= 0) & (points <= 1)).all() for points in polygons):
        raise UserError("a point is two fractions from 0 to 1 of the picture's width and height, not pixels")
    if any(np.linalg.matrix_rank(points - points[0], tol=1e-6) < 2 for points in polygons):
        raise UserError("a polygon's points lie on one line")
    return [points.tolist() for points in polygons]


@dataclass(frozen=True)
class Regions:
    """Polygons in fractions of the picture. No zones means the whole picture, and a mask beats a zone."""

    zones: list[Polygon] = field(default_factory=list)
    masks: list[Polygon] = field(default_factory=list)

    def admit(self, box: np.ndarray, width: int, height: int) -> bool:
        centre = float(box[0] + box[2]) / 2 / width, float(box[1] + box[3]) / 2 / height

        def within(polygons: list[Polygon]) -> bool:
            return any(cv2.pointPolygonTest(np.array(points, np.float32), centre, False) >= 0 for points in polygons)

        return (not self.zones or within(self.zones)) and not within(self.masks)


class DrawnRegions:
    """What was drawn on the page. It holds until the site file's own regions change, so the later edit wins."""

    def __init__(self, path: Path, written: Regions) -> None:
        self._path = path
        self._written = written
        self.current = written
        try:
            saved = json.loads(path.read_bytes()) if path.exists() else None
            if saved and saved["replaces"] == asdict(written):
                self.current = Regions(checked_polygons(saved["zones"]), checked_polygons(saved["masks"]))
        except (ValueError, KeyError, TypeError) as error:
            raise UserError(f"{path}: damaged. Delete it, and draw the zones and masks again.") from error

    def replace(self, drawn: Regions) -> None:
        write_text(self._path, json.dumps(dict(**asdict(drawn), replaces=asdict(self._written))))
        self.current = drawn
