"""List the configs, with their sizes and measured results."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(args: argparse.Namespace) -> None:
    from mmuav.zoo import zoo_entries

    print(f"{'name':34}{'parameters':>12}{'GFLOPs':>8}  measured")
    for entry in zoo_entries():
        size = entry["Metadata"]
        results = (
            f"{result['Dataset']}: " + ", ".join(f"{name} {value}" for name, value in result["Metrics"].items())
            for result in entry.get("Results", ())
        )
        print(f"{entry['Name']:34}{size['Parameters']:>12,}{size['FLOPs'] / 1e9:>8.1f}  {'; '.join(results)}".rstrip())
