"""Writes the inputs of the example kernels, and their answers, into the current folder."""

import random
from array import array
from pathlib import Path

FP8_VALUES = {0x00: 0.0, 0x30: 0.5, 0x38: 1.0, 0x3C: 1.5, 0x44: 3.0, 0xB8: -1.0, 0xC0: -2.0}


def write_floats(name: str, values: list[float]) -> None:
    Path(name).write_bytes(array("f", values).tobytes())


def fp8_matrix(name: str) -> list[bytes]:
    lines = [bytes(random.choices(list(FP8_VALUES), k=128)) for _ in range(16)]
    Path(name).write_bytes(b"".join(lines))
    return lines


def main() -> None:
    random.seed(1)
    rows, columns = fp8_matrix("a.bin"), fp8_matrix("b.bin")
    write_floats("fp8_matmul.expected",
                 [sum(FP8_VALUES[a] * FP8_VALUES[b] for a, b in zip(row, column))
                  for row in rows for column in columns])

    values = [float(random.randrange(100)) for _ in range(64)]
    padded = [0.0, *values, 0.0]
    write_floats("values.bin", values)
    write_floats("blur.expected",
                 [(padded[i] + 2 * padded[i + 1] + padded[i + 2]) / 4 for i in range(64)])


if __name__ == "__main__":
    main()
