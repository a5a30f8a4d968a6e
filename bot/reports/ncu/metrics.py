"""The Nsight Compute metrics that the analysis reads. A reader need keep no others."""

from enum import StrEnum

_BUSY = ".avg.pct_of_peak_sustained_elapsed"
_BUSIEST = ".max.pct_of_peak_sustained_elapsed"
_OPERATIONS = "smsp__sass_thread_inst_executed_op_{}_pred_on.sum.per_cycle_elapsed"


class Metric(StrEnum):
    # The launch.
    BLOCKS = "launch__grid_size"
    BLOCK_THREADS = "launch__block_size"
    WAVES = "launch__waves_per_multiprocessor"
    REGISTERS = "launch__registers_per_thread"
    SHARED_STATIC = "launch__shared_mem_per_block_static"
    SHARED_DYNAMIC = "launch__shared_mem_per_block_dynamic"
    SMS = "launch__sm_count"
    DEVICE_SMS = "device__attribute_multiprocessor_count"
    ACHIEVED_OCCUPANCY = "sm__warps_active.avg.pct_of_peak_sustained_active"
    THEORETICAL_OCCUPANCY = "sm__maximum_warps_per_active_cycle_pct"
    BLOCKS_BY_REGISTERS = "launch__occupancy_limit_registers"
    BLOCKS_BY_SHARED = "launch__occupancy_limit_shared_mem"
    BLOCKS_BY_WARPS = "launch__occupancy_limit_warps"
    BLOCKS_BY_SLOTS = "launch__occupancy_limit_blocks"
    CLUSTER_BLOCKS = "launch__cluster_size"
    MOST_CLUSTERS = "launch__cluster_max_active"
    DEVICE_KHZ = "device__attribute_clock_rate"
    CYCLES = "gpc__cycles_elapsed.max"
    CLOCK = "sm__cycles_elapsed.avg.per_second"
    SM_CYCLES = "sm__cycles_active.avg"
    BUSIEST_SM_CYCLES = "sm__cycles_active.max"

    # How busy each unit is, in percent of the launch's time.
    DRAM = "gpu__dram_throughput" + _BUSY
    L2 = "lts__throughput" + _BUSY
    ATOMIC_UNIT = "lts__d_atomic_input_cycles_active" + _BUSY
    BUSIEST_ATOMIC_UNIT = "lts__d_atomic_input_cycles_active" + _BUSIEST
    L1_DATA = "l1tex__data_pipe_lsu_wavefronts" + _BUSY
    L1_SHARED = "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum.pct_of_peak_sustained_elapsed"
    L1_TO_L2 = "l1tex__m_l1tex2xbar_req_cycles_active" + _BUSY
    L2_TO_L1 = "l1tex__m_xbar2l1tex_read_sectors" + _BUSY
    LOAD_STORE = "sm__inst_executed_pipe_lsu" + _BUSY
    ISSUE = "sm__issue_active" + _BUSY
    FMA = "sm__pipe_fma_cycles_active" + _BUSY
    FMA_HEAVY = "sm__pipe_fmaheavy_cycles_active" + _BUSY
    ALU = "sm__pipe_alu_cycles_active" + _BUSY
    FP64 = "sm__pipe_fp64_cycles_active" + _BUSY
    SPECIAL = "sm__inst_executed_pipe_xu" + _BUSY
    TENSOR = "sm__pipe_tensor_cycles_active" + _BUSY
    TENSOR_ADA = "sm__pipe_tensor_cycles_active_v2" + _BUSY
    TENSOR_BLACKWELL = "sm__pipe_tc_cycles_active" + _BUSY

    # Instructions, counted once for each warp.
    INSTRUCTIONS = "smsp__inst_executed.sum"
    WORKING_LANES = "smsp__thread_inst_executed_pred_on_per_inst_executed.ratio"
    GLOBAL_LOADS = "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum"
    GLOBAL_STORES = "l1tex__t_requests_pipe_lsu_mem_global_op_st.sum"
    GLOBAL_ATOMICS = "l1tex__t_requests_pipe_lsu_mem_global_op_atom.sum"
    GLOBAL_REDUCTIONS = "l1tex__t_requests_pipe_lsu_mem_global_op_red.sum"
    LOCAL_LOADS = "l1tex__t_requests_pipe_lsu_mem_local_op_ld.sum"
    LOCAL_STORES = "l1tex__t_requests_pipe_lsu_mem_local_op_st.sum"
    SHARED_ACCESSES = "smsp__sass_inst_executed_op_shared.sum"
    SHARED_ATOMICS = "smsp__inst_executed_op_shared_atom.sum"
    SPILLS = "sass__inst_executed_register_spilling"

    # Sectors of 32 bytes, and passes through shared memory.
    SECTORS = "memory_l2_theoretical_sectors_global"
    IDEAL_SECTORS = "memory_l2_theoretical_sectors_global_ideal"
    LOAD_SECTORS = "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum"
    STORE_SECTORS = "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum"
    ATOMIC_SECTORS = "l1tex__t_sectors_pipe_lsu_mem_global_op_atom.sum"
    REDUCTION_SECTORS = "l1tex__t_sectors_pipe_lsu_mem_global_op_red.sum"
    LOCAL_LOAD_SECTORS = "l1tex__t_sectors_pipe_lsu_mem_local_op_ld.sum"
    LOCAL_STORE_SECTORS = "l1tex__t_sectors_pipe_lsu_mem_local_op_st.sum"
    LOCAL_LOAD_MISSES = "l1tex__t_sectors_pipe_lsu_mem_local_op_ld_lookup_miss.sum"
    L2_SECTORS = "lts__t_sectors_srcunit_tex.sum"
    TMA_LOAD_SECTORS = "l1tex__m_xbar2l1tex_read_sectors_mem_global_op_tma_ld.sum"
    TMA_STORE_SECTORS = "l1tex__m_l1tex2xbar_write_sectors_mem_global_op_tma_st.sum"
    DRAM_READ_SECTORS = "dram__sectors_read.sum"
    DRAM_WRITE_SECTORS = "dram__sectors_write.sum"
    WAVEFRONTS = "memory_l1_wavefronts_shared"
    IDEAL_WAVEFRONTS = "memory_l1_wavefronts_shared_ideal"
    ATOMIC_WAVEFRONTS = "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_atom.sum"

    # Rates, for the glance and the roofline.
    L1_HIT_RATE = "l1tex__t_sector_hit_rate.pct"
    L2_HIT_RATE = "lts__t_sector_hit_rate.pct"
    DRAM_BYTES_PER_S = "dram__bytes.sum.per_second"
    DRAM_PEAK_BYTES = "dram__bytes.sum.peak_sustained"
    DRAM_CLOCK = "dram__cycles_elapsed.avg.per_second"
    FP32_PEAK = "sm__sass_thread_inst_executed_op_ffma_pred_on.sum.peak_sustained"
    FP32_ADDS = _OPERATIONS.format("fadd")
    FP32_MULTIPLIES = _OPERATIONS.format("fmul")
    FP32_FUSED = _OPERATIONS.format("ffma")
    FP64_PEAK = "sm__sass_thread_inst_executed_op_dfma_pred_on.sum.peak_sustained"
    FP64_ADDS = _OPERATIONS.format("dadd")
    FP64_MULTIPLIES = _OPERATIONS.format("dmul")
    FP64_FUSED = _OPERATIONS.format("dfma")
    FP16_PEAK = "sm__sass_thread_inst_executed_op_hfma_pred_on.sum.peak_sustained"
    FP16_ADDS = _OPERATIONS.format("hadd")
    FP16_MULTIPLIES = _OPERATIONS.format("hmul")
    FP16_FUSED = _OPERATIONS.format("hfma")


# Operations a second on the tensor cores. GPUs differ in how finely they split the formats.
TENSOR_RATES = {
    label: tuple(f"sm__ops_path_tensor_src_{name}.sum.per_second" for name in names)
    for label, names in {
        "FP16": ("fp16", "fp16_dst_fp32", "fp16_dst_fp16"),
        "BF16": ("bf16_dst_fp32",),
        "TF32": ("tf32_dst_fp32",),
        "FP64": ("fp64",),
        "FP8": ("fp8", "fp8_sparsity_off", "fp4_fp6_fp8_dst_fp32", "fp4_fp6_fp8_dst_fp16"),
        "FP4": ("fp4_dst_fp32",),
        "INT8": ("int8",),
    }.items()
}
# Operations a cycle, by the name of the rate.
TENSOR_PEAKS = {
    name: name.replace(".per_second", ".peak_sustained")
    for names in TENSOR_RATES.values()
    for name in names
}
ALL_METRICS = (
    *(metric.value for metric in Metric),
    *TENSOR_PEAKS,
    *TENSOR_PEAKS.values(),
)
