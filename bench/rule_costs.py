"""usage: rule_costs.py RESTEP CORPUS AITER

Prints the table of sites and added instructions by rule that docs/rules.md shows.
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter


def measure(restep: str, folder: str) -> tuple[Counter[str], Counter[str]]:
    with tempfile.TemporaryDirectory() as scratch:
        report = json.loads(subprocess.check_output(
            [restep, "rewrite", folder, "-o", f"{scratch}/out", "--json",
             "--exclude", "library-mixed.co"]))
    added: Counter[str] = Counter()
    for file in report["files"]:
        for code_object in file["objects"]:
            added.update(code_object.get("instructions_added_by_rule", {}))
    return Counter(report["sites_by_rule"]), added


def main() -> None:
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    columns = [counts for folder in sys.argv[2:] for counts in measure(sys.argv[1], folder)]
    print("| Rule | Corpus: sites | instructions added | AITER: sites | instructions added |")
    print("|---|--:|--:|--:|--:|")
    for rule in sorted({rule for counts in columns for rule in counts}):
        print(f"| `{rule}` | " + " | ".join(f"{counts[rule]:,}" for counts in columns) + " |")


if __name__ == "__main__":
    main()
