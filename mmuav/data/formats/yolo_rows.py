"""The rows of a YOLO label file: a box, a box with keypoints, or a polygon, as fractions of the image."""

from collections import Counter
from collections.abc import Iterator

from mmuav.data.formats.builder import Label
from mmuav.data.formats.text import numbers, rows, whole
from mmuav.errors import UserError


def looks_like_yolo(path: str) -> bool:
    """By its first row. VisDrone's and other tables have whole numbers."""
    try:
        line, fields = next(rows(path), (0, []))
        values = numbers(fields, path, line)
    except UserError, OSError:
        return False
    return len(values) == 5 or (len(values) > 5 and 0 < min(filter(None, map(abs, values)), default=0) < 1)


def _has_visibility(values: list[float]) -> bool:
    """Whether a box is followed by `x y visibility` for each keypoint, in a way that no polygon is."""
    flags = set(values[6::3])
    return len(values) % 3 == 1 and flags <= {0, 1, 2} and (2 in flags or len(values) % 2 == 1)


def _shape(values: list[float]) -> str:
    """A pose read as a polygon has all its points in its box, and the box's size as one far-off corner."""
    x, y, width, height = values[:4]
    points = [point for point in zip(values[4::2], values[5::2]) if any(point)]
    if any(abs(px - x) > 0.6 * width or abs(py - y) > 0.6 * height for px, py in points):
        return "polygon"
    return "pose" if abs(width - x) > 1.2 * width or abs(height - y) > 1.2 * height else "either"


class RowReader:
    """`keypoint_values` is how many numbers follow each box, where the dataset says."""

    def __init__(self, keypoint_values: int = 0) -> None:
        self._keypoint_values = keypoint_values
        self._shapes = Counter[str]()
        self._first_pose = ""

    def read(self, path: str) -> Iterator[Label]:
        for line, fields in rows(path):
            first, *values = numbers(fields, path, line)
            label = whole(first, "the class id", path, line)
            if len(values) != 4:
                values = self._box_or_polygon(values, f"{path}:{line}")
            if max(values) > 2:
                raise UserError(f"{path}:{line}: coordinates must be fractions of the image, not pixels or percentages")
            if len(values) == 4:
                x, y, width, height = values
                yield Label(line, label, x - width / 2, y - height / 2, x + width / 2, y + height / 2)
            else:
                yield Label(line, label, min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2]))

    def _box_or_polygon(self, values: list[float], place: str) -> list[float]:
        found = f"found {len(values) + 1} fields"
        if self._keypoint_values and len(values) != 4 + self._keypoint_values:
            raise UserError(f"{place}: expected a box and the {self._keypoint_values} numbers of `kpt_shape`, {found}")
        if self._keypoint_values or (len(values) > 4 and _has_visibility(values)):
            return values[:4]
        if len(values) < 6 or len(values) % 2:
            raise UserError(f"{place}: expected `class cx cy w h` or a polygon, {found}")
        shape = _shape(values)
        self._shapes[shape] += 1
        if shape == "pose":
            self._first_pose = self._first_pose or place
        return values

    def refuse_undeclared_poses(self) -> None:
        """One row cannot tell a pose from a polygon, but a whole dataset's can."""
        if self._shapes["pose"] > max(self._shapes["either"], 4 * self._shapes["polygon"]):
            raise UserError(
                f"{self._first_pose}: the rows look like boxes with keypoints, not polygons. "
                "Give their shape in data.yaml, such as `kpt_shape: [4, 2]`."
            )
