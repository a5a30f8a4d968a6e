"""What limits a launch where no fault does: a unit at its roof, its instructions, or latency."""

from dataclasses import replace

from bot.analysis.counters import NARROW_BYTES, Counters, ratio
from bot.analysis.fixes import FAST_MATH, Figure, Fix, Remedy, Texts
from bot.analysis.patches.cuda import fast_intrinsics
from bot.analysis.patches.triton import larger_tiles, unroll
from bot.analysis.rules.compute import long_function
from bot.analysis.sass import mix
from bot.analysis.steps import Step
from bot.analysis.time_model import DISPATCHED, L1_UNITS, SATURATED, TimeModel, Unit
from bot.reports.ncu.metrics import Metric
from bot.units import percent

# The arithmetic is the kernel's task, so any other group of this size is the better target.
_WORTH_NAMING = 0.2

# Nsight Compute's own line between a busy unit and a latency problem.
_LIMITING = 0.6
# From here on, tuning has little left to win.
_AT_ROOF = 0.8
# A unit that is named for the work wins over one that merely carries it, as L2 carries what DRAM
# sends and the schedulers issue what a pipe runs, when it is at least this busy in comparison.
_NEARLY_AS_BUSY = 0.8
# Where DRAM moves this part of what the SMs ask of L2, data is hardly reused: L2 only passes it on.
_STREAMING = 0.4
_MAINLY_ARITHMETIC = 0.4
# Where L1 and the schedulers are both busy, the warps' stalls tell which they queue for.
_FOR_ISSUE = ("not_selected", "math_pipe_throttle", "dispatch_stall")
_FOR_L1 = ("mio_throttle", "lg_throttle", "short_scoreboard")
_MOSTLY_WAITING = 0.3
_WORTH_WIDENING = 0.08
# Under this load, the matrix products are not what a kernel spends its time on.
_FEW_PRODUCTS = 0.1

_AT_ITS_ROOF = (
    "The kernel uses {busy:%} of the peak {subject}.",
    "That is {gb_per_s:,.0f} GB/s.",
    "The kernel loses {blocked:%} of its issue slots to register conflicts.",
    "At the GPU's own clock that would be up to {at_own_clock:%}.",
    "{group_share:%} of its instructions are {group}{opcodes}.",
)
_NO_ROOM = (
    "{if_registers_full}The registers are used up, so the tiles cannot grow. Try smaller ones or "
    "more warps, and skip work that is masked out."
)
_FEED = (
    "{if_tiles_fit}{if_stage_fits}Use larger tiles or more stages, so that loads overlap the "
    "matrix products.",
    _NO_ROOM,
    "{if_stage_fits}Add a stage, so that loads overlap the matrix products. Larger tiles would not "
    "fit.",
    "Neither larger tiles nor another stage would fit. Overlap the epilogue with the next tile, "
    "and do less work outside the matrix products.",
)
_FEED_IN_TRITON = (
    "{if_tiles_fit}{if_few_warps}Raise {tiles}, toward 128 × 256 × 64, and {warps} to 8 with them.",
    "{if_tiles_fit}{if_stage_fits}Raise {tiles} or {stages}, so that loads overlap the products.",
    "{if_tiles_fit}Raise {tiles}, so that each load feeds more products.",
    _NO_ROOM,
    "{if_stage_fits}Raise {stages}. Larger tiles would not fit.",
    "Larger tiles or more stages would not fit. Drop masks that are always true, and do less "
    "work outside the matrix products.",
)


def _roof(name: str, kind: str, step: Texts, **others: Texts) -> Remedy:
    triton, library = others.get("triton", ()), others.get("library", ())
    summary = "{title}-bound{near}"
    return Remedy(name, kind, summary, _AT_ITS_ROOF, step, triton, library=library)


