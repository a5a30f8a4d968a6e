#!POPCORN leaderboard matmul_demo
#!POPCORN gpu H100
"""A first matmul in Triton."""

import torch
import triton
import triton.language as tl

BM, BN, BK = 128, 128, 64


@triton.jit
def matmul(a, b, c, n, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    cols = tl.program_id(1) * BN + tl.arange(0, BN)
    ks = tl.arange(0, BK)
    total = tl.zeros((BM, BN), dtype=tl.float32)
    for base in range(0, n, BK):
        left = tl.load(a + rows[:, None] * n + (base + ks)[None, :])
        right = tl.load(b + (base + ks)[:, None] * n + cols[None, :])
        total = tl.dot(left, right, total)
    tl.store(c + rows[:, None] * n + cols[None, :], total.to(tl.float16))


def custom_kernel(data):
    a, b = data
    n = a.shape[0]
    c = torch.empty_like(a)
    matmul[(n // BM, n // BN)](a, b, c, n, BM, BN, BK, num_warps=8, num_stages=3)
    return c
