"""Every kind of finding, each in one record. /help and docs/findings.md say what stands here."""

from dataclasses import dataclass

from bot.analysis.launch.rules import compute, limits, memory, parallelism
from bot.analysis.launch.rules.base import Rule


@dataclass(frozen=True)
class FindingKind:
    name: str  # it is stored, and stands in `report --json`
    title: str
    meaning: str
    rule: Rule
    # A cost's share is the time that fixing it saves. A limit is what is left when none leads.
    is_limit: bool = False
    caused_by: tuple[str, ...] = ()  # it keeps only the time that these do not explain


_KINDS = (
    FindingKind(
        "uncoalesced",
        "Uncoalesced access",
        "Global memory moves in 32-byte sectors. When a warp's threads use addresses far "
        "apart, most of each sector is moved for nothing.",
        memory.uncoalesced,
    ),
    FindingKind(
        "bank_conflicts",
        "Bank conflicts",
        "Shared memory has 32 banks. Threads of a warp that use different words of one "
        "bank are served one after another.",
        memory.bank_conflicts,
    ),
    FindingKind(
        "register_spills",
        "Local memory traffic",
        "Values that do not fit in registers, and arrays indexed at run time, live in "
        "local memory. That is as slow as global memory.",
        memory.register_spills,
    ),
    FindingKind(
        "atomic_contention",
        "Atomic contention",
        "Atomics on one address run one at a time, so many threads that update a few "
        "addresses form a queue.",
        memory.atomic_contention,
    ),
    FindingKind(
        "divergence",
        "Divergence",
        "A warp runs one instruction for 32 threads. When they take different branches it"
        " runs each in turn, with the other threads idle.",
        compute.divergence,
        caused_by=("atomic_contention",),  # lanes that win a compare-and-swap leave the loop
    ),
    FindingKind(
        "fp64_pipe",
        "Double precision",
        "FP64 runs at half the FP32 rate on most data-centre GPUs, and at 1/32 or 1/64 of"
        " it on the others. Converting to and from double is slower still.",
        compute.fp64_pipe,
    ),
    FindingKind(
        "special_function_pipe",
        "Special functions",
        "sin, exp, log, sqrt, reciprocals and type conversions share one narrow pipe, "
        "with about an eighth of the FP32 rate.",
        compute.special_function_pipe,
    ),
    FindingKind(
        "small_grid",
        "Small grid",
        "The launch has too few blocks to give every SM enough warps, so much of the GPU "
        "is idle.",
        parallelism.small_grid,
    ),
    FindingKind(
        "low_occupancy",
        "Low occupancy",
        "Registers, shared memory or the block size let only a few warps fit on an SM, so"
        " none is ready to run while the others wait.",
        parallelism.low_occupancy,
    ),
    FindingKind(
        "barrier_wait",
        "Barrier waits",
        "Most warps wait at __syncthreads while a few still work, or barriers come so "
        "often that little happens between them.",
        parallelism.barrier_wait,
        caused_by=("atomic_contention", "bank_conflicts", "uncoalesced", "register_spills"),
    ),
    FindingKind(
        "partial_wave",
        "Partial last wave",
        "Blocks run in waves of as many as fit on the GPU. A last wave that is nearly "
        "empty takes about as long as a full one.",
        parallelism.partial_wave,
        caused_by=("atomic_contention",),
    ),
    FindingKind(
        "load_imbalance",
        "Load imbalance",
        "Some blocks have much more work than others, so most SMs finish early and wait for a few.",
        parallelism.load_imbalance,
        caused_by=("atomic_contention",),
    ),
    FindingKind(
        "launch_overhead",
        "Launch overhead",
        "The kernel is so short that starting and ending it takes much of its time.",
        parallelism.launch_overhead,
    ),
    FindingKind(
        "dram_bound",
        "DRAM bandwidth-bound",
        "The kernel moves data about as fast as the GPU's memory allows. Only fewer bytes"
        " make it faster.",
        limits.roof,
        is_limit=True,
    ),
    FindingKind(
        "fma_bound",
        "FMA-bound",
        "The pipe for FP32 arithmetic and integer multiplication is nearly always busy. "
        "Only less arithmetic, or tensor cores, make it faster.",
        limits.roof,
        is_limit=True,
    ),
    FindingKind(
        "tensor_bound",
        "Tensor core-bound",
        "The tensor cores set the pace. Low occupancy and barrier waits are by design in "
        "such a kernel.",
        limits.roof,
        is_limit=True,
    ),
    FindingKind(
        "shared_memory_bound",
        "Shared memory-bound",
        "Shared memory is nearly always busy, and not with conflicts. Each value read "
        "from it should be used more often.",
        limits.roof,
        is_limit=True,
    ),
    FindingKind(
        "l1_bound",
        "L1 bandwidth-bound",
        "The L1 cache is nearly always busy with loads and stores. Fewer and wider "
        "accesses relieve it.",
        limits.roof,
        is_limit=True,
    ),
    FindingKind(
        "l2_bound",
        "L2 bandwidth-bound",
        "The SMs use most of the L2 cache's bandwidth, usually by fetching the same data "
        "many times.",
        limits.roof,
        is_limit=True,
    ),
    FindingKind(
        "instruction_bound",
        "Instruction-bound",
        "The schedulers or the integer pipe are nearly always busy, often with index "
        "arithmetic, comparisons and loop control.",
        limits.roof,
        is_limit=True,
    ),
    FindingKind(
        "memory_bound",
        "Memory-bound",
        "Some part of the memory system is nearly always busy, and the file does not tell which.",
        limits.roof,
        is_limit=True,
    ),
    FindingKind(
        "compute_bound",
        "Compute-bound",
        "Some pipe of the SM is nearly always busy, and the file does not tell which.",
        limits.roof,
        is_limit=True,
    ),
    FindingKind(
        "latency_bound",
        "Latency-bound",
        "No unit is near its peak. Warps mostly wait for results, and too little other "
        "work is ready in the meantime.",
        limits.latency_bound,
        is_limit=True,
    ),
)
KINDS = {kind.name: kind for kind in _KINDS}
