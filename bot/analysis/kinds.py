"""Every kind of finding, each in one record. /help and docs/findings.md say what stands here."""

from collections.abc import Mapping
from dataclasses import dataclass

from bot.analysis.rules import (
    compute,
    idle,
    limits,
    memory,
    parallelism,
    passes,
    pipeline,
    products,
)
from bot.analysis.rules.passes import little_work_per_block, narrow_access
from bot.analysis.steps import CallRule, for_each_step
from bot.analysis.time_model import Rule
from bot.reports.ncu.metrics import COMPUTE_ROW, MEMORY_ROW, THROUGHPUT, WARP_STATE, Metric


@dataclass(frozen=True)
class FindingKind:
    name: str  # it is stored, and stands in `report --json`
    title: str
    meaning: str
    # One of the three: it judges a launch, the call's launches, or the call against its benchmark.
    rule: Rule | None = None
    call_rule: CallRule | None = None
    idle_rule: idle.IdleRule | None = None
    # A cost's share is the time that fixing it saves. A limit is what is left when none leads.
    is_limit: bool = False
    caused_by: tuple[str, ...] = ()  # it keeps only the time that these do not explain
    part_of: tuple[str, ...] = ()  # the call's findings leave it out if one of these saves more
    for_triton: str | None = None  # the step in Triton's words, where the rule's is CUDA's
    # The step for a library's kernel. A cost without one is not the caller's to fix.
    for_library: str | None = None
    cites: tuple[str, ...] = ()  # the raw metrics behind its evidence
    only_own: bool = False  # a library has tuned this already, so its kernels do not get it

    def cited(self, metrics: Mapping[str, float]) -> dict[str, float]:
        return {str(name): metrics[name] for name in self.cites if name in metrics}


