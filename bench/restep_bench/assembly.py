"""Making code objects out of assembly, with LLVM's tools."""

import os
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

LLVM = Path(os.environ.get("LLVM_BIN", "/usr/lib/llvm-22/bin"))


def tool(name: str, *arguments: str | Path, text: str | None = None) -> str:
    return subprocess.run([LLVM / name, *arguments], input=text, text=True, check=True,
                          stdout=subprocess.PIPE).stdout


def assemble(source: str, output: Path) -> Path:
    tool("llvm-mc", "-triple=amdgcn-amd-amdhsa", "-mcpu=gfx1250", "-filetype=obj", "-o", output,
         text=source)
    return output


def link(sources: Iterable[str], output: Path) -> None:
    """Assemble each source, and link them. `output` appears only once it is whole."""
    with tempfile.TemporaryDirectory(dir=output.parent) as folder:
        objects = [assemble(source, Path(folder, f"{index}.o"))
                   for index, source in enumerate(sources)]
        tool("ld.lld", "-shared", "--no-undefined", *objects, "-o", Path(folder, "linked"))
        Path(folder, "linked").rename(output)


def encoded(instructions: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        raw = Path(folder, "raw")
        tool("llvm-objcopy", "-Obinary", "-j.text", assemble(instructions, Path(folder, "o")), raw)
        return raw.read_bytes()


def words(instructions: str) -> str:
    """The instructions as one line of data, which the assembler reads many times faster."""
    return ".long " + ",".join(map(str, memoryview(encoded(instructions)).cast("I"))) + "\n"


def kernel(name: str, body: str, vgprs: int = 32) -> str:
    return f"""
        .text
        .globl {name}
        .protected {name}
        .p2align 8
        .type {name},@function
    {name}:
        {body}
        s_endpgm
        .size {name}, . - {name}
        .rodata
        .p2align 6
        .amdhsa_kernel {name}
          .amdhsa_next_free_vgpr {vgprs}
          .amdhsa_next_free_sgpr 40
          .amdhsa_wavefront_size32 1
        .end_amdhsa_kernel
        .text
    """


def metadata(names: Iterable[str], vgprs: int = 32) -> str:
    entries = "".join(
        f"  - {{.name: {name}, .symbol: {name}.kd, .vgpr_count: {vgprs}, .sgpr_count: 42,"
        " .group_segment_fixed_size: 0, .private_segment_fixed_size: 0, .wavefront_size: 32,"
        " .max_flat_workgroup_size: 256, .kernarg_segment_size: 0, .kernarg_segment_align: 8,"
        " .gfx1250_revision: B0}\n" for name in names)
    return (f"\n.amdgpu_metadata\namdhsa.version: [1, 2]\namdhsa.kernels:\n{entries}"
            ".end_amdgpu_metadata\n")
