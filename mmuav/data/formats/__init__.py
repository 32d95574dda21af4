"""One reader a format. Each has `FORMAT`, `LOOKS_FOR`, and a `read` that says whether the folder is of its kind."""

from mmuav.data.formats import anti_uav, coco, drone_vs_bird, uavdt, visdrone, voc, yolo

READERS = (yolo, coco, voc, uavdt, anti_uav, visdrone, drone_vs_bird)
