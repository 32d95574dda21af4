"""Write a copy of a dataset as COCO or YOLO."""

import argparse
from pathlib import Path

from mmuav.cli import common


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_data_options(parser, required=None)
    parser.add_argument("--format", choices=["coco", "yolo"], required=True)
    parser.add_argument("--out", type=Path, required=True, help="a new folder")


def run(args: argparse.Namespace) -> None:
    from mmuav.data.formats.writing import write_corpus
    from mmuav.data.reading import locate_data
    from mmuav.errors import UserError
    from mmuav.io.ownership import refuse_inside_dataset

    for source in map(locate_data, args.data):
        if args.out.resolve().is_relative_to((source if source.is_dir() else source.parent).resolve()):
            raise UserError(f"{args.out} is inside the dataset {source}. Choose a folder outside it.")
    refuse_inside_dataset(args.out)
    corpus = common.read_data(args)
    if lost := write_corpus(corpus, args.format, args.out):
        common.tell(f"warning: {lost} ignored regions are background in the copy, since YOLO has no way to mark them")
    print(f"Wrote {sum(map(len, corpus.splits.values())):,} images to {args.out}")