FEED_TENSOR_CORES = replace(
    _roof(
        "feed_tensor_cores",
        "tensor_bound",
        _FEED,
        triton=_FEED_IN_TRITON,
        library="The library is already on the tensor cores. Only less arithmetic is faster.",
    ),
    is_tuning=True,
    patch=larger_tiles,
)
LARGER_MMAS = Remedy(
    "larger_mmas",
    "tensor_bound",
    "The tensor cores are occupied, but seldom multiply",
    "TC is {busy:%} busy, and Tensor {tensor:%}.",
    "Issue fewer and larger MMAs, toward M = 128 and N = 256, and copy into tensor memory only "
    "what changes.",
)
_FEWER_BYTES = (
    "{if_read_again}The kernel reads much of its data more than once. Order the work so that the "
    "data is still in L2.",
    "{if_narrow}Move 16 bytes per thread at a time, to reach peak bandwidth. After that, "
    "only moving fewer bytes helps.",
    "{if_neighbours}{if_loose}Only moving fewer bytes helps: fuse this kernel with its neighbours, "
    "or keep the intermediate tensors in 16 bits.",
    "{if_neighbours}Only moving fewer bytes helps: fuse this kernel with its neighbours.",
    "Only moving fewer bytes helps. If it reads and writes each value once, little is left to "
    "gain.",
)
FEWER_BYTES = _roof("fewer_bytes", "dram_bound", _FEWER_BYTES, library=_FEWER_BYTES)
_LESS_BESIDE = (
    "{if_tensor_cores}Do less arithmetic outside the matrix products: move scaling out of the "
    "inner loop."
)
_LESS_WORK = (
    "The library's kernel is well tuned, so only an algorithm with less arithmetic is faster."
)
LESS_ARITHMETIC = _roof(
    "less_arithmetic",
    "fma_bound",
    (
        _LESS_BESIDE,
        "Only less arithmetic helps: simplify the formula, and skip work that is masked out.",
    ),
    library=_LESS_WORK,
)
READ_SHARED_LESS = _roof(
    "read_shared_less",
    "shared_memory_bound",
    (
        _NO_ROOM,
        "{if_tensor_cores}Give each warp a larger part of the output tile, so that what it reads "
        "from shared memory feeds more matrix instructions.",
        "Read shared memory less: compute several outputs per thread from values held in "
        "registers, load float4, or reduce with warp shuffles.",
    ),
    triton=(
        _NO_ROOM,
        "{if_dot}{if_tiles_fit}Raise {grid_tiles} or lower {warps}, so that what a warp reads from "
        "shared memory feeds more products.",
        "Triton moves data through shared memory to reduce, transpose or change layout. Do those "
        "less often, or lower {warps}.",
    ),
)
FEWER_LOADS = _roof(
    "fewer_loads",
    "l1_bound",
    "Issue fewer and wider loads, such as float4, and keep values that are used again in "
    "registers.",
    triton="Load each value once and reuse it, in contiguous `tl.arange` ranges.",
)
FETCH_LESS = _roof(
    "fetch_less",
    "l2_bound",
    (
        "{if_tiles_fit}Fetch less through L2: use larger tiles, and keep data that is used again "
        "in shared memory or registers.",
        _NO_ROOM,
        "Larger tiles would not fit, so share operands between the blocks of a cluster.",
    ),
    triton=(
        "{if_dot}{if_tiles_fit}Fetch less through L2: raise {grid_tiles}, so that a loaded tile is "
        "used for more outputs.",
        _NO_ROOM,
        "Fetch less through L2: let one program do all the work that needs the same data.",
    ),
)
FEWER_INSTRUCTIONS = _roof(
    "fewer_instructions",
    "instruction_bound",
    "Run fewer instructions in the innermost loop. The .ncu-rep, with --set full, tells which they "
    "are.",
)
_SOME_MEMORY = _roof(
    "less_memory_traffic",
    "memory_bound",
    "The file does not tell which part of the memory system is busy. Check that accesses are "
    "coalesced and free of bank conflicts, and reuse data in registers.",
)
_SOME_PIPE = _roof(
    "less_computing",
    "compute_bound",
    "The file does not tell which pipe is busy. Look for double precision, divisions and special "
    "functions in the innermost loop.",
)
# In the order of preference.
_ROOFS = {
    Unit.TENSOR: (FEED_TENSOR_CORES, "tensor core throughput"),
    Unit.DRAM: (FEWER_BYTES, "DRAM bandwidth"),
    Unit.FMA: (LESS_ARITHMETIC, "FMA throughput"),
    **dict.fromkeys((Unit.L1_DATA, Unit.LOAD_STORE), (FEWER_LOADS, "L1 cache bandwidth")),
    **dict.fromkeys((Unit.L2, Unit.L1_PORT), (FETCH_LESS, "L2 cache bandwidth")),
    **dict.fromkeys((Unit.ALU, Unit.ISSUE), (FEWER_INSTRUCTIONS, "instruction throughput")),
    Unit.OTHER_MEMORY: (_SOME_MEMORY, "memory throughput"),
    Unit.OTHER_COMPUTE: (_SOME_PIPE, "SM throughput"),
}


