"""Edits of a PyTorch program: allowing TF32, and dropping a copy."""

import ast
import re
from collections.abc import Iterator

from bot.analysis.models import Edit
from bot.analysis.origin import CONVOLUTION
from bot.analysis.patches.edits import Draft, after, replacing
from bot.analysis.source.python import MemberFile, called
from bot.analysis.steps import Step

_LOOSE = "The task's tolerance has to allow operands rounded to about three digits."
_TRANSPOSES = ("t", "T", "mT", "permute", "transpose")
# These need a contiguous tensor, or would change the one that a clone protects.
_NEEDS_LAYOUT = re.compile(r"\.view\(|data_ptr|as_strided")
_PRODUCTS = re.compile(r" @ |mm\(|matmul|einsum|linear")
_IN_PLACE = re.compile(r"\w_\(|\] *[-+*/]?= |\w [-+*/]= |out=|inplace")


def _is_false(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and node.value is False


def allow_tf32(step: Step, _: int | None) -> Iterator[Draft]:
    if not (file := step.file) or not step.counters.device.has_tf32:
        return
    assumes = _LOOSE if step.tolerance is None else None
    if kernel := step.triton:
        flags = (x for x in ast.walk(kernel.node) if isinstance(x, ast.keyword))
        off = [x.value for x in flags if x.arg == "allow_tf32" and _is_false(x.value)]
        yield Draft("Lets `tl.dot` use TF32.", [replacing(file, x, True) for x in off], assumes)
    if step.language != "library" or re.search("matmul_precision|fp32_precision", file.code):
        return
    flag = (
        f"torch.backends.{'cudnn' if step.operation == CONVOLUTION else 'cuda.matmul'}.allow_tf32"
    )
    assignments = (x for x in ast.walk(file.tree) if isinstance(x, ast.Assign))
    off = [x.value for x in assignments if flag in map(ast.unparse, x.targets)]
    edits = [replacing(file, x, True) for x in off if _is_false(x)]
    imports = [x for x in file.tree.body if ast.unparse(x) == "import torch"] if not off else []
    for statement in imports[:1]:
        line = file.exact_lines[statement.lineno - 1]
        end = len(line.rstrip("\r\n"))
        edits = [Edit(line=statement.lineno, start=end, end=end, text=f"{line[end:]}{flag} = True")]
    yield Draft("Allows TF32.", edits, assumes)


def _without(file: MemberFile, call: ast.Call) -> Edit | None:
    """Returns the edit that takes `.name()` off the end of an expression."""
    suffix, end = f".{called(call)}()", after(file, call, "")
    is_plain = file.exact_lines[end.line - 1][: end.end].endswith(suffix)
    return end.model_copy(update={"start": end.end - len(suffix)}) if is_plain else None


def drop_copy(file: MemberFile, line: int) -> Iterator[Draft]:
    """For a program whose kernels are all a library's, which takes any layout."""
    calls = [x for x in ast.walk(file.tree) if isinstance(x, ast.Call) and x.end_lineno == line]
    copies = [x for x in calls if called(x) == "contiguous" and not _NEEDS_LAYOUT.search(file.code)]
    result = file.line(line).partition(" = ")[0]
    if re.search(rf"(?:\b{re.escape(result)}|contiguous\(\))\.(?:reshape|flatten)\(", file.code):
        copies = []  # the reshape would make the same copy
    if ".permute(" in file.line(line) and _PRODUCTS.search(file.code):
        copies = []  # so would a product, which takes only a transpose as it is
    copies += [x for x in calls if called(x) == "clone" and not _IN_PLACE.search(file.code)]
    if len(copies) > 1:
        copies = [x for x in copies if _transposes(x)]
    if len(copies) == 1 and (edit := _without(file, copies[0])):
        yield Draft(f"Drops `.{called(copies[0])}()` on line {line}.", [edit])


def _transposes(copy: ast.Call) -> bool:
    tensor = getattr(copy.func, "value", None)
    return tensor is not None and (called(tensor) or getattr(tensor, "attr", "")) in _TRANSPOSES
