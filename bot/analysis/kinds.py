"""Every kind of finding, each in one record. /help shows their meanings."""

from collections.abc import Mapping
from dataclasses import dataclass

from bot.reports.ncu.metrics import COMPUTE_ROW, MEMORY_ROW, THROUGHPUT, WARP_STATE, Metric


@dataclass(frozen=True)
class FindingKind:
    name: str  # it is stored, and stands in `report --json`
    title: str
    meaning: str
    # A cost's share is the time that fixing it saves. A limit is what is left when none leads.
    is_limit: bool = False
    is_of_call: bool = False  # it is of the whole call, and not of a launch's counters alone
    is_idle: bool = False  # it is time in which the GPU has nothing to do
    caused_by: tuple[str, ...] = ()  # it keeps only the time that these do not explain
    part_of: tuple[str, ...] = ()  # the call's findings leave it out if one of these saves more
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
        part_of=("many_launches",),
        cites=(Metric.DRAM_READ_SECTORS, Metric.DRAM_WRITE_SECTORS),
        is_of_call=True,
    ),
    FindingKind(
        "needless_copy",
        "Needless copy",
        "A copy, cast or transpose computes nothing. Most operations take strided or "
        "transposed tensors as they are.",
        cites=(Metric.DRAM_READ_SECTORS, Metric.DRAM_WRITE_SECTORS),
        is_of_call=True,
    ),
    FindingKind(
        "no_tensor_cores",
        "No tensor cores",
        "A matrix product or convolution runs on the FMA pipe, which has a fraction of "
        "the rate of the tensor cores.",
        cites=(Metric.FP32_FUSED, Metric.FP16_FUSED, Metric.FP32_PEAK, Metric.TENSOR),
        is_of_call=True,
    ),
    FindingKind(
        "small_tiles",
        "Small tiles",
        "A small tile does little arithmetic for each byte that it fetches, so the "
        "tensor cores wait for their operands.",
        cites=(Metric.L2_SECTORS, Metric.L2, Metric.L1_DATA, Metric.TENSOR),
        is_of_call=True,
    ),
    FindingKind(
        "large_tiles",
        "Large tiles",
        "A tile that takes nearly all of a thread's registers lets too few warps fit on an SM, and "
        "what does not fit spills.",
        cites=(Metric.REGISTERS, Metric.SPILLS, Metric.ACHIEVED_OCCUPANCY),
        is_of_call=True,
    ),
    FindingKind(
        "rereads",
        "Operands read again",
        "Blocks that need the same data run too far apart in time to find it in L2, so it comes "
        "from DRAM many times.",
        cites=(Metric.DRAM_READ_SECTORS, Metric.ALLOCATED_BYTES, Metric.L2_HIT_RATE),
        is_of_call=True,
    ),
    FindingKind(
        "little_reuse",
        "Little reuse",
        "Each thread loads its operands for one output, although its neighbours need "
        "the same ones. The loads are the bottleneck.",
        cites=(
            Metric.IDEAL_SECTORS,
            Metric.IDEAL_WAVEFRONTS,
            Metric.DRAM_READ_SECTORS,
            Metric.L1_DATA,
        ),
        is_of_call=True,
    ),
    FindingKind(
        "narrow_access",
        "Narrow accesses",
        "With 1 to 4 bytes per thread in each load, too few bytes are in flight to fill"
        " the bandwidth of DRAM.",
        cites=(Metric.IDEAL_SECTORS, Metric.GLOBAL_LOADS, Metric.GLOBAL_STORES, Metric.DRAM),
        is_of_call=True,
    ),
    FindingKind(
        "little_work_per_block",
        "Little work per block",
        "Starting a block, and ending it with a reduction or an atomic, costs the same "
        "no matter how little work the block does.",
        cites=(Metric.BLOCKS, Metric.DRAM_READ_SECTORS, Metric.DRAM),
        is_of_call=True,
    ),
    FindingKind(
        "many_launches",
        "Many launches",
        "Python takes longer to issue a tiny kernel than the GPU takes to run it, so "
        "the GPU mostly waits.",
        is_idle=True,
        is_of_call=True,
    ),
    FindingKind(
        "host_overhead",
        "Host overhead",
        "The GPU has nothing queued while the host waits for a value, allocates with "
        "cudaMalloc, or runs slow Python.",
        is_idle=True,
        is_of_call=True,
    ),
    FindingKind(
        "uncoalesced",
        "Uncoalesced access",
        "Global memory moves in 32-byte sectors. When a warp's threads use addresses far "
        "apart, most of each sector is moved for nothing.",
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
        caused_by=("large_tiles", "small_tiles"),
        cites=(Metric.WAVEFRONTS, Metric.IDEAL_WAVEFRONTS, Metric.L1_SHARED),
    ),
    FindingKind(
        "register_spills",
        "Local memory traffic",
        "Values that do not fit in registers, and arrays indexed at run time, live in "
        "local memory. That is as slow as global memory.",
        caused_by=("large_tiles",),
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
        caused_by=("little_work_per_block",),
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
        " runs one branch at a time, with the other threads idle.",
        # Lanes that win a compare-and-swap leave the loop, and those of a reduction drop out.
        caused_by=("atomic_contention", "little_work_per_block"),
        cites=(Metric.WORKING_LANES,),
    ),
    FindingKind(
        "fp64_pipe",
        "Double precision",
        "FP64 runs at half the FP32 rate on most data-centre GPUs, and at 1/32 or 1/64 of"
        " it on the others. Converting to and from double is slower still.",
        cites=(Metric.FP64, Metric.FMA, Metric.SPECIAL),
    ),
    FindingKind(
        "special_function_pipe",
        "Special functions",
        "sin, exp, log, sqrt, reciprocals and type conversions share one slow pipe, "
        "with about an eighth of the FP32 rate.",
        cites=(Metric.SPECIAL, Metric.FMA),
    ),
    FindingKind(
        "redundant_issue",
        "Redundant issue",
        "One thread issues a TMA copy or a tcgen05 instruction for the whole block. If every "
        "thread issues it, the warp repeats it once for each lane.",
        only_own=True,
        cites=(Metric.INSTRUCTIONS, Metric.TENSOR, Metric.TENSOR_BLACKWELL),
    ),
    FindingKind(
        "pipeline_starved",
        "Starved pipeline",
        "The tensor cores are idle while the MMA warps wait: for loads, for a slow producer, or "
        "for the epilogue.",
        caused_by=("redundant_issue",),
        only_own=True,
        cites=(Metric.TENSOR, Metric.DRAM, Metric.L2),
    ),
    FindingKind(
        "small_grid",
        "Small grid",
        "The launch has too few blocks to give every SM enough warps, so much of the GPU is idle.",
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
        caused_by=("large_tiles",),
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
        caused_by=(
            "atomic_contention",
            "bank_conflicts",
            "uncoalesced",
            "register_spills",
            "little_work_per_block",
        ),
        cites=(WARP_STATE["Stall Barrier"],),
    ),
    FindingKind(
        "partial_wave",
        "Partial last wave",
        "Blocks run in waves of as many as fit on the GPU. A last wave that is nearly "
        "empty takes about as long as a full one.",
        caused_by=("atomic_contention",),
        cites=(Metric.BLOCKS, Metric.WAVES),
    ),
    FindingKind(
        "load_imbalance",
        "Load imbalance",
        "Some blocks have much more work than others, so most SMs finish early and wait for a few.",
        caused_by=("atomic_contention", "redundant_issue"),
        cites=(Metric.SM_CYCLES, Metric.BUSIEST_SM_CYCLES),
    ),
    FindingKind(
        "launch_overhead",
        "Launch overhead",
        "The kernel is so short that starting and ending it takes much of its time.",
        part_of=("many_launches", "unfused"),
        cites=(Metric.CYCLES, Metric.BUSIEST_SM_CYCLES),
    ),
    FindingKind(
        "dram_bound",
        "DRAM bandwidth-bound",
        "The kernel moves data about as fast as the GPU's memory allows. Only fewer bytes"
        " make it faster.",
        is_limit=True,
        cites=(Metric.DRAM, Metric.DRAM_BYTES_PER_S),
    ),
    FindingKind(
        "fma_bound",
        "FMA-bound",
        "The pipe for FP32 arithmetic and integer multiplication is nearly always busy. "
        "Only less arithmetic, or tensor cores, make it faster.",
        is_limit=True,
        cites=(Metric.FMA, Metric.FMA_HEAVY),
    ),
    FindingKind(
        "tensor_bound",
        "Tensor core-bound",
        "The tensor cores are the bottleneck. Low occupancy and barrier waits are by design in "
        "such a kernel.",
        is_limit=True,
        cites=(Metric.TENSOR, Metric.TENSOR_ADA, Metric.TENSOR_BLACKWELL),
    ),
    FindingKind(
        "shared_memory_bound",
        "Shared memory-bound",
        "Shared memory is nearly always busy, and bank conflicts are not the cause. Reuse each "
        "loaded value more often.",
        is_limit=True,
        cites=(Metric.L1_DATA, Metric.L1_SHARED),
    ),
    FindingKind(
        "l1_bound",
        "L1 bandwidth-bound",
        "The L1 cache is nearly always busy with loads and stores. Fewer and wider accesses help.",
        is_limit=True,
        cites=(Metric.L1_DATA, Metric.LOAD_STORE),
    ),
    FindingKind(
        "l2_bound",
        "L2 bandwidth-bound",
        "The SMs use most of the L2 cache's bandwidth, usually by fetching the same data "
        "many times.",
        is_limit=True,
        cites=(Metric.L2, Metric.L2_TO_L1),
    ),
    FindingKind(
        "instruction_bound",
        "Instruction-bound",
        "The schedulers or the integer pipe are nearly always busy. Only fewer instructions make "
        "it faster, and the finding names the main ones.",
        is_limit=True,
        cites=(Metric.ISSUE, Metric.ALU, Metric.INSTRUCTIONS),
    ),
    FindingKind(
        "memory_bound",
        "Memory-bound",
        "Some part of the memory system is nearly always busy, and the file does not tell which.",
        is_limit=True,
        cites=(THROUGHPUT[MEMORY_ROW],),
    ),
    FindingKind(
        "compute_bound",
        "Compute-bound",
        "Some pipe of the SM is nearly always busy, and the file does not tell which.",
        is_limit=True,
        cites=(THROUGHPUT[COMPUTE_ROW],),
    ),
    FindingKind(
        "latency_bound",
        "Latency-bound",
        "No unit is near its peak. Warps mostly wait for results, and too little other "
        "work is ready in the meantime.",
        is_limit=True,
        cites=(THROUGHPUT[MEMORY_ROW], THROUGHPUT[COMPUTE_ROW], Metric.ISSUE),
    ),
)
KINDS = {kind.name: kind for kind in _KINDS}