_IN_A_BUILTIN = (
    "Those instructions are {builtin}'s own, so no setting removes them. Call it on less data, or "
    "do that part another way, as in CUDA."
)


def _fewer(name: str, what: str, step: str, triton: str = "") -> Remedy:
    summary = f"Instruction-bound, by {what}"
    steps = (_IN_A_BUILTIN, triton or step)
    return Remedy(name, "instruction_bound", summary, _AT_ITS_ROOF, step, steps, library=_LESS_WORK)


DIVIDE_LESS = _fewer(
    "constant_divisors",
    "integer division",
    "Take `/` and `%` by a variable out of the loop: each is about twenty instructions. Make the "
    "divisor a compile-time constant, or increment the indices.",
    "Make the divisors of `//` and `%` `tl.constexpr`: by a variable, each is about twenty "
    "instructions.",
)
FAST_FUNCTIONS = replace(
    _fewer(
        "fast_functions",
        "`{function}`",
        "Call the intrinsic `__{function}`, which takes a few instructions instead of dozens. It "
        "is less exact, above all for large arguments.",
    ),
    needs=FAST_MATH,
    patch=fast_intrinsics,
)
_BY_GROUP = {
    group: _fewer(name, group, *steps)
    for group, (name, *steps) in {
        mix.CONVERSIONS: (
            "fewer_conversions",
            "Convert less: convert a value that is used again only once, and two at a time. Or "
            "multiply in the narrow type, with packed arithmetic or on the tensor cores.",
        ),
        mix.ARITHMETIC: (
            "less_float_arithmetic",
            "Do less arithmetic: factor constants and scales out of the inner loop, and fuse "
            "multiplies with adds.",
        ),
        mix.INTEGER: (
            "less_index_arithmetic",
            "Do less index arithmetic: increment pointers instead of recomputing addresses, use "
            "32-bit indices, and make sizes and strides compile-time constants.",
        ),
        mix.BITS: (
            "unpack_less",
            "Unpack less: mask or permute several values in one instruction, or store them in the "
            "layout in which they are used.",
        ),
        mix.BRANCHES: (
            "test_less",
            "Check fewer conditions: take bounds checks and masks out of the inner loop, and "
            "unroll it.",
        ),
        mix.MEMORY: (
            "fewer_accesses",
            "Issue fewer loads and stores: move 16 bytes per thread at a time, and keep values "
            "that are used again in registers.",
        ),
        mix.MOVES: (
            "unroll",
            "Unroll the inner loop, so that values need not be moved between registers.",
        ),
        mix.SHUFFLES: (
            "exchange_less",
            "Exchange less data between threads: sum in registers, and reduce once at the end.",
        ),
    }.items()
}


_BY_GROUP[mix.BRANCHES] = replace(
    _BY_GROUP[mix.BRANCHES],
    triton=(
        _IN_A_BUILTIN,
        "{if_masks_by_turn}Unroll the loop with `tl.static_range`, so that the masks on its "
        "counter become constants.",
        "Check fewer conditions: take masks out of the inner loop, and use fewer `tl.where` in it.",
    ),
    patch=unroll,
)


def _latency(name: str, summary: str, step: Texts, triton: Texts = ()) -> Remedy:
    evidence = (
        "The tensor cores are {tensor:%} busy.",
        "No unit is more than {busiest:%} busy.",
        "Warps spend {waiting:%} of their time waiting for {awaited}.",
    )
    return Remedy(name, "latency_bound", summary, evidence, step, triton, is_tuning=bool(triton))


