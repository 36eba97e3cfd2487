"""How long each prompt reader and templated task takes to give five seeds' prompt sets.

python -m benchmarks.readers [--rows 256 10000 100000] [--model gpt2]
"""

import argparse
import csv
import json
import tempfile
import time
from itertools import islice, product
from pathlib import Path

from filable.models.checkpoint import Checkpoint
from filable.report.terminal import columns
from filable.tasks.load import load_task
from filable.tasks.records import MAX_BYTES
from filable.tasks.vocabulary import Vocabulary
from synthetic.prompts import task_config

FILLER = "It was a long and quiet day in town. "  # ten tokens
SEEDS = range(5)


def make_rows(count: int, tokens: int) -> list[dict[str, str]]:
    """Distinct prompts of about this many tokens with BOS."""
    names = task_config("task=ioi")["words"]["names"]
    lead = FILLER * round((tokens - 15) / 10)
    casts = (cast for cast in product(names, repeat=5) if len({cast[0], *cast[-2:]}) == 3)
    return [
        {
            "clean": f"{lead}When {io} and {s} met {a} and {b}, {s} gave a book to",
            "corrupt": f"{lead}When {io} and {s} met {a} and {b}, {other} gave a book to",
            "answer": f" {io}",
            "wrong_answer": f" {s}",
        }
        for other, a, b, io, s in islice(casts, count)
    ]


def write(path: Path, rows: list[dict[str, str]]) -> None:
    with path.open("w", newline="") as file:
        if path.suffix == ".json":
            json.dump({"prompts": rows}, file)
        elif path.suffix == ".jsonl":
            file.writelines(json.dumps(row) + "\n" for row in rows)
        else:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)


def measure(config: dict, checkpoint: Checkpoint) -> list[str]:
    start = time.perf_counter()
    task = load_task(config, Vocabulary(checkpoint))
    loaded = time.perf_counter()
    levels = list(task.corruptions.values())
    sets = [task.prompts(variant, seed, levels) for variant in task.variants.values() for seed in SEEDS]
    return [str(max(sets[0].lengths)), f"{loaded - start:.2f}", str(len(sets)), f"{time.perf_counter() - loaded:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[256, 10_000, 100_000])
    parser.add_argument("--model", default="gpt2")
    arguments = parser.parse_args()
    checkpoint = Checkpoint(arguments.model)
    table = [["source", "rows", "MiB", "tokens", "load (s)", "prompt sets", "draw (s)"]]
    for name in ("ioi", "ioi_paper", "greater_than"):
        table.append([name, "", "", *measure(task_config(f"task={name}"), checkpoint)])
    config = task_config("task=file")
    with tempfile.TemporaryDirectory() as folder:
        for tokens, count in product((15, 150), arguments.rows):
            rows = make_rows(count, tokens)
            rows = rows[: MAX_BYTES // (len(json.dumps(rows[0])) + 40)]  # as many as the size limit admits
            for suffix in ("json", "jsonl", "csv"):
                write(path := Path(folder, f"prompts.{suffix}"), rows)
                size = f"{path.stat().st_size / 2**20:.1f}"
                table.append([suffix, f"{len(rows):,}", size, *measure(config | {"path": str(path)}, checkpoint)])
    print(columns(table))


if __name__ == "__main__":
    main()
