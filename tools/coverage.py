#!/usr/bin/env python3
"""Runs the tests, and prints which lines of lib/ they reach. With a GPU, also which public functions never ran on it.

tools/coverage.py FOLDER, where the folder was set up with -Db_coverage=true -Doptimization=0.
"""

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(sys.argv[1]).resolve()


def run_tests(*options: str) -> bool:
    return subprocess.run(["meson", "test", "-C", BUILD, "--quiet", "-t", "2", *options], check=False).returncode == 0


def counts() -> list[dict[str, Any]]:
    command = ["gcov", "--json-format", "--stdout", *map(str, (BUILD / "lib").glob("*.p/*.gcno"))]
    output = subprocess.run(command, cwd=BUILD, capture_output=True, text=True, check=True).stdout
    files = [file for line in output.splitlines() if line for file in json.loads(line)["files"]]
    return [file for file in files if (BUILD / file["file"]).resolve().is_relative_to(ROOT / "lib")]


def main() -> None:
    for old in BUILD.rglob("*.gcda"):
        old.unlink()
    passed = True
    if Path("/dev/nvidiactl").exists():
        passed = run_tests("--setup", "gpu", "--no-suite", "faults", "--no-suite", "abi")
        ran = {it["name"] for file in counts() for it in file["functions"] if it["execution_count"]}
        exported = set(re.findall(r"(gpuc_\w+);", (BUILD / "lib/gpuc.map").read_text()))
        print("Never ran on the GPU:", *sorted(exported - ran) or ["none"])
    passed &= run_tests("--setup", "sim", "--no-suite", "abi")

    reached: dict[str, dict[int, bool]] = {}
    for file in counts():
        lines = reached.setdefault(file["file"].split("lib/", 1)[1], {})
        for line in file["lines"]:
            lines[line["line_number"]] = lines.get(line["line_number"], False) or line["count"] > 0
    for name, lines in sorted(reached.items()):
        if not all(lines.values()):
            print(f"lib/{name}:", *(number for number, is_reached in sorted(lines.items()) if not is_reached))
    everything = [is_reached for lines in reached.values() for is_reached in lines.values()]
    print(f"{sum(everything)} of {len(everything)} lines, {100 * sum(everything) / len(everything):.1f}%")
    sys.exit(0 if passed else "Some tests failed.")


if __name__ == "__main__":
    main()