_IN_FLIGHT_IN_TRITON = (
    "{if_tiles_fit}Keep more loads in flight: raise {tiles}, or try another {warps}.",
    _NO_ROOM,
    "Try another {warps}, or give each program more independent work.",
)
MORE_IN_FLIGHT = _latency(
    "more_in_flight",
    "Latency-bound: no unit is near its peak",
    "Keep more work in flight, with more warps or more independent work in each thread.",
    _IN_FLIGHT_IN_TRITON,
)
MORE_COPIES = _latency(
    "more_copies_in_flight",
    "Waiting for asynchronous copies",
    (
        "{if_stage_fits}Keep more bytes in flight: add stages, or make each copy larger.",
        "Shared memory is nearly full, so free each stage sooner, and start its next copy at once.",
    ),
)
OVERLAP_PRODUCTS = replace(
    _latency(
        "overlap_products", "The tensor cores are idle much of the time", _FEED, _FEED_IN_TRITON
    ),
    patch=larger_tiles,
)
_ON_ATOMICS = (
    "{if_atomic}The kernel waits for the atomics on that line. Only issuing fewer of them helps."
)
_LATENCIES = {
    reasons: (
        awaited,
        _latency(name, f"Waiting for {awaited}", (_ON_ATOMICS, step), _IN_FLIGHT_IN_TRITON),
    )
    for reasons, (name, awaited, step) in {
        ("long_scoreboard", "lg_throttle", "drain"): (
            "more_loads_in_flight",
            "global memory",
            "Keep more loads in flight: unroll, and issue a batch of wide loads before the first "
            "use of any.",
        ),
        ("short_scoreboard", "mio_throttle"): (
            "load_shared_early",
            "shared memory or special functions",
            "Give each thread independent work to overlap: unroll, and load from shared memory "
            "well before the value is used.",
        ),
        ("wait", "math_pipe_throttle"): (
            "independent_chains",
            "earlier arithmetic",
            "Break the chain of dependent instructions: keep several accumulators, or work on "
            "several elements per thread.",
        ),
        ("no_instruction", "branch_resolving"): (
            "smaller_loop",
            "instruction fetches",
            "Make the hot loop smaller and simpler: unroll less, and take branches out of it.",
        ),
        ("membar", "sleeping"): (
            "fewer_fences",
            "fences or sleeps",
            "Use fences and spin waits less often, or at a narrower scope.",
        ),
    }.items()
}


def _main_instructions(step: Step) -> tuple[Remedy, dict[str, Figure]]:
    if function := long_function(step):
        return FAST_FUNCTIONS, {"function": function}
    launch = step.counters.launch
    groups = mix.mix(launch)
    total = sum(groups.values())
    if not (known := [group for group in groups if group in _BY_GROUP]):
        return FEWER_INSTRUCTIONS, {}
    beside = (x for x in known if x != mix.ARITHMETIC and groups[x] >= _WORTH_NAMING * total)
    group = next(beside, known[0])
    main = mix.main_opcodes(launch, group)
    opcodes = ", ".join(f"{name} {percent(share)}" for name, share in main.items())
    divides = mix.divisions(launch) * mix.PER_DIVISION >= _WORTH_NAMING * total
    return DIVIDE_LESS if divides else _BY_GROUP[group], {
        "group": group,
        "group_share": groups[group] / total,
        "opcodes": opcodes and f" ({opcodes})",
    }


def _limiting(counters: Counters, time: TimeModel) -> dict[Unit, float]:
    """Returns the units that are busy enough to be the limit, with how busy each is."""
    dram = counters.total(Metric.DRAM_READ_SECTORS, Metric.DRAM_WRITE_SECTORS)
    is_streaming = ratio(dram, counters[Metric.L2_SECTORS]) >= _STREAMING
    busy = time.busy | {unit: ratio(time.busy[unit], 1 - time.blocked) for unit in DISPATCHED}
    if is_streaming and (busy[Unit.L2] < _AT_ROOF or busy[Unit.DRAM] >= _LIMITING):
        busy[Unit.L2] = 0.0
    busy[Unit.DRAM] = time.dram_at_own_clock if counters.may_wait_for_dram else 0
    if busy[Unit.ISSUE] >= _LIMITING and counters.stalled(*_FOR_ISSUE) > counters.stalled(*_FOR_L1):
        busy |= {x: 0.0 for x in L1_UNITS if busy[x] * _NEARLY_AS_BUSY <= busy[Unit.ISSUE]}
    # A tensor-core kernel is judged by the SMs that have a tile, while they work.
    judged = busy | {Unit.TENSOR: time.loads[Unit.TENSOR]}
    return {unit: busy[unit] for unit in _ROOFS if judged[unit] >= _LIMITING}


