"""Export a checkpoint through MMDeploy."""

import argparse
import logging
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("deploy_cfg", help="a file from configs/deploy")
    parser.add_argument("model_cfg", help="a config file or zoo name; the classes come from the checkpoint")
    parser.add_argument("checkpoint")
    parser.add_argument("img", help="the image to trace and check with")
    parser.add_argument("--work-dir", type=Path, default=Path.cwd())
    parser.add_argument("--device", default="cpu", help="where the back end builds its engine")
    parser.add_argument("--log-level", default="INFO", choices=["DEBUG", "INFO", "WARNING", "ERROR"])


def run(args: argparse.Namespace) -> None:
    from mmuav.deploy.with_mmdeploy import deploy

    logging.disable(getattr(logging, args.log_level) - 1)
    print(*deploy(args.deploy_cfg, args.model_cfg, args.checkpoint, args.img, args.work_dir, args.device), sep="\n")
