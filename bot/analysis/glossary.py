"""What each finding and each warp state means."""

from typing import NamedTuple


class Entry(NamedTuple):
    title: str
    meaning: str


FINDINGS = {
    "uncoalesced": Entry(
        "Uncoalesced access",
        "Global memory moves in 32-byte sectors. When a warp's threads use addresses far apart, "
        "most of each sector is moved for nothing.",
    ),
    "bank_conflicts": Entry(
        "Bank conflicts",
        "Shared memory has 32 banks. Threads of a warp that use different words of one bank are "
        "served one after another.",
    ),
    "register_spills": Entry(
        "Local memory traffic",
        "Values that do not fit in registers, and arrays indexed at run time, live in local "
        "memory. That is as slow as global memory.",
    ),
    "atomic_contention": Entry(
        "Atomic contention",
        "Atomics on one address run one at a time, so many threads that update a few addresses "
        "form a queue.",
    ),
    "divergence": Entry(
        "Divergence",
        "A warp runs one instruction for 32 threads. When they take different branches it runs "
        "each in turn, with the other threads idle.",
    ),
    "fp64_pipe": Entry(
        "Double precision",
        "FP64 runs at half the FP32 rate on most data-centre GPUs, and at 1/32 or 1/64 of it on "
        "the others. Converting to and from double is slower still.",
    ),
    "special_function_pipe": Entry(
        "Special functions",
        "sin, exp, log, sqrt, reciprocals and type conversions share one narrow pipe, with about "
        "an eighth of the FP32 rate.",
    ),
    "small_grid": Entry(
        "Small grid",
        "The launch has too few blocks to give every SM enough warps, so much of the GPU stands "
        "idle.",
    ),
    "low_occupancy": Entry(
        "Low occupancy",
        "Registers, shared memory or the block size let only a few warps fit on an SM, so none is "
        "ready to run while the others wait.",
    ),
    "barrier_wait": Entry(
        "Barrier waits",
        "Most warps stand at __syncthreads while a few still work, or barriers come so often that "
        "little happens between them.",
    ),
    "partial_wave": Entry(
        "Partial last wave",
        "Blocks run in waves of as many as fit on the GPU. A last wave that is nearly empty takes "
        "about as long as a full one.",
    ),
    "load_imbalance": Entry(
        "Load imbalance",
        "Some blocks have much more work than others, so most SMs finish early and wait for a few.",
    ),
    "launch_overhead": Entry(
        "Launch overhead",
        "The kernel is so short that starting and ending it takes much of its time.",
    ),
    "dram_bound": Entry(
        "DRAM roof",
        "The kernel moves data about as fast as the GPU's memory allows. Only fewer bytes make it "
        "faster.",
    ),
    "fma_bound": Entry(
        "FMA roof",
        "The pipe for FP32 arithmetic and integer multiplication is nearly always busy. Only less "
        "arithmetic, or tensor cores, make it faster.",
    ),
    "tensor_bound": Entry(
        "Tensor roof",
        "The tensor cores set the pace. Low occupancy and barrier waits are by design in such a "
        "kernel.",
    ),
    "shared_memory_bound": Entry(
        "Shared memory roof",
        "Shared memory is nearly always busy, and not with conflicts. Each value read from it "
        "should be used more often.",
    ),
    "l1_bound": Entry(
        "L1 roof",
        "The L1 cache is nearly always busy with loads and stores. Fewer and wider accesses "
        "relieve it.",
    ),
    "l2_bound": Entry(
        "L2 roof",
        "The SMs use most of the L2 cache's bandwidth, usually by fetching the same data many "
        "times.",
    ),
    "instruction_bound": Entry(
        "Instruction roof",
        "The schedulers or the integer pipe are nearly always busy, often with index arithmetic, "
        "comparisons and loop control.",
    ),
    "memory_bound": Entry(
        "Memory roof",
        "Some part of the memory system is nearly always busy, and the file does not tell which.",
    ),
    "compute_bound": Entry(
        "Compute roof",
        "Some pipe of the SM is nearly always busy, and the file does not tell which.",
    ),
    "latency_bound": Entry(
        "Latency",
        "No unit is near its peak. Warps mostly wait for results, and too little other work is "
        "ready in the meantime.",
    ),
}

STALLS = {
    title: Entry(title, meaning)
    for title, meaning in {
        "Selected": "The warp issues an instruction. This is no stall, and is always 1.",
        "Not Selected": (
            "The warp is ready, but another was picked. A high value means that there are warps "
            "to spare."
        ),
        "Long Scoreboard": (
            "Waiting for a load from global or local memory. Coalesce, reuse data, or keep more "
            "loads in flight."
        ),
        "Short Scoreboard": (
            "Waiting for shared memory or a special function. Look for bank conflicts."
        ),
        "LG Throttle": (
            "The queue for global and local accesses is full. Look for uncoalesced accesses and "
            "spills, or use wider loads."
        ),
        "MIO Throttle": (
            "The queue for shared memory and special functions is full. Use fewer and wider "
            "shared accesses."
        ),
        "Tex Throttle": (
            "The texture queue is full. On GPUs with little FP64 hardware, double-precision "
            "arithmetic also waits here."
        ),
        "Math Pipe Throttle": (
            "The arithmetic pipe that the instruction needs is busy. Pipe Utilization shows which."
        ),
        "Wait": (
            "Waiting a fixed few cycles for the previous instruction. It leads only in well-tuned "
            "kernels, or with very few warps."
        ),
        "Barrier": "Waiting for the block's other warps at a barrier, such as __syncthreads.",
        "Membar": (
            "Waiting at a memory fence, such as __threadfence, until earlier writes are visible."
        ),
        "Drain": (
            "The warp has ended, and waits for its last writes. Look for scattered stores and "
            "contended atomics."
        ),
        "Branch Resolving": (
            "Waiting for a branch's target to be computed. Look for very short loops and "
            "divergence."
        ),
        "No Instruction": (
            "Waiting for the next instruction to be fetched. It is usual in very short kernels, "
            "and in very long unrolled code."
        ),
        "Dispatch Stall": (
            "The dispatcher holds the instruction back, for example over a conflict in the "
            "register file."
        ),
        "IMC Miss": (
            "Waiting for a miss in the constant cache, mostly for the kernel's arguments at its "
            "start."
        ),
        "GMMA": (
            "Waiting for a warp group's tensor-core operation (wgmma). It is expected in a Hopper "
            "matrix product."
        ),
        "Sleeping": (
            "All threads of the warp sleep or yield, as in __nanosleep or a wait for an "
            "asynchronous copy."
        ),
        "Misc": "Waiting for some other hardware reason. It is seldom large.",
    }.items()
}
