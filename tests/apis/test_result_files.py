import json
from pathlib import Path

import pytest
from helpers import refusal, tool, write

from mmuav.apis.reproduce.report import write_tables
from mmuav.apis.reproduce.table import read_table


@pytest.mark.filterwarnings("ignore:.*is kept")
def test_tables_and_benchmarks_replace_only_their_own_files(data, tmp_path):
    mine = [write(tmp_path / name, "mine") for name in ("rsb_2.md", "benchmark.json")]
    command = ["analysis_tools/benchmark.py", "kestrel_n", "--data", data, "--task", "dataset", "--max-iter", 1]
    for _ in range(2):
        assert [path.name for path in write_tables(read_table("rsb_2"), tmp_path)] == ["rsb_2_2.md", "rsb_2.csv"]
    tool(*command, "--work-dir", ".")
    assert json.loads(Path("benchmark_2.json").read_text())["task"] == "dataset"
    assert [path.read_text() for path in mine] == ["mine"] * 2
    assert "inside a dataset" in refusal("reproduce", "rsb_2", "--data", data, "--out", data / "images/val")
    with pytest.raises(SystemExit, match="inside a dataset"):
        tool(*command, "--work-dir", data / "images/val")
