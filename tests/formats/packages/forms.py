"""Makes and checks the packages for which no installed command will do.

usage: forms.py ACTION ARGUMENT...

It follows each owner's source, and shares nothing with restep's own readers.
"""
import base64
import bz2
import hashlib
import io
import json
import sqlite3
import struct
import sys
import tarfile
import zipfile
from pathlib import Path

import msgpack  # type: ignore


class Pipe(io.RawIOBase):
    """zipfile puts the sizes after the data when it cannot seek."""

    def __init__(self) -> None:
        self.data = b""

    def write(self, more: bytes) -> int:  # type: ignore
        self.data += bytes(more)
        return len(more)


def wheel(path: str, code: str, style: str = "deflated") -> None:
    members = {
        "demo/__init__.py": b"NAME = 'demo'\n",
        'demo/a, "b" \u00e9.co': Path(code).read_bytes(),
        "demo/notes.txt": b"notes " * 500,
        "demo/z.co": Path(code).read_bytes(),
        "demo-1.0.dist-info/METADATA":
            b"Metadata-Version: 2.1\nName: demo\nVersion: 1.0\n",
        "demo-1.0.dist-info/WHEEL":
            b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    record = ""
    for name, data in members.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest())
        quoted = '"' + name.replace('"', '""') + '"' if "," in name else name
        record += f"{quoted},sha256={digest.decode()[:-1]},{len(data)}\r\n"
    record += "demo-1.0.dist-info/RECORD,,\r\n"
    members["demo-1.0.dist-info/RECORD"] = record.encode()
    if style == "signed":
        members["demo-1.0.dist-info/RECORD.jws"] = b"{}"
    if style == "zip64":
        zipfile.ZIP64_LIMIT = 100  # type: ignore
        zipfile.ZIP_FILECOUNT_LIMIT = 2  # type: ignore
    method = {"stored": zipfile.ZIP_STORED, "bzip2": zipfile.ZIP_BZIP2}
    pipe = Pipe()
    with zipfile.ZipFile(pipe if style == "piped" else path, "w") as archive:
        for name, data in members.items():
            info = zipfile.ZipInfo(name, (2020, 1, 2, 3, 4, 6))
            info.external_attr = 0o100751 << 16
            archive.writestr(info, data,
                             method.get(style, zipfile.ZIP_DEFLATED), 1)
    if style == "piped":
        Path(path).write_bytes(pipe.data)


def describe_zip(path: str) -> None:
    """All that a rewrite must keep, with the packed bytes of what is no code."""
    data = Path(path).read_bytes()
    for info in zipfile.ZipFile(path).infolist():
        print(ascii(info.filename), info.date_time, info.external_attr,
              info.compress_type)
        if not info.filename.endswith((".co", "RECORD")):
            lengths = struct.unpack_from("<HH", data, info.header_offset + 26)
            start = info.header_offset + 30 + sum(lengths)
            print(data[start:start + info.compress_size].hex())


def named(kind: str, path: str, name: str, code: str) -> None:
    data = Path(code).read_bytes()
    if kind == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr(name, data)
        return
    info = tarfile.TarInfo(name)
    info.size = len(data)
    info.pax_headers = {"size": str(len(data)), "comment": "kept"}
    with tarfile.open(path, "w") as tar:
        tar.addfile(info, io.BytesIO(data))


def miopen(path: str, journal: str, *codes: str) -> None:
    database = sqlite3.connect(path)
    database.executescript(f"""
        PRAGMA journal_mode = {journal};
        CREATE TABLE kern_db (id INTEGER PRIMARY KEY ASC,
            kernel_name TEXT NOT NULL, kernel_args TEXT NOT NULL,
            kernel_blob BLOB NOT NULL, kernel_hash TEXT NOT NULL,
            uncompressed_size INT NOT NULL);
        CREATE UNIQUE INDEX idx_kern_db ON kern_db (kernel_name, kernel_args);
        """)
    for code in codes:
        data = Path(code).read_bytes()
        for blob, size in (bz2.compress(data), len(data)), (data, 0):
            database.execute(
                "INSERT INTO kern_db VALUES (NULL, ?, ?, ?, ?, ?)",
                (code, f"-DSIZE={size}", blob, hashlib.md5(data).hexdigest(),
                 size))
    database.commit()
    database.close()


def read_miopen(path: str, name: str, expected: str) -> None:
    rows = sqlite3.connect(path).execute(
        "SELECT kernel_blob, kernel_hash, uncompressed_size FROM kern_db "
        "WHERE kernel_name = ?", (name,)).fetchall()
    assert sorted(size > 0 for _, _, size in rows) == [False, True]
    for blob, digest, size in rows:
        data = bz2.decompress(blob) if size else blob
        assert size in (0, len(data))
        assert hashlib.md5(data).hexdigest() == digest
        assert data == Path(expected).read_bytes()


def offload_v2(path: str, *pairs: str) -> None:
    """Each pair is ARCH=FILE."""
    images = [(pair.split("=")[0].encode(),
               Path(pair.split("=")[1]).read_bytes()) for pair in pairs]
    strings_at = 32 + (40 + 24) * len(images)
    strings, table = b"arch\0", b""
    for arch, _ in images:
        table += struct.pack("<3Q", strings_at, strings_at + len(strings),
                             len(arch))
        strings += arch + b"\0"
    strings += bytes(-len(strings) % 8)
    records, data = b"", b""
    for index, (_, image) in enumerate(images):
        records += struct.pack(
            "<HHI4Q", 1, 4, 0, 32 + 40 * len(images) + 24 * index, 1,
            strings_at + len(strings) + len(data), len(image))
        data += image
    body = records + table + strings + data + bytes(-len(data) % 8)
    Path(path).write_bytes(b"\x10\xff\x10\xad" + struct.pack(
        "<I3Q", 2, 32 + len(body), 32, len(images)) + body)


def kpack_note(path: str, search_path: str) -> None:
    Path(path).write_bytes(msgpack.packb(
        {"kpack_search_paths": [search_path], "kernel_name": "lib/librccl.so"}))


def kpack_split(path: str) -> None:
    """Turns the wrappers away, and leaves `.hip_fatbin` behind as NOBITS."""
    data = bytearray(Path(path).read_bytes().replace(b"FPIH\1\0", b"HIPK\1\0"))
    table = struct.unpack_from("<Q", data, 40)[0]
    for index in range(struct.unpack_from("<H", data, 60)[0]):
        start = struct.unpack_from("<Q", data, table + 64 * index + 24)[0]
        if data[start:start + 7] == b"__CLANG":
            struct.pack_into("<I", data, table + 64 * index + 4, 8)
            data[start:start + 32] = bytes(32)
    Path(path).write_bytes(data)


def sign_image(folder: str) -> None:
    path = Path(folder, "index.json")
    index = json.loads(path.read_text())
    index["manifests"].append({
        **index["manifests"][0], "annotations": {},
        "artifactType": "application/vnd.cncf.notary.signature"})
    path.write_text(json.dumps(index))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
