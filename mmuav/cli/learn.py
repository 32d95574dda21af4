"""Fine-tune a site's model on the alerts that were marked on its page."""

import argparse
from pathlib import Path

from mmuav.cli.common import DATA_HELP


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("site", type=Path, metavar="SITE.yaml")
    parser.add_argument("--out", type=Path, required=True, help="a new folder for the run and its model.onnx")
    parser.add_argument("--weights", type=Path, help="the checkpoint of the site's model, if that is an export")
    parser.add_argument("--data", nargs="+", help=f"what the model must not forget: {DATA_HELP}")
    parser.add_argument("--steps", type=int, default=400)


def run(args: argparse.Namespace) -> None:
    from mmuav.apis.learning import EXPORT, learn
    from mmuav.watch.site import read_site

    site = read_site(args.site, only=("out", "model", "backend", "score_thr", "size"))
    for compared in learn(site, args.out, args.weights, args.data, args.steps):
        title = "Held out of" if compared.held_out else "Too few to hold any out. Learnt from"
        print(f"{title} {compared.data}: {compared.images} images with {compared.objects} objects")
        for kind, before, after in zip(compared.before._fields, compared.before, compared.after):
            print(f"  {kind.replace('_', ' ')}: {before} before, {after} after")
    print(f"To use it, put this in {args.site} and restart:\nmodel: {(args.out / EXPORT).absolute()}")
