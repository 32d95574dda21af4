"""The whole `mmuav detect` command: its time for one image, and its rate and memory on an H.264 file."""

import argparse
import tempfile
from pathlib import Path

import av
import cv2
from commands import timed

from mmuav.zoo import ASSETS


def loop(source: Path, target: Path, repeats: int, size: tuple[int, int]) -> int:
    """Write `source` at `size`, looped. Gives the number of frames."""
    with av.open(str(source)) as clip, av.open(str(once := target.with_suffix(".once.mp4")), "w") as out:
        stream = out.add_stream("libx264", 30, dict(preset="veryfast"))
        stream.cctx.width, stream.cctx.height = size
        for frame in clip.decode(video=0):
            out.mux(
                stream.encode(av.VideoFrame.from_ndarray(cv2.resize(frame.to_ndarray(format="bgr24"), size), "bgr24"))
            )
        out.mux(stream.encode())
    with av.open(str(target), "w") as out:
        for repeat in range(repeats):
            with av.open(str(once)) as clip:
                source_stream = clip.streams.video[0]
                stream = stream if repeat else out.add_stream_from_template(source_stream)
                frames, shift = source_stream.frames, repeat * source_stream.duration
                for packet in (packet for packet in clip.demux(video=0) if packet.size):
                    packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                    out.mux(packet)
    return frames * repeats


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--video", type=Path, default=ASSETS / "sample_clip.mp4")
    parser.add_argument("--model")
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--size", type=int, nargs=2, default=(1920, 1080), metavar=("WIDTH", "HEIGHT"))
    parser.add_argument("--drawn-only", action="store_true", help="skip the run with --no-draw")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        options = ["--out", f"{folder}/out", *(["--model", args.model] if args.model else [])]
        image = next((ASSETS / "sample/images/val").iterdir())
        print(f"one image, start to exit: {sorted(timed('detect', image, *options)[0] for _ in range(3))[1]:.2f} s")
        frames = loop(args.video, video := Path(folder, "looped.mp4"), args.repeats, tuple(args.size))
        for flags in (["--track"], ["--track", "--no-draw"])[: 1 if args.drawn_only else 2]:
            seconds, memory = timed("detect", video, *options, *flags)
            print(f"{frames} frames, {' '.join(flags)}: {frames / seconds:.1f} frames/s, {memory:.0f} MiB at peak")


if __name__ == "__main__":
    main()
