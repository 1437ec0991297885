"""A damaged Parquet or Arrow file is an error or a table. It is never a panic, a hang or a vast allocation."""

import os
import random
import struct
import subprocess
import sys
from decimal import Decimal

import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest
from harness import SPOC

ROWS = 300
# Raise this for a longer search.
ROUNDS = int(os.environ.get("SPOC_DAMAGE_ROUNDS", 12))
# A child's peak memory starts at its parent's, so spoc is started by a small Python.
MEASURE = """
import resource, subprocess, sys
code = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL, timeout=30)
print(code, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
TABLE = pa.table(
    {
        "name": [f"row {row % 5}" for row in range(ROWS)],
        "x": [None if row % 7 == 3 else row / 4 for row in range(ROWS)],
        "flag": [row % 3 == 0 for row in range(ROWS)],
        "price": pa.array([Decimal(row) / 100 for row in range(ROWS)], pa.decimal128(9, 2)),
        "level": pa.array([row % 4 for row in range(ROWS)]).dictionary_encode(),
    }
)
DELTA = {"use_dictionary": False, "column_encoding": {"price": "DELTA_BYTE_ARRAY"}, "compression": "none"}
OPTIONS = {
    **{f"{own}.parquet": {"compression": own} for own in ["none", "snappy", "zstd", "gzip", "lz4", "brotli"]},
    "delta.parquet": DELTA,
    **{f"{own}.feather": {"compression": own} for own in ["uncompressed", "lz4", "zstd"]},
    "zstd.arrows": {"compression": "zstd"},
}


def written(file, table=TABLE, **options):
    out = pa.BufferOutputStream()
    if file.endswith(".arrows"):
        with pa.ipc.new_stream(out, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as stream:
            stream.write_table(table)
    else:
        (pa.parquet.write_table if file.endswith(".parquet") else pa.feather.write_feather)(table, out, **options)
    return out.getvalue().to_pybytes()


@pytest.fixture
def refusal(tmp_path):
    """Loads some bytes, in little time and memory. Gives the error, which is empty if they loaded."""

    def refusal(file, data):
        (tmp_path / file).write_bytes(data)
        (tmp_path / "cell.sarek").write_text(f'let v = load "{file}"')
        command = [sys.executable, "-S", "-c", MEASURE, SPOC, "run", "--quiet", "--device", "cpu", "cell.sarek"]
        ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
        code, kilobytes = map(int, ran.stdout.split())
        assert kilobytes < 200_000
        assert "panicked" not in ran.stderr
        assert code == 0 or (code == 1 and ran.stderr.startswith(f"error: cannot load `{file}`")), ran.stderr
        return ran.stderr if code else ""

    return refusal


@pytest.mark.parametrize("file", OPTIONS)
def test_random_damage_is_survived(refusal, file):
    whole, chance = written(file, **OPTIONS[file]), random.Random(file)
    assert refusal(file, whole) == ""
    for _ in range(ROUNDS):
        damaged = bytearray(whole)
        for at in chance.sample(range(len(whole)), chance.choice([1, 2, 8])):
            damaged[at] ^= chance.choice([1, 0x40, 0x7F, 0x80, 0xFF])
        refusal(file, damaged)
    for _ in range(ROUNDS // 6):
        assert "cut short" in refusal(file, whole[: chance.randrange(8, len(whole) // 2) | 1])


@pytest.mark.parametrize("file", ["lz4.feather", "zstd.feather"])
def test_a_buffer_that_lies_about_its_size_is_refused(refusal, file):
    whole, size = written(file, pa.table({"x": [1.0] * ROWS}), **OPTIONS[file]), struct.pack("<q", 8 * ROWS)
    assert whole.count(size) == 1
    assert "more bytes than its rows can take" in refusal(file, whole.replace(size, struct.pack("<q", 1 << 40)))
    assert "fewer than the 300 rows" in refusal(file, whole.replace(size, struct.pack("<q", 8)))


@pytest.mark.parametrize("lie", ["prefixes", "suffixes", "length"])
def test_a_delta_page_that_lies_is_refused(refusal, lie):
    whole = written("t.parquet", TABLE.select(["price"]), **DELTA)
    # A list starts with its blocks of 128 items in 4 miniblocks, its 300 items, its first item and a least difference.
    header, vast = b"\x80\x01\x04\xac\x02", b"\x80\x01\x04\xff\xff\xff\xff\x07"
    assert whole.count(header) == 2
    at = whole.rindex(header) if lie == "suffixes" else whole.index(header)
    new = header + b"\x00\x7e" if lie == "length" else vast
    assert "delta-encoded values is damaged" in refusal("t.parquet", whole[:at] + new + whole[at + len(new) :])


def test_a_checksum_reveals_a_changed_value(refusal):
    options = {"compression": "none", "write_statistics": False, "write_page_checksum": True}
    whole = written("t.parquet", pa.table({"x": [1.5]}), **options)
    assert refusal("t.parquet", whole) == ""
    assert "checksum mismatch" in refusal("t.parquet", whole.replace(struct.pack("<d", 1.5), struct.pack("<d", 2.5)))


@pytest.mark.parametrize("file", ["t.feather", "t.arrows"])
def test_nesting_has_a_limit(refusal, file):
    def nested(depth):
        ty = pa.int8()
        for _ in range(depth):
            ty = pa.list_(ty)
        schema, out = pa.schema({"x": pa.int8(), "deep": ty}), pa.BufferOutputStream()
        (pa.ipc.new_stream if file == "t.arrows" else pa.ipc.new_file)(out, schema).close()
        return out.getvalue().to_pybytes()

    assert refusal(file, nested(100)) == ""
    assert "its columns nest more than 100 deep" in refusal(file, nested(110))
