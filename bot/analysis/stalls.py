"""What each warp state means."""

STALLS = {
    "Selected": "The warp issues an instruction. This is not a stall, and is always 1.",
    "Not Selected": (
        "The warp is ready, but another was picked. A high value means that there are warps "
        "to spare."
    ),
    "Long Scoreboard": (
        "Waiting for a load from global or local memory: coalesce, reuse data, or keep more "
        "loads in flight. A wait on an mbarrier counts here too."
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
        "Waiting a fixed number of cycles for the previous instruction. This is the top stall only "
        "in well-tuned kernels, or with very few warps."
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
        "Waiting for a branch's target to be computed. Look for very short loops and divergence."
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
        "Waiting for a miss in the constant cache, mostly for the kernel's arguments at its start."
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
}