_KINDS = (
    FindingKind(
        "unfused",
        "Unfused passes",
        "Each PyTorch operation is a kernel that reads its inputs from DRAM and writes "
        "its result back. One kernel could make a single pass.",
        call_rule=passes.unfused,
        part_of=("many_launches",),
        cites=(Metric.DRAM_READ_SECTORS, Metric.DRAM_WRITE_SECTORS),
    ),
    FindingKind(
        "needless_copy",
        "Needless copy",
        "A copy, cast or transpose computes nothing. Most operations take strided or "
        "transposed tensors as they are.",
        call_rule=passes.needless_copy,
        cites=(Metric.DRAM_READ_SECTORS, Metric.DRAM_WRITE_SECTORS),
    ),
    FindingKind(
        "no_tensor_cores",
        "No tensor cores",
        "A matrix product or convolution runs on the FMA pipe, which has a fraction of "
        "the rate of the tensor cores.",
        call_rule=for_each_step(products.no_tensor_cores),
        cites=(Metric.FP32_FUSED, Metric.FP16_FUSED, Metric.FP32_PEAK, Metric.TENSOR),
    ),
    FindingKind(
        "small_tiles",
        "Small tiles",
        "A small tile does little arithmetic for each byte that it fetches, so the "
        "tensor cores wait for their operands.",
        call_rule=for_each_step(products.small_tiles),
        cites=(Metric.L2_SECTORS, Metric.L2, Metric.L1_DATA, Metric.TENSOR),
    ),
    FindingKind(
        "little_reuse",
        "Little reuse",
        "Each thread loads its operands for one output, although its neighbours need "
        "the same ones. The loads set the pace.",
        call_rule=for_each_step(products.little_reuse),
        cites=(
            Metric.IDEAL_SECTORS,
            Metric.IDEAL_WAVEFRONTS,
            Metric.DRAM_READ_SECTORS,
            Metric.L1_DATA,
        ),
    ),
    FindingKind(
        "narrow_access",
        "Narrow accesses",
        "With 1 to 4 bytes per thread in each load, too few bytes are in flight to fill"
        " the bandwidth of DRAM.",
        call_rule=for_each_step(narrow_access),
        cites=(Metric.IDEAL_SECTORS, Metric.GLOBAL_LOADS, Metric.GLOBAL_STORES, Metric.DRAM),
    ),
    FindingKind(
        "little_work_per_block",
        "Little work per block",
        "Starting a block, and ending it with a reduction or an atomic, costs the same "
        "however little it does.",
        call_rule=for_each_step(little_work_per_block),
        cites=(Metric.BLOCKS, Metric.DRAM_READ_SECTORS, Metric.DRAM),
    ),
    FindingKind(
        "many_launches",
        "Many launches",
        "Python takes longer to issue a tiny kernel than the GPU takes to run it, so "
        "the GPU mostly waits.",
        idle_rule=idle.many_launches,
    ),
    FindingKind(
        "host_overhead",
        "Host overhead",
        "The GPU has nothing queued while the host waits for a value, allocates with "
        "cudaMalloc, or runs slow Python.",
        idle_rule=idle.host_overhead,
    ),
    FindingKind(
        "uncoalesced",
        "Uncoalesced access",
        "Global memory moves in 32-byte sectors. When a warp's threads use addresses far "
        "apart, most of each sector is moved for nothing.",
        memory.uncoalesced,
        for_triton="Put `tl.arange` on the axis whose stride is 1, so that each load and store "
        "covers a contiguous run.",
        for_library="The library walks this tensor with a stride. Work along its last dimension, or"
        " keep it in the layout that this call needs.",
        cites=(
            Metric.SECTORS,
            Metric.IDEAL_SECTORS,
            Metric.LOAD_SECTORS,
            Metric.GLOBAL_LOADS,
            Metric.STORE_SECTORS,
            Metric.GLOBAL_STORES,
        ),
    ),
    FindingKind(
        "bank_conflicts",
        "Bank conflicts",
        "Shared memory has 32 banks. Threads of a warp that use different words of one "
        "bank are served one after another.",
        memory.bank_conflicts,
        for_triton="Triton lays out shared memory itself. Try other `BLOCK` sizes or `num_warps`, "
        "and avoid `tl.trans` in the inner loop.",
        cites=(Metric.WAVEFRONTS, Metric.IDEAL_WAVEFRONTS, Metric.L1_SHARED),
    ),
    FindingKind(
        "register_spills",
        "Local memory traffic",
        "Values that do not fit in registers, and arrays indexed at run time, live in "
        "local memory. That is as slow as global memory.",
        memory.register_spills,
        for_triton="Use smaller `BLOCK` sizes or a higher `num_warps`, so that the tile fits in "
        "registers.",
        cites=(
            Metric.LOCAL_LOADS,
            Metric.LOCAL_STORES,
            Metric.LOCAL_LOAD_SECTORS,
            Metric.LOCAL_STORE_SECTORS,
            Metric.SPILLS,
        ),
    ),
    FindingKind(
        "atomic_contention",
        "Atomic contention",
        "Atomics on one address run one at a time, so many threads that update a few "
        "addresses form a queue.",
        memory.atomic_contention,
        caused_by=("little_work_per_block",),
        for_triton="Reduce within the program first, with `tl.sum` or `tl.histogram`, and call "
        "`tl.atomic_add` once for each result.",
        for_library="Many values go to the same few places. Use a call that reduces first, such as "
        "`torch.bincount` or `sum`, or write a kernel that does.",
        cites=(
            Metric.GLOBAL_ATOMICS,
            Metric.GLOBAL_REDUCTIONS,
            Metric.SHARED_ATOMICS,
            Metric.BUSIEST_ATOMIC_UNIT,
        ),
    ),
    FindingKind(
        "divergence",
        "Divergence",
        "A warp runs one instruction for 32 threads. When they take different branches it"
        " runs each in turn, with the other threads idle.",
        compute.divergence,
        # Lanes that win a compare-and-swap leave the loop, and those of a reduction drop out.
        caused_by=("atomic_contention", "little_work_per_block"),
        for_triton="Many lanes are masked off. Choose `BLOCK` sizes that fit the data, and a "
        "`num_warps` that fits the block.",
        cites=(Metric.WORKING_LANES,),
    ),
    FindingKind(
        "fp64_pipe",
        "Double precision",
        "FP64 runs at half the FP32 rate on most data-centre GPUs, and at 1/32 or 1/64 of"
        " it on the others. Converting to and from double is slower still.",
        compute.fp64_pipe,
        for_triton="Use `tl.float32` where the tolerance allows. Look for float64 tensors and "
        "casts.",
        for_library="Use float32 tensors where the task's tolerance allows.",
        cites=(Metric.FP64, Metric.FMA, Metric.SPECIAL),
    ),
    FindingKind(
        "special_function_pipe",
        "Special functions",
        "sin, exp, log, sqrt, reciprocals and type conversions share one narrow pipe, "
        "with about an eighth of the FP32 rate.",
        compute.special_function_pipe,
        for_triton="Call `tl.exp`, `tl.log` and division less often: hoist them out of loops, "
        "multiply by a reciprocal, or use `tl.exp2`.",
        cites=(Metric.SPECIAL, Metric.FMA),
    ),
    FindingKind(
        "redundant_issue",
        "Redundant issue",
        "One thread issues a TMA copy or a tcgen05 instruction for the whole block. Where every "
        "thread does, the warp repeats it for each lane in turn.",
        pipeline.redundant_issue,
        only_own=True,
        cites=(Metric.INSTRUCTIONS, Metric.TENSOR, Metric.TENSOR_BLACKWELL),
    ),
    FindingKind(
        "pipeline_starved",
        "Starved pipeline",
        "The tensor cores stand idle while the MMA warps wait: for loads, for a slow producer, or "
        "for the epilogue.",
        pipeline.pipeline_starved,
        caused_by=("redundant_issue",),
        for_triton="Raise `num_stages` to 4 or more, as far as shared memory allows, or raise the "
        "K `BLOCK`.",
        only_own=True,
        cites=(Metric.TENSOR, Metric.DRAM, Metric.L2),
    ),
    FindingKind(
        "small_grid",
        "Small grid",
        "The launch has too few blocks to give every SM enough warps, so much of the GPU is idle.",
        parallelism.small_grid,
        for_triton="Launch more programs: use a smaller `BLOCK`, or split the longest loop over "
        "another grid axis.",
        for_library="This library call is too small to fill the GPU. Batch several problems into "
        "one call, or replace it with a kernel of your own.",
        # Smaller tiles wait as long for each load.
        caused_by=("redundant_issue", "pipeline_starved"),
        part_of=("many_launches",),
        cites=(Metric.BLOCKS, Metric.BLOCK_THREADS, Metric.SMS, Metric.WAVES),
    ),
    FindingKind(
        "low_occupancy",
        "Low occupancy",
        "Registers, shared memory or the block size let only a few warps fit on an SM, so"
        " none is ready to run while the others wait.",
        parallelism.low_occupancy,
        for_triton="Try smaller `BLOCK` sizes, fewer `num_stages`, or another `num_warps`, so that"
        " more warps fit on an SM.",
        cites=(
            Metric.ACHIEVED_OCCUPANCY,
            Metric.THEORETICAL_OCCUPANCY,
            Metric.REGISTERS,
            Metric.SHARED_DYNAMIC,
            Metric.SHARED_STATIC,
        ),
    ),
    FindingKind(
        "barrier_wait",
        "Barrier waits",
        "Most warps wait at __syncthreads while a few still work, or barriers come so "
        "often that little happens between them.",
        parallelism.barrier_wait,
        caused_by=(
            "atomic_contention",
            "bank_conflicts",
            "uncoalesced",
            "register_spills",
            "little_work_per_block",
        ),
        for_triton="Reduce across the block less often: accumulate a whole tile in the loop and "
        "call `tl.sum` once, or lower `num_warps`.",
        cites=(WARP_STATE["Stall Barrier"],),
    ),
    FindingKind(
        "partial_wave",
        "Partial last wave",
        "Blocks run in waves of as many as fit on the GPU. A last wave that is nearly "
        "empty takes about as long as a full one.",
        parallelism.partial_wave,
        caused_by=("atomic_contention",),
        cites=(Metric.BLOCKS, Metric.WAVES),
    ),
    FindingKind(
        "load_imbalance",
        "Load imbalance",
        "Some blocks have much more work than others, so most SMs finish early and wait for a few.",
        parallelism.load_imbalance,
        caused_by=("atomic_contention", "redundant_issue"),
        for_triton="Split the long programs' work over more programs, or start the long ones "
        "first.",
        cites=(Metric.SM_CYCLES, Metric.BUSIEST_SM_CYCLES),
    ),
    FindingKind(
        "launch_overhead",
        "Launch overhead",
        "The kernel is so short that starting and ending it takes much of its time.",
        parallelism.launch_overhead,
        for_library="Fuse this library call with its neighbours, or replay many short launches from"
        " a CUDA graph.",
        part_of=("many_launches", "unfused"),
        cites=(Metric.CYCLES, Metric.BUSIEST_SM_CYCLES),
    ),
    FindingKind(
        "dram_bound",
        "DRAM bandwidth-bound",
        "The kernel moves data about as fast as the GPU's memory allows. Only fewer bytes"
        " make it faster.",
        limits.roof,
        is_limit=True,
        for_library="This library kernel can only be given fewer bytes: fuse it with its "
        "neighbours, or use a narrower type.",
        cites=(Metric.DRAM, Metric.DRAM_BYTES_PER_S),
    ),
    FindingKind(
        "fma_bound",
        "FMA-bound",
        "The pipe for FP32 arithmetic and integer multiplication is nearly always busy. "
        "Only less arithmetic, or tensor cores, make it faster.",
        limits.roof,
        is_limit=True,
        for_triton="Only less arithmetic helps: simplify the formula, or use `tl.dot` for matrix "
        "products.",
        cites=(Metric.FMA, Metric.FMA_HEAVY),
    ),
    FindingKind(
        "tensor_bound",
        "Tensor core-bound",
        "The tensor cores set the pace. Low occupancy and barrier waits are by design in "
        "such a kernel.",
        limits.roof,
        is_limit=True,
        for_triton="Tune the `BLOCK` sizes and `num_stages`. Beyond that, only less arithmetic or "
        "a narrower type, such as FP8, is faster.",
        for_library="The library is already on the tensor cores. Only less arithmetic or a narrower"
        " type, such as FP8, is faster.",
        cites=(Metric.TENSOR, Metric.TENSOR_ADA, Metric.TENSOR_BLACKWELL),
    ),
    FindingKind(
        "shared_memory_bound",
        "Shared memory-bound",
        "Shared memory is nearly always busy, and not with conflicts. Each value read "
        "from it should be used more often.",
        limits.roof,
        is_limit=True,
        for_triton="Triton moves data through shared memory to reduce, transpose or change layout."
        " Do those less often, or lower `num_warps`.",
        cites=(Metric.L1_DATA, Metric.L1_SHARED),
    ),
    FindingKind(
        "l1_bound",
        "L1 bandwidth-bound",
        "The L1 cache is nearly always busy with loads and stores. Fewer and wider "
        "accesses relieve it.",
        limits.roof,
        is_limit=True,
        for_triton="Load each value once and reuse it, with contiguous `tl.arange` runs, and give "
        "each program a larger `BLOCK`.",
        cites=(Metric.L1_DATA, Metric.LOAD_STORE),
    ),
    FindingKind(
        "l2_bound",
        "L2 bandwidth-bound",
        "The SMs use most of the L2 cache's bandwidth, usually by fetching the same data "
        "many times.",
        limits.roof,
        is_limit=True,
        for_triton="Fetch less through L2: raise the `BLOCK` sizes, so that a loaded tile is used "
        "for more outputs.",
        cites=(Metric.L2, Metric.L2_TO_L1),
    ),
    FindingKind(
        "instruction_bound",
        "Instruction-bound",
        "The schedulers or the integer pipe are nearly always busy. Only fewer instructions make "
        "it faster, and the finding names the main ones.",
        limits.roof,
        is_limit=True,
        for_triton="Run fewer instructions: hoist index arithmetic out of loops, avoid `//` and "
        "`%`, and drop masks that are always true.",
        cites=(Metric.ISSUE, Metric.ALU, Metric.INSTRUCTIONS),
    ),
    FindingKind(
        "memory_bound",
        "Memory-bound",
        "Some part of the memory system is nearly always busy, and the file does not tell which.",
        limits.roof,
        is_limit=True,
        cites=(THROUGHPUT[MEMORY_ROW],),
    ),
    FindingKind(
        "compute_bound",
        "Compute-bound",
        "Some pipe of the SM is nearly always busy, and the file does not tell which.",
        limits.roof,
        is_limit=True,
        cites=(THROUGHPUT[COMPUTE_ROW],),
    ),
    FindingKind(
        "latency_bound",
        "Latency-bound",
        "No unit is near its peak. Warps mostly wait for results, and too little other "
        "work is ready in the meantime.",
        limits.latency_bound,
        is_limit=True,
        for_triton="Keep more loads in flight: raise `BLOCK`, or try other values of `num_warps` "
        "and `num_stages`.",
        cites=(THROUGHPUT[MEMORY_ROW], THROUGHPUT[COMPUTE_ROW], Metric.ISSUE),
    ),
)
KINDS = {kind.name: kind for kind in _KINDS}