def _has_little_arithmetic(counters: Counters) -> bool:
    launch = counters.launch
    return bool(launch.opcodes) and mix.share_of(launch, mix.ARITHMETIC) < _MAINLY_ARITHMETIC


def _most_gain(step: Step, unit: Unit | None = None) -> float:
    """Returns what tuning could save at most. Far above the floor, the busy unit's work can go."""
    if step.is_far_above_floor or not step.counters.may_wait_for_dram:
        return 1.0
    # L2 reads as nearly full whenever it passes on DRAM's traffic.
    busy = (x for each, x in step.time.busy.items() if (each, unit) != (Unit.L2, Unit.DRAM))
    return 1 - ratio(max(*busy, step.time.dram_at_own_clock), SATURATED)


def roof(step: Step) -> Fix | None:
    counters, time = step.counters, step.time
    if not (units := _limiting(counters, time)):
        return None
    unit = next(unit for unit in units if units[unit] >= max(units.values()) * _NEARLY_AS_BUSY)
    if unit is Unit.FMA and Unit.ISSUE in units and _has_little_arithmetic(counters):
        unit = Unit.ISSUE  # the FMA pipe also multiplies integers, moves and converts
    busy, (remedy, subject) = time.busy[unit], _ROOFS[unit]
    figures: dict[str, Figure] = {"blocked": (unit in DISPATCHED and time.blocked) or None}
    if remedy is FEWER_LOADS and ratio(counters[Metric.L1_SHARED], counters[Metric.L1_DATA]) > 0.5:
        remedy, subject = READ_SHARED_LESS, "shared memory bandwidth"
    elif remedy is FEWER_INSTRUCTIONS:
        remedy, of_mix = _main_instructions(step)
        figures |= of_mix
    elif unit is Unit.TENSOR and 0 < counters.tensor_math < busy / 2:
        remedy, figures = LARGER_MMAS, {"tensor": counters.tensor_math}
    elif unit is Unit.DRAM:
        figures["if_read_again"] = counters.reread_bytes > counters.moved_bytes / 4
        has_room = step.language != "library" and _most_gain(step, unit) >= _WORTH_WIDENING
        figures["if_narrow"] = has_room and 0 < counters.access_bytes <= NARROW_BYTES
        figures["gb_per_s"] = counters[Metric.DRAM_BYTES_PER_S] / 1e9 or None
        figures["at_own_clock"] = units[unit] if counters.clock_part < 1 else None
    figures |= {
        "busy": busy,
        "subject": subject,
        "title": subject[0].upper() + subject[1:],
        "near": ", near its peak" if busy >= _AT_ROOF and not step.is_far_above_floor else "",
    }
    # The floor counts the function's own arithmetic, which the intrinsic does not have.
    floor_ns = step.floor.memory_ns if step.floor and remedy is FAST_FUNCTIONS else None
    return Fix(remedy, figures, part=_most_gain(step, unit), floor_ns=floor_ns)


def latency_bound(step: Step) -> Fix | None:
    counters, time = step.counters, step.time
    if (busiest := max(time.busy.values())) >= _AT_ROOF and counters.may_wait_for_dram:
        return None
    remedy, figures = MORE_IN_FLIGHT, dict[str, Figure](busiest=busiest)
    reasons = max(_LATENCIES, key=lambda reasons: counters.stalled(*reasons))
    if counters.loads_with_tma and not counters.uses_tensor_cores:
        if (waiting := counters.pipeline.waiting("consumer", "data")) >= _MOSTLY_WAITING:
            remedy, figures = MORE_COPIES, figures | {"waiting": waiting, "awaited": "mbarriers"}
    elif time.is_pipelined and (
        counters.tensor_math > _FEW_PRODUCTS or busiest < 2 * _FEW_PRODUCTS
    ):
        remedy, figures["tensor"] = OVERLAP_PRODUCTS, counters.tensor_math
    elif waiting := counters.stalled(*reasons):
        figures["awaited"], remedy = _LATENCIES[reasons]
        figures["waiting"] = waiting
        if "long_scoreboard" not in reasons:  # a load's waits are charged to its own line already
            return Fix(
                remedy,
                figures,
                part=_most_gain(step),
                cause=lambda x: sum(x.stalls.get(reason, 0) for reason in reasons),
            )
    return Fix(remedy, figures, part=_most_gain(step))
