"""What a library's kernel does, in a word that a PyTorch programmer would use."""

import re

COPY, CONCATENATE, PRODUCT, CONVOLUTION = "copy", "concatenate", "matrix product", "convolution"
SOFTMAX, COMPILED = "softmax", "compiled kernel"
# The first that matches wins. Those after the last that is not a pass go over their data once.
_NOT_PASSES = {
    r"(?i)nchwToNhwc|nhwcToNchw": "layout change",
    r"(?i)flash|fmha|sdpa": "attention",
    r"(?i)gemv": "matrix-vector product",
    r"(?i)depthwise": "depthwise convolution",
    r"(?i)convolve|conv[123]d|fprop|winograd|implicit_gemm": CONVOLUTION,
    r"(?i)geqr|larf[tb]|potrf|getrf|syevj|trsm|jacobi": "solver",
    r"(?i)gemm|^nvjet_|^triton_tem_": PRODUCT,
    r"(?i)sort|topk": "sort",
    r"(?i)scan": "scan",
    r"(?i)histogram": "histogram",
    r"(?i)scatter|gather|index(?:_|Select|Func)|indexing": "gather or scatter",
    r"(?i)fft": "FFT",
}
_PASSES = {
    r"direct_copy_kernel|_copy_kernel_cuda|::Copy<": COPY,
    r"CatArrayBatchedCopy": CONCATENATE,
    r"(?i)softmax": SOFTMAX,
    r"(?i)layer_?norm|RowwiseMoments|rms_?norm|batch_norm": "normalisation",
    r"^triton_(?:poi|red|per|for)_": COMPILED,
    r"reduce_kernel.*sum_functor": "sum",
    r"reduce_kernel.*MeanOps": "mean",
    r"reduce_kernel.*(?:Max|Min)": "max or min",
    r"reduce_kernel": "reduction",
    r"triu_tril": "triangle",
    r"FillFunctor": "fill",
    r"DivFunctor|div_\w*kernel": "divide",
    r"MulFunctor": "multiply",
    r"CUDAFunctor(?:OnSelf|OnOther)?_add": "add",
    r"AbsFunctor": "abs",
    r"clamp": "clamp",
    r"Compare\w*Functor|compare_": "compare",
    r"(?i)gelu": "gelu",
}
_NAMED_AFTER_ITS_OPERATION = re.compile(
    r"(?:::|[< ])([a-z][a-z0-9_]{1,30}?)_(?:cuda_)?kernel(?:_cuda|_impl)?[(<]"
)
_NOT_AN_OPERATION = re.compile("elementwise|gpu")


def operation(name: str) -> str | None:
    for pattern, word in (_NOT_PASSES | _PASSES).items():
        if re.search(pattern, name[:1500]):
            return word
    if "elementwise_kernel" not in name:
        return None
    words = (x for x in _NAMED_AFTER_ITS_OPERATION.findall(name) if not _NOT_AN_OPERATION.search(x))
    return next(words, "elementwise").replace("_tensor_scalar", "").replace("_", " ")


def is_pass(word: str | None) -> bool:
    """Whether the operation only streams over its data, so that it can be fused with others."""
    return word is not None and word not in _NOT_PASSES.values()
