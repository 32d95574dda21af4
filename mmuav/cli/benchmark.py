"""Time a config's inference, its data loader or its dataset."""

import argparse
import json
from pathlib import Path

from mmuav.cli.common import add_config_options, config_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_options(parser)
    parser.add_argument("--checkpoint")
    parser.add_argument("--task", choices=["inference", "dataloader", "dataset"], default="dataloader")
    parser.add_argument("--dataset-type", choices=["train", "val", "test"], default="test")
    parser.add_argument("--repeat-num", type=int, default=1)
    parser.add_argument("--max-iter", type=int, default=2000, help="batches in each repeat")
    parser.add_argument("--log-interval", type=int, default=50)
    parser.add_argument("--num-warmup", type=int, default=5)
    parser.add_argument("--fuse-conv-bn", action="store_true", help="fold batch norms and RVB branches")


def run(args: argparse.Namespace) -> None:
    from mmuav.apis.measuring import dist, timed_step
    from mmuav.engine.config import load_config
    from mmuav.io.ownership import Ledger, refuse_inside_dataset

    if args.work_dir:
        refuse_inside_dataset(Path(args.work_dir))
    config = load_config(args.config, config_options(args))
    step, rates = timed_step(config, args.task, args.dataset_type, args.checkpoint, args.fuse_conv_bn), []
    for _ in range(args.num_warmup):
        step()
    for _ in range(args.repeat_num):
        images, seconds = 0, 0.0
        for done in range(1, args.max_iter + 1):
            count, spent = step()
            images, seconds = images + count, seconds + spent
            if dist.is_main_process() and (done % args.log_interval == 0 or done == args.max_iter):
                print(
                    f"[{done}/{args.max_iter}] {images / seconds:.1f} images/s, {1000 * seconds / images:.2f} ms each"
                )
        rates.append(sum(dist.all_gather_object(images / max(seconds, 1e-9))))
    if dist.is_main_process():
        print(f"{args.task}: {sum(rates) / len(rates):.1f} images/s over {dist.get_world_size()} process(es)")
        if args.work_dir:
            result = json.dumps(dict(task=args.task, images_per_second=rates))
            Ledger(Path(args.work_dir)).write("benchmark.json", result.encode())
