"""Train ultralytics from scratch for a wall time, and keep its weights after each epoch, named by the second."""

import argparse
import copy
import time
from pathlib import Path

from peer import load_peer

# Its defaults suit hundreds of epochs. These give it more, and larger, steps in a short run.
SHORT_RUN = dict(batch=4, nbs=4, rect=True, cache="ram", optimizer="AdamW", lr0=0.002, momentum=0.9,
                 warmup_epochs=0.1, warmup_bias_lr=0.0, close_mosaic=0, deterministic=False)  # fmt: skip


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="data.yaml of a dataset in YOLO format (see `mmuav data convert`)")
    parser.add_argument("--model", default="yolo11n.yaml")
    parser.add_argument("--size", type=int, default=640)
    parser.add_argument("--minutes", type=float, required=True)
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()
    peer = load_peer(args.model)
    import torch

    start = time.time()

    def keep(trainer) -> None:
        weights = dict(model=copy.deepcopy(trainer.ema.ema), train_args=vars(trainer.args))
        torch.save(weights, args.out / f"second_{time.time() - start:05.0f}.pt")

    peer.add_callback("on_train_epoch_end", keep)
    peer.train(data=args.data, imgsz=args.size, time=args.minutes / 60, device="cpu", val=False, plots=False,
               project=str(args.out.resolve().parent), name=args.out.name, exist_ok=True, **SHORT_RUN)  # fmt: skip


if __name__ == "__main__":
    main()
