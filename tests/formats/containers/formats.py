"""Writes and reads the containers that no installed tool does.

usage: formats.py ACTION FILE...

The result goes to standard output. A writer takes a gfx1250 object and one for
another GPU. A reader takes the archive and that other object, checks that it
is still there, and gives the gfx1250 object.
"""
import hashlib
import io
import lzma
import struct
import subprocess
import sys
import zipfile
import zlib

import msgpack


def zstd(data, *flags):
    return subprocess.run(["zstd", "-qc", *flags], input=data, check=True,
                          stdout=subprocess.PIPE).stdout


def digest(data):
    return hashlib.md5(data).digest()[:8]


def bundle_v1_zlib(plain):
    header = struct.pack("<4sHHI", b"CCOB", 1, 0, len(plain))
    return header + digest(plain) + zlib.compress(plain)


def bundle_v1_zstd(plain):
    header = struct.pack("<4sHHI", b"CCOB", 1, 1, len(plain))
    return header + digest(plain) + zstd(plain)


def bundle_v2_zlib(plain):
    packed = zlib.compress(plain)
    header = struct.pack("<4sHHII", b"CCOB", 2, 0, 24 + len(packed),
                         len(plain))
    return header + digest(plain) + packed


def kpack(objects, data, fields):
    gpus = ["gfx1250:xnack-", "gfx942"]
    records = {gpu: {"type": "hsaco", "ordinal": ordinal,
                     "original_size": len(objects[ordinal])}
               for ordinal, gpu in enumerate(gpus)}
    contents = {"format_version": 1, "group_name": "rccl",
                "gfx_arch_family": "mixed", "gfx_arches": gpus,
                "toc": {"lib/librccl.so": records}, **fields}
    header = struct.pack("<4sIQ", b"KPAK", 1, 64 + len(data))
    return header.ljust(64, b"\0") + data + msgpack.packb(contents)


def kpack_plain(ours, other):
    blobs = [{"offset": 64, "size": len(ours)},
             {"offset": 64 + len(ours), "size": len(other)}]
    return kpack([ours, other], ours + other,
                 {"compression_scheme": "none", "blobs": blobs})


def kpack_zstd(ours, other):
    data = struct.pack("<I", 2)
    for frame in zstd(ours), zstd(other):
        data += struct.pack("<I", len(frame)) + frame
    return kpack([ours, other], data,
                 {"compression_scheme": "zstd-per-kernel",
                  "zstd_offset": 64, "zstd_size": len(data)})


def read_kpack(archive, other):
    contents = msgpack.unpackb(archive[struct.unpack_from("<Q", archive, 8)[0]:])
    if contents["compression_scheme"] == "none":
        objects = [archive[blob["offset"]:][:blob["size"]]
                   for blob in contents["blobs"]]
    else:
        data = io.BytesIO(archive[contents["zstd_offset"]:]
                          [:contents["zstd_size"]])

        def number():
            return int.from_bytes(data.read(4), "little")
        objects = [zstd(data.read(number()), "-d") for _ in range(number())]
        assert not data.read()
    for record in contents["toc"]["lib/librccl.so"].values():
        assert record["original_size"] == len(objects[record["ordinal"]])
    assert contents["group_name"] == "rccl" and objects[1] == other
    return objects[0]


def aks2(ours, other):
    directory, images = b"", b""
    for name, image in (b"attn_fwd", ours), (b"failed", b""), (b"old", other):
        directory += struct.pack("<5I", 4096, 256, len(images), len(image),
                                 len(name) + 1) + name + b"\0"
        images += image
    header = struct.pack("<4s3I", b"AKS2", len(directory + images), 3,
                         len(directory))
    return header + lzma.compress(directory + images, preset=0)


def read_aks2(archive, other):
    size, count, directory_size = struct.unpack_from("<3I", archive, 4)
    plain = lzma.decompress(archive[16:], lzma.FORMAT_XZ)
    assert len(plain) == size
    images, at = {}, 0
    for _ in range(count):
        lds, threads, offset, length, name_size = struct.unpack_from(
            "<5I", plain, at)
        assert (lds, threads) == (4096, 256)
        name = plain[at + 20:][:name_size - 1]
        images[name] = plain[directory_size + offset:][:length]
        at += 20 + name_size
    assert at == directory_size
    assert images[b"failed"] == b"" and images[b"old"] == other
    return images[b"attn_fwd"]


def aks2_zip(ours, other):
    result = io.BytesIO()
    with zipfile.ZipFile(result, "w") as archive:
        archive.writestr("first", aks2(ours, other))
        archive.writestr("second", aks2(ours, other))
    return result.getvalue()


def read_aks2_zip(data, other):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        assert archive.read("first") == archive.read("second")
        return read_aks2(archive.read("second"), other)


if __name__ == "__main__":
    inputs = [open(path, "rb").read() for path in sys.argv[2:]]
    sys.stdout.buffer.write(globals()[sys.argv[1]](*inputs))
