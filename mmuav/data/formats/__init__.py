"""One reader a format. Each has `LOOKS_FOR`, and a `read` that gives None when the folder is not of its kind."""

from mmuav.data.formats import anti_uav, coco, drone_vs_bird, uavdt, visdrone, voc, yolo

READERS = (yolo, coco, voc, uavdt, anti_uav, visdrone, drone_vs_bird)
