"""The benchmarks print the tables that docs/ holds."""

import pandas as pd


def show(title: str, rows: dict[str, dict[str, object]]) -> None:
    table = pd.DataFrame(rows, dtype=object).T.fillna("")
    lines = [["", *table.columns], ["---"] * (len(table.columns) + 1), *table.astype(str).itertuples()]
    print(f"\n### {title}\n", *("| " + " | ".join(line) + " |" for line in lines), sep="\n", flush=True)
