"""Everything that `mmuav detect` writes."""

import contextlib
import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mmuav.data.formats.writing import coco_results, yolo_rows
from mmuav.inference.frames import Frame, Source
from mmuav.inference.tracked import Tracked
from mmuav.inference.tracking import Track
from mmuav.io.drawing import draw, jpeg
from mmuav.io.files import GrowingFile, UniqueNames, replacing
from mmuav.io.ownership import claim_folder, refuse_inside_dataset

DRAWN, CROPS, YOLO = "drawn", "tracks", "yolo"
DETECTIONS, ALERTS, TRACKS = "detections.jsonl", "alerts.jsonl", "tracks.jsonl"
RESULTS, RESULT_IMAGES = "results.json", "results_images.jsonl"


def is_output(folder: str) -> bool:
    """Whether `folder` is, or is in, one of those that a run fills with pictures."""
    path = Path(os.path.abspath(folder))
    return any(x.name in (DRAWN, CROPS, YOLO) and (x.parent / DETECTIONS).exists() for x in (path, *path.parents))


class Outputs(contextlib.ExitStack):
    """One run's files, in a `folder` that no other run writes to. They are valid whenever the run ends."""

    def __init__(
        self,
        out: Path,
        sources: Sequence[Source],
        classes: Sequence[str],
        formats: Sequence[str] = (),
        drawn: bool = True,
        tracks: bool = False,
    ) -> None:
        super().__init__()
        self.classes, self.formats, self.drawn = classes, formats, drawn
        records = [*([ALERTS, TRACKS] if tracks else []), *([RESULTS, RESULT_IMAGES] if "coco" in formats else [])]
        folders = [name for name, used in {DRAWN: drawn, CROPS: tracks, YOLO: YOLO in formats}.items() if used]
        refuse_inside_dataset(out)
        self.folder = claim_folder(out, DETECTIONS, records + folders)
        self.callback(self._release, out)
        self._frames = self._results = 0
        self._files: dict[str, GrowingFile] = {}
        for name in (DETECTIONS, *records):
            brackets = ("[", "]\n") if name == RESULTS else ()
            self._files[name] = GrowingFile(self.folder / name, *brackets)
        self._names = UniqueNames({"classes"})
        self._stems = {source: self._names.take(self._stem(source)) for source in sources}
        self._videos: dict[Source, Any] = {}
        for source in sources:
            if source.kind != "image":
                self.callback(self.end, source)

    def _release(self, out: Path) -> None:
        """A run that read nothing leaves the place to the next."""
        for name, file in reversed(self._files.items()):
            file.close()
            if not self._frames:
                (self.folder / name).unlink()
        if not self._frames and self.folder != out:
            self.folder.rmdir()

    @staticmethod
    def _stem(source: Source) -> str:
        stem = re.sub(r"\W+", "_", source.name).strip("_") if source.kind == "live" else Path(source.name).stem
        return os.fsencode(stem)[:200].decode(errors="ignore")  # leaves room for a number within a name's 255 bytes

    def _save(self, name: str, content: bytes) -> None:
        with replacing(self.folder / name, durable=False) as stream:
            stream.write(content)

    def _line(self, name: str, **fields: Any) -> None:
        self._files[name].append(json.dumps(fields) + "\n")

    def result(self, result: Tracked) -> None:
        self._frames += 1
        frame, (height, width) = result.frame, result.frame.image.shape[:2]
        labels, scores = result.labels.tolist(), result.scores.astype(float).round(4).tolist()
        boxes = result.boxes.astype(float).round(2).tolist()
        detections = [
            dict(label=self.classes[label], score=score, box=box, track_id=track or None)
            for label, score, box, track in zip(labels, scores, boxes, result.track_ids.tolist())
        ]
        place = dict(source=frame.source.name, frame=frame.index, width=width, height=height)
        self._line(DETECTIONS, **place, detections=detections)
        for track in result.confirmed:
            self._alert(frame.source, track)
        for track in result.ended:
            self.track(frame.source, track)
        if "coco" in self.formats:
            self._line(RESULT_IMAGES, id=self._frames, **place)
            self._coco(result)
        if YOLO in self.formats:
            self._yolo(result)
        if self.drawn:
            captions = [
                f"{d['label']} {d['score']:.2f}" + (f" #{d['track_id']}" if d["track_id"] else "") for d in detections
            ]
            self._picture(frame, draw(frame.image, result.boxes, labels, captions))
        if frame.last:
            self.end(frame.source)

    def _coco(self, result: Tracked) -> None:
        source, text = result.frame.source, ""
        place = dict(file_name=source.name, **({} if source.kind == "image" else dict(frame=result.frame.index)))
        for row in coco_results(self._frames, result, range(1, len(self.classes) + 1)):
            row |= dict(place, category_name=self.classes[row["category_id"] - 1])
            text += (",\n" if self._results else "") + json.dumps(row)
            self._results += 1
        self._files[RESULTS].append(text)

    def _yolo(self, result: Tracked) -> None:
        frame, (height, width) = result.frame, result.frame.image.shape[:2]
        source, stem = frame.source, self._stems[frame.source]
        if self._frames == 1:
            self._save(f"{YOLO}/classes.txt", "".join(f"{name}\n" for name in self.classes).encode())
        if source.kind == "image":
            suffix, picture = Path(source.name).suffix, Path(source.name).read_bytes()
        else:
            stem = self._names.take(f"{stem}_{frame.index:06d}", remember=False)
            suffix, picture = ".jpg", jpeg(frame.image, quality=95)
        # The labels go first, since an image without them would be taken for background.
        self._save(f"{YOLO}/{stem}.txt", yolo_rows(result.boxes, result.labels, width, height).encode())
        self._save(f"{YOLO}/{stem}{suffix}", picture)

    def _picture(self, frame: Frame, image: np.ndarray) -> None:
        source, stem = frame.source, self._stems[frame.source]
        if source.kind == "image":
            self._save(f"{DRAWN}/{stem}.jpg", jpeg(image))
            return
        from mmuav.io.video_writer import VideoWriter

        if source in self._videos and self._videos[source][0].shape != image.shape:
            self.end(source)
            stem = self._names.take(stem)
        if source not in self._videos:
            (self.folder / DRAWN).mkdir(exist_ok=True)
            writer = VideoWriter(self.folder / DRAWN / f"{stem}.mp4", image.shape, frame.rate)
            self._videos[source] = writer, frame.seconds
        writer, start = self._videos[source]
        writer.write(image, frame.seconds - start)

    def end(self, source: Source) -> None:
        if source in self._videos:
            self._videos.pop(source)[0].close()

    def _alert(self, source: Source, track: Track) -> None:
        (frame, seconds), box = track.last, track.box.astype(float).round(2).tolist()
        who = dict(source=source.name, track_id=track.id, label=self.classes[track.label])
        self._line(ALERTS, **who, frame=frame, seconds=round(seconds, 3), box=box)

    def track(self, source: Source, track: Track) -> None:
        crop = f"{CROPS}/{self._stems[source]}_{track.id}.jpg"
        self._save(crop, jpeg(track.best_crop))
        moments = dict(first=track.first, confirmed=track.confirmed or track.last, last=track.last)
        self._line(
            TRACKS,
            source=source.name,
            track_id=track.id,
            label=self.classes[track.label],
            **{f"{name}_frame": frame for name, (frame, _) in moments.items()},
            **{f"{name}_seconds": round(seconds, 3) for name, (_, seconds) in moments.items()},
            frames=track.hits,
            best_score=round(track.best_score, 4),
            crop=crop,
        )
