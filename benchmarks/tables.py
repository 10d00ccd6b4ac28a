"""Generated tables. Each attribute depends on the class and on one earlier attribute."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq

CHUNK_CELLS = 30_000_000


@dataclass(frozen=True)
class Shape:
    columns: int = 30
    levels: int = 8
    classes: int = 2
    floats: bool = False  # every second column
    wide_columns: int = 0  # with 50,000 levels
    nulls: float = 0
    partitions: int = 0


SHAPES = {
    "categorical": Shape(),
    "mixed": Shape(floats=True),
    "wide": Shape(columns=500),
    "many-class": Shape(classes=100),
    "high-cardinality": Shape(wide_columns=3),
    "null-heavy": Shape(floats=True, nulls=0.5),
    "monthly": Shape(floats=True, partitions=31),
    "small-partitions": Shape(partitions=1000),
}


def chunk(shape: Shape, rows: int, seed: int) -> pl.DataFrame:
    rules, random = np.random.default_rng(0), np.random.default_rng(seed + 1)
    label = random.integers(0, shape.classes, rows)
    codes: list[np.ndarray] = []
    columns = {}
    for position in range(shape.columns):
        parent = codes[rules.integers(position)] if position else label * 0
        usual, by_class = rules.integers(
            0, shape.levels, (2, shape.classes, shape.levels), np.uint8
        )
        lot = random.random(rows, np.float32)
        own = np.where(
            lot < 0.25, usual[0, parent], random.integers(0, shape.levels, rows, np.uint8)
        )
        codes.append(np.where(lot > 0.93, by_class[label, parent], own))
        if position < shape.wide_columns:
            rare = (50_000 // shape.levels * random.random(rows) ** 3).astype(int)
            column = "v" + pl.Series(rare * shape.levels + codes[-1]).cast(pl.String)
        elif shape.floats and position % 2:
            column = pl.Series(codes[-1] + random.random(rows))
        else:
            column = pl.Series([f"v{level}" for level in range(shape.levels)]).gather(codes[-1])
        hidden = pl.Series(random.random(rows) < shape.nulls) if shape.nulls else None
        columns[f"x{position}"] = column if hidden is None else column.set(hidden, None)
    return pl.DataFrame(columns | {"y": "c" + pl.Series(label).cast(pl.String)})


def messages(rows: int) -> pl.DataFrame:
    """About 15 words each, from a Zipf vocabulary in which the classes differ a little."""
    random = np.random.default_rng(0)
    letters = random.choice(list("abcdefghijklmnopqrstuvwxyz"), (50_000, 9))
    words = pl.Series(["".join(own[: 2 + i % 8]) for i, own in enumerate(letters)])
    label = random.integers(0, 2, rows)
    owner = np.repeat(np.arange(rows), random.integers(3, 28, rows))
    ranks = (
        (50_000 ** random.random(len(owner))).astype(int)
        - 1
        + label[owner] * (random.random(len(owner)) < 0.2)
    )
    text = (
        pl.DataFrame({"row": owner, "text": words.gather(ranks)})
        .group_by("row", maintain_order=True)
        .agg(pl.col("text").str.join(" "))
    )
    return text.select(pl.col("text").str.to_titlecase() + ".", y=pl.Series(label))


def write(name: str, rows: int, path: Path) -> None:
    if name == "messages":
        messages(rows).write_parquet(path)
        return
    shape = SHAPES[name]
    if shape.partitions:
        for part in range(shape.partitions):
            (folder := path / f"part={part}").mkdir(parents=True)
            chunk(shape, rows // shape.partitions, part).write_parquet(folder / "rows.parquet")
        return
    step = CHUNK_CELLS // shape.columns
    chunks = (chunk(shape, min(step, rows - start), start) for start in range(0, rows, step))
    if path.suffix == ".parquet":
        first = next(chunks).to_arrow()
        with pq.ParquetWriter(path, first.schema, store_schema=False) as writer:
            writer.write_table(first, 2**17)
            for rest in chunks:
                writer.write_table(rest.to_arrow(), 2**17)
    elif path.suffix == ".csv":
        with path.open("wb") as file:
            for position, each in enumerate(chunks):
                each.write_csv(file, include_header=not position)
    elif path.suffix == ".jsonl":
        pl.concat(chunks).write_ndjson(path)
    elif path.suffix == ".xlsx":
        pl.concat(chunks).write_excel(path)
    else:
        frame = pl.concat(chunks)
        head = [
            f"@attribute {n} {'string' if t == pl.String else 'real'}"
            for n, t in frame.schema.items()
        ]
        path.write_text(
            "\n".join(["@relation r", *head, "@data", frame.write_csv(include_header=False)])
        )


if __name__ == "__main__":
    write(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]))
