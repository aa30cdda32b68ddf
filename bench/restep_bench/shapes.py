"""Objects shaped to expose work that grows faster than the input.

Each function returns the assembly of its shape at `tenths` of the full size.
"""

from collections.abc import Callable

from .assembly import kernel, metadata, words

SITE = "ds_load_2addr_b32 v[2:3], v0 offset0:1 offset1:2\n s_wait_dscnt 0\n"  # 12 bytes
SITE_WITH_SCRATCH = "ds_store_addtid_b32 v2 offset:16\n s_wait_dscnt 0\n"  # 12 bytes


def plain(count: int) -> str:
    return "v_add_nc_u32 v1, v1, v2\n" * count


def repeated(count: int, instructions: str) -> str:
    return f".rept {count}\n{words(instructions)}.endr\n"


def one_kernel(body: str, after: str = "") -> str:
    return kernel("main", body) + after + metadata(["main"])


def functions(tenths: int) -> str:
    """Small functions in one chain of tail calls, so that a need for registers travels far."""
    count = 10_000 * tenths
    get_pc = "s_get_pc_i64 s[4:5]\n"
    entry = "s_wait_loadcnt_dscnt 0\n s_wait_kmcnt 0\n"
    bodies = [words(entry + site + plain(6) + get_pc) for site in (SITE, SITE_WITH_SCRATCH)]
    add = ".long 0xa984fe04\n"  # s_add_nc_u64 s[4:5], s[4:5], with a 64-bit literal
    jump = words("s_set_pc_i64 s[4:5]")
    chain = "".join(
        f".type f{n},@function\nf{n}:\n{bodies[n % 16 == 0]}{add}.quad f{n + 1} - . + 4\n{jump}"
        f".size f{n}, 64\n" for n in range(count))
    last = f".type f{count},@function\nf{count}: s_set_pc_i64 s[30:31]\n.size f{count}, 4\n"
    return one_kernel("s_call_i64 s[30:31], f0", chain + last)


def kernels(tenths: int) -> str:
    names = [f"k{n}" for n in range(2_000 * tenths)]
    body = words(SITE + plain(16) + SITE_WITH_SCRATCH + plain(16))
    return "".join(kernel(name, body) for name in names) + metadata(names)


def blocks(tenths: int) -> str:
    """One function of 128-byte blocks, with a site in each. Every other one needs a register."""
    pair = "".join(site + plain(28) + "s_cbranch_scc1 32\n" for site in (SITE, SITE_WITH_SCRATCH))
    return one_kernel(repeated(2_000_000 * tenths // 256, pair) + plain(32))


def branches(tenths: int) -> str:
    """Branches at the limit of their reach, each over the next ones, and one site at the end."""
    chain = repeated(2_000_000 * tenths // 256, "s_cbranch_scc1 32767\n" + plain(63))
    return one_kernel(chain + SITE + plain(61) + repeated(512, plain(64)))


def calls(tenths: int) -> str:
    """Calls through one pointer, which is made once."""
    address = "s_get_pc_i64 s[34:35]\n s_add_nc_u64 s[34:35], s[34:35], f@rel64 + 4\n"
    body = address + repeated(10_000 * tenths, "s_swap_pc_i64 s[30:31], s[34:35]\n" + plain(2))
    return one_kernel(body, f".type f,@function\nf: {SITE} s_set_pc_i64 s[30:31]\n.size f, 16\n")


def pointers(tenths: int) -> str:
    """Kernels that call through a pointer from memory, and as many functions that it may be."""
    count = 1_000 * tenths
    names = [f"k{n}" for n in range(count)]
    call = words("s_load_b64 s[4:5], s[0:1], 0\n s_wait_kmcnt 0\n s_swap_pc_i64 s[30:31], s[4:5]")
    body = words(SITE_WITH_SCRATCH + "v_mov_b32 v3, 0\n s_set_pc_i64 s[30:31]")
    return ("".join(kernel(name, call) for name in names)
            + "".join(f".type f{n},@function\nf{n}: {body}.size f{n}, 20\n" for n in range(count))
            + '.section .data.rel.ro,"aw"\n' + "".join(f".quad f{n}\n" for n in range(count))
            + metadata(names))


def labels(tenths: int) -> str:
    """Branches to every place in a run of sites and no-ops."""
    return runs(tenths, lambda jumps, run: jumps + run)


def loops(tenths: int) -> str:
    """The same with the branches behind the run, which makes nested loops."""
    return runs(tenths, lambda jumps, run: run + jumps)


def runs(tenths: int, arrange: Callable[[str, str], str]) -> str:
    # A longer run would be out of a branch's reach, so the time is made measurable by copies.
    count, names, site = 1_000 * tenths, [f"k{n}" for n in range(8)], words(SITE)
    return "".join(
        kernel(name, arrange(
            "".join(f"s_cbranch_scc1 .L{name}_{n}\n" for n in range(count)),
            "".join(f".L{name}_{n}: {site if n % 8 == 0 else 's_nop 0'}\n" for n in range(count))))
        for name in names) + metadata(names)


SHAPES: dict[str, tuple[str, Callable[[int], str]]] = {
    "functions": ("100,000 functions", functions),
    "kernels": ("20,000 kernels", kernels),
    "blocks": ("a function of 20 MB", blocks),
    "branches": ("a chain of branches", branches),
}

# These stress the verifier.
VERIFIER_SHAPES: dict[str, tuple[str, Callable[[int], str]]] = {
    "calls": ("100,000 calls through one pointer", calls),
    "pointers": ("10,000 kernels and functions behind pointers", pointers),
    "labels": ("10,000 labels in a run of sites", labels),
    "loops": ("10,000 nested loops in a run of sites", loops),
}
