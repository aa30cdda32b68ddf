"""Large libraries, linked from many copies of one corpus object.

The corpus keeps only linked objects, so the linking is undone first: each section becomes raw
bytes, and each address that crosses sections becomes a relocation again. Every copy gets its own
symbol names, and calls the functions of the copy farthest from it.
"""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .assembly import kernel, link, metadata, tool

SECTIONS = {".text": "ax", ".rodata": "a", ".data.rel.ro": "aw", ".data": "aw", ".bss": "aw"}
# s_get_pc_i64 P, then s_add_nc_u64 P, P with a 64-bit literal.
ADDRESS = re.compile(rb"\x00\x47(.)\xbe.\xfe\1\xa9(.{8})", re.DOTALL)

# The triggers that no compiler emits for the corpus.
RARE_SITES = """
    s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 0, 4), 0
    s_mov_b64 s[4:5], src_flat_scratch_base_lo
    s_barrier_signal_isfirst -3
    s_barrier_wait -3
    s_cmp_eq_u32 s4, 0
    v_wmma_f32_16x16x128_f8f6f4 v[0:7], v[8:23], v[24:39], v[0:7]
    v_wmma_i32_16x16x64_iu8 v[40:47], v[8:15], v[24:31], v[40:47]
    v_mov_b32 v48, v40
"""


@dataclass
class Section:
    name: str
    address: int
    offset: int
    size: int


def pack_string(text: str) -> bytes:
    """MessagePack, in the shortest form, as LLVM writes it."""
    raw = text.encode()
    if len(raw) < 32:
        return bytes([0xa0 + len(raw)]) + raw
    return (b"\xd9%c" % len(raw) if len(raw) < 256 else struct.pack(">BH", 0xda, len(raw))) + raw


class Unlinked:
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.file = path.read_bytes()
        listing = tool("llvm-readelf", "--sections", "--symbols", "--relocs", "--wide", path)
        self.sections = {
            name: Section(name, *(int(number, 16) for number in numbers)) for name, *numbers in
            re.findall(r"\] (\.\S+) +\w+ +(\w{16}) (\w+) (\w+) ", listing)}
        self.kept = [section for section in self.sections.values() if section.name in SECTIONS]
        self.symbols = [
            (name, int(address, 16), int(size, 0), kind) for address, size, kind, name in
            re.findall(r"(\w{16}) +(\w+) (FUNC|OBJECT) +\w+ +\w+ +\d+ (\S+)",
                       listing.partition("'.symtab'")[2])]
        self.pointers = [(int(place, 16), int(target, 16)) for place, target in
                         re.findall(r"(\w{16}) +\w+ R_AMDGPU_RELATIVE64 +(\w+)", listing)]
        self.kernels = {name[:-3] for name, *_ in self.symbols if name.endswith(".kd")}
        self.addresses = list(self.find_addresses())

    def contents(self, name: str) -> bytes:
        section = self.sections[name]
        return self.file[section.offset:section.offset + section.size]

    def find_addresses(self) -> Iterator[tuple[int, int]]:
        """The place of each PC-relative literal, and the address that it gives."""
        text = self.sections[".text"].address
        for match in ADDRESS.finditer(self.contents(".text")):
            if match.start() % 4 == 0:
                pc = text + match.start() + 4
                yield pc + 4, pc + int.from_bytes(match[2], "little", signed=True)

    def at(self, address: int, copy: int, code: bool = True) -> str:
        """An expression for `address` in one copy. A biased array base may lie outside its data."""
        near = min((section for section in self.kept if code or section.name != ".text"),
                   key=lambda it: max(it.address - address, address - it.address - it.size + 1))
        return f"copy{copy}{near.name} + {address - near.address}"

    def notes(self, copy: int) -> bytes:
        rest, result = self.contents(".note"), b""
        while rest:
            name_size, size, kind = struct.unpack_from("<III", rest)
            start = 12 + name_size + -name_size % 4
            tree = rest[start:start + size]
            for name in self.kernels:
                for suffix in ("", ".kd"):
                    tree = tree.replace(pack_string(name + suffix),
                                        pack_string(f"{name}_{copy}{suffix}"))
            result += struct.pack("<III", name_size, len(tree), kind) + rest[12:start]
            result += tree + bytes(-len(tree) % 4)
            rest = rest[start + size + -size % 4:]
        return result

    def section_lines(self, copy: int) -> Iterator[str]:
        for section in self.kept:
            label, zeros = f"copy{copy}{section.name}", section.name == ".bss"
            yield f'.section {section.name},"{SECTIONS[section.name]}"' + zeros * ",@nobits"
            yield f".p2align 8\n.globl {label}\n.hidden {label}\n{label}:"
            yield (f".zero {section.size}" if zeros else
                   f'.incbin "{self.path}", {section.offset}, {section.size}')
        yield '.section .note,"a",@note\n.p2align 2'
        yield ".long " + ",".join(map(str, memoryview(self.notes(copy)).cast("I")))

    def symbol_lines(self, copy: int) -> Iterator[str]:
        rodata = self.sections[".rodata"]
        for index, (old, address, size, kind) in enumerate(self.symbols):
            stem = old.removesuffix(".kd")
            if stem in self.kernels:
                name = f"{stem}_{copy}{old[len(stem):]}"
                yield f".globl {name}\n.protected {name}"
            else:
                name = f"{old}_{copy}_{index}"
            yield f".set {name}, {self.at(address, copy)}\n.size {name}, {size}"
            yield f".type {name},@{'function' if kind == 'FUNC' else 'object'}"
            if stem != old:
                field = rodata.offset + address - rodata.address + 16
                entry = address + struct.unpack_from("<q", self.file, field)[0]
                yield self.relocation(address + 16, copy, "REL64", f"{self.at(entry, copy)} + 16")

    def relocation(self, place: int, copy: int, kind: str, value: str) -> str:
        return f".reloc {self.at(place, copy)}, R_AMDGPU_{kind}, {value}"

    def source(self, copy: int, far: int) -> str:
        functions = {address for _, address, _, kind in self.symbols if kind == "FUNC"}
        lines = [*self.section_lines(copy), *self.symbol_lines(copy)]
        for place, target in self.addresses:
            value = self.at(target, far) if target in functions else self.at(target, copy, False)
            lines.append(self.relocation(place, copy, "REL64", f"{value} + 4"))
        lines += [self.relocation(place, copy, "ABS64", self.at(target, copy))
                  for place, target in self.pointers]
        return "\n".join(lines) + "\n"


def make_library(part: Path, megabytes: int, output: Path) -> None:
    unlinked = Unlinked(part)
    size = sum(section.size for section in [*unlinked.kept, unlinked.sections[".note"]])
    copies = max(1, round(megabytes * 1e6 / size))
    rare = kernel("rare_sites", RARE_SITES, 64) + ".fill 96, 4, 0xbf9f0000\n"
    link([*(unlinked.source(copy, (copy + copies // 2) % copies) for copy in range(copies)),
          rare + metadata(["rare_sites"], 64)], output)
