#!/usr/bin/env python
from mmuav.cli import browse
from mmuav.cli.common import run_tool

if __name__ == "__main__":
    run_tool(browse)
