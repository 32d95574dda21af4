"""Report a dataset's counts, box sizes, problems and leaks between splits."""

import argparse
import json
from pathlib import Path

from mmuav.cli import common


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_data_options(parser, required=None)
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    parser.add_argument("--sheet", type=Path, metavar="FILE.jpg", help="draw a contact sheet with boxes")
    parser.add_argument("--no-duplicates", action="store_true", help="skip the search for leaks, which decodes images")


def run(args: argparse.Namespace) -> None:
    from mmuav.data.audit import all_problems, contact_sheet, describe, find_leaks
    from mmuav.data.reading import summarise_problems
    from mmuav.io.drawing import jpeg
    from mmuav.io.ownership import refuse_foreign, refuse_inside_dataset, write_signed_jpeg

    if args.sheet:
        refuse_inside_dataset(args.sheet)
        refuse_foreign(args.sheet)
    corpus = common.read_data(args, quiet=True)
    leaks = {} if args.no_duplicates else find_leaks(corpus)
    report = describe(corpus, leaks)
    if args.sheet:
        write_signed_jpeg(args.sheet, jpeg(contact_sheet(corpus)))
    if args.json:
        print(json.dumps(report, indent=2))
        return
    print(*report["problems"], f"Format: {report['format']}", sep="\n")
    for split, counts in report["splits"].items():
        totals = (f"{count:,} {name.replace('_', ' ')}" for name, count in counts.items() if isinstance(count, int))
        print(f"{split}: {', '.join(totals)}")
        print("  " + ", ".join(f"{name} {count:,}" for name, count in counts["boxes_by_class"].items()))
    for recipe, sizes in report["box_sizes"].items():
        sides = ", ".join(f"{share}%: {side}" for share, side in sizes["long_side_percentiles"].items())
        print(f"Long sides in px under the {recipe} recipe (size {sizes['size']}): {sides}")
    print(*summarise_problems(all_problems(corpus, leaks)) or ["No problems."], sep="\n")
    if not args.sheet:
        print("To see the boxes, add --sheet sheet.jpg")
