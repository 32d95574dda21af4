"""Everything that `mmuav detect` writes."""

import contextlib
import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

from mmuav.data.formats.writing import coco_results, yolo_rows
from mmuav.errors import UserError
from mmuav.inference.frames import Frame, Source
from mmuav.inference.tracked import Tracked
from mmuav.inference.tracking import Track
from mmuav.io.drawing import draw, jpeg
from mmuav.io.files import UniqueNames
from mmuav.structures.detections import Detections

DRAWN, CROPS, YOLO = "drawn", "tracks", "yolo"


class Outputs(contextlib.ExitStack):
    """Lines are flushed as they come, so that the files are valid whenever the run ends."""

    def __init__(
        self, folder: Path, sources: Sequence[Source], classes: Sequence[str], formats: Sequence[str], drawn: bool
    ) -> None:
        super().__init__()
        self.folder, self.classes, self.formats, self.drawn = folder, classes, formats, drawn
        for source in sources:
            if os.path.realpath(str(source.address)).startswith(
                tuple(f"{(folder / x).resolve()}{os.sep}" for x in (DRAWN, CROPS))
            ):
                raise UserError(f"{source.name} is among the files that this run writes. Choose another --out.")
        if YOLO in formats:
            if (folder / YOLO).exists():
                raise UserError(
                    f"{folder / YOLO} exists, and its labels may have been corrected. Choose another --out."
                )
            self._path(YOLO, "classes.txt").write_text("".join(f"{name}\n" for name in classes), "utf-8")
        self._names, self._images = UniqueNames({"classes"}), 0
        self._stems = {source: self._names.take(self._stem(source)) for source in sources}
        self._files: dict[str, IO[str]] = {}
        self._videos: dict[Source, Any] = {}
        self._file("detections.jsonl")
        if "coco" in formats:
            self._separator = ""
            self._file("results.json").write("[")
            self._file("results_images.jsonl")
            self.callback(self._file("results.json").write, "]\n")
        for source in sources:
            if source.kind != "image":
                self.callback(self.end, source)

    @staticmethod
    def _stem(source: Source) -> str:
        return re.sub(r"\W+", "_", source.name).strip("_")[:80] if source.kind == "live" else Path(source.name).stem

    def _path(self, *parts: str) -> Path:
        path = self.folder.joinpath(*parts)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)  # it may be a link to an input
        return path

    def _file(self, name: str) -> IO[str]:
        if name not in self._files:
            self._files[name] = self.enter_context(self._path(name).open("w", buffering=1, encoding="utf-8"))
        return self._files[name]

    def _line(self, name: str, **fields: Any) -> None:
        self._file(name).write(json.dumps(fields) + "\n")

    def start_tracks(self) -> None:
        self._file("alerts.jsonl")
        self._file("tracks.jsonl")

    def result(self, result: Tracked) -> None:
        source = result.frame.source
        self.frame(result.frame, result, [number or None for number in result.track_ids.tolist()])
        for track in result.confirmed:
            self.alert(source, track)
        for track in result.ended:
            self.track(source, track)
        if result.frame.last:
            self.end(source)

    def frame(self, frame: Frame, found: Detections, track_ids: Sequence[int | None]) -> None:
        source, (height, width), stem = frame.source, frame.image.shape[:2], self._stems[frame.source]
        labels, scores = found.labels.tolist(), found.scores.astype(float).round(4).tolist()
        detections = [
            dict(label=self.classes[label], score=score, box=box, track_id=track)
            for label, score, box, track in zip(labels, scores, found.boxes.astype(float).round(2).tolist(), track_ids)
        ]
        place = dict(source=source.name, frame=frame.index, width=width, height=height)
        self._line("detections.jsonl", **place, detections=detections)
        if "coco" in self.formats:
            self._images += 1
            self._line("results_images.jsonl", id=self._images, **place)
            for result in coco_results(self._images, found, range(1, len(self.classes) + 1)):
                self._file("results.json").write(self._separator + json.dumps(result))
                self._separator = ",\n"
        if YOLO in self.formats:
            name = stem if source.kind == "image" else self._names.take(f"{stem}_{frame.index:06d}", remember=False)
            self._path(YOLO, f"{name}.txt").write_text(yolo_rows(found.boxes, found.labels, width, height))
        if self.drawn:
            captions = [
                f"{d['label']} {d['score']:.2f}" + (f" #{d['track_id']}" if d["track_id"] else "") for d in detections
            ]
            self._picture(frame, draw(frame.image, found.boxes, labels, captions))

    def _picture(self, frame: Frame, image: Any) -> None:
        source, stem = frame.source, self._stems[frame.source]
        if source.kind == "image":
            self._path(DRAWN, f"{stem}.jpg").write_bytes(jpeg(image))
            return
        from mmuav.io.video_writer import VideoWriter

        if source in self._videos and self._videos[source][0].shape != image.shape:
            self.end(source)
            stem = self._names.take(stem)
        if source not in self._videos:
            self._videos[source] = VideoWriter(self._path(DRAWN, f"{stem}.mp4"), image.shape, frame.rate), frame.seconds
        writer, start = self._videos[source]
        writer.write(image, frame.seconds - start)

    def end(self, source: Source) -> None:
        if source in self._videos:
            self._videos.pop(source)[0].close()

    def alert(self, source: Source, track: Track) -> None:
        (frame, seconds), box = track.last, track.box.astype(float).round(2).tolist()
        who = dict(source=source.name, track_id=track.id, label=self.classes[track.label])
        self._line("alerts.jsonl", **who, frame=frame, seconds=round(seconds, 3), box=box)

    def track(self, source: Source, track: Track) -> None:
        crop = f"{CROPS}/{self._stems[source]}_{track.id}.jpg"
        self._path(crop).write_bytes(jpeg(track.best_crop))
        moments = dict(first=track.first, confirmed=track.confirmed or track.last, last=track.last)
        self._line(
            "tracks.jsonl",
            source=source.name,
            track_id=track.id,
            label=self.classes[track.label],
            **{f"{name}_frame": frame for name, (frame, _) in moments.items()},
            **{f"{name}_seconds": round(seconds, 3) for name, (_, seconds) in moments.items()},
            frames=track.hits,
            best_score=round(track.best_score, 4),
            crop=crop,
        )
