"""A Triton kernel's settings: its tiles, warps and stages, and where the file sets them."""

import ast
from dataclasses import dataclass
from functools import cached_property

from bot.analysis.source.python import assigned, called, names_in

_MAKES_TILES = ("arange", "zeros", "full", "make_block_ptr", "make_tensor_descriptor")
_LOOPS = ("range", "static_range")


@dataclass(frozen=True)
class Setting:
    parameter: str
    name: str  # as the member calls it where they set it
    literals: tuple[ast.Constant, ...] = ()  # every value that it may have; empty if computed
    cuts_grid: bool = False  # each program takes so much of an axis
    cuts_loop: bool = False  # each turn of a loop does

    @property
    def value(self) -> int | None:
        return integer(self.literals[0]) if len(self.literals) == 1 else None


def integer(node: ast.AST) -> int | None:
    return node.value if isinstance(node, ast.Constant) and type(node.value) is int else None


def divisors(node: ast.AST) -> list[ast.expr]:
    """Returns the `b` of each `cdiv(a, b)` and `a // b`."""
    return [
        x.args[1] if isinstance(x, ast.Call) else x.right
        for x in ast.walk(node)
        if (isinstance(x, ast.Call) and called(x) == "cdiv" and len(x.args) == 2)
        or (isinstance(x, ast.BinOp) and isinstance(x.op, ast.FloorDiv))
    ]


@dataclass
class Launcher:
    """One `kernel[grid](...)`, in the function that holds it."""

    call: ast.Call
    scope: ast.AST
    module: ast.Module

    def bindings(self, name: str) -> list[ast.AST]:
        return assigned(name, self.scope) or assigned(name, self.module)

    def literals(self, node: ast.AST, depth: int = 3) -> tuple[ast.Constant, ...]:
        if isinstance(node, ast.Constant):
            return (node,) if integer(node) else ()
        choices: list[ast.AST] = [node.body, node.orelse] if isinstance(node, ast.IfExp) else []
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            choices = self.bindings(node.id)
        found = [self.literals(choice, depth - 1) for choice in choices] if depth else []
        return tuple(x for each in found for x in each) if all(found) else ()

    @cached_property
    def grid(self) -> list[ast.AST]:
        """The grid's expression, and those of the names in it."""
        assert isinstance(self.call.func, ast.Subscript)
        found: list[ast.AST] = [self.call.func.slice]
        for _ in range(3):
            names = {name for node in found for name in names_in(node)}
            functions = (x for x in ast.walk(self.scope) if isinstance(x, ast.FunctionDef))
            found += [x for name in sorted(names) for x in self.bindings(name) if x not in found]
            found += [x for x in functions if x.name in names and x not in (*found, self.scope)]
        return found


class TritonKernel:
    def __init__(self, module: ast.Module, node: ast.FunctionDef) -> None:
        self.module, self.node = module, node

    @cached_property
    def launchers(self) -> list[Launcher]:
        functions = [x for x in ast.walk(self.module) if isinstance(x, ast.FunctionDef)]
        scopes = {node: function for function in functions for node in ast.walk(function)}
        return [
            Launcher(x, scopes.get(x, self.module), self.module)
            for x in ast.walk(self.module)
            if isinstance(x, ast.Call)
            and isinstance(x.func, ast.Subscript)
            and getattr(x.func.value, "id", None) == self.node.name
        ]

    @cached_property
    def autotuner(self) -> ast.Call | None:
        calls = (x for x in self.node.decorator_list if isinstance(x, ast.Call))
        return next((x for x in calls if called(x) == "autotune"), None)

    def argument(self, launcher: Launcher, parameter: str) -> ast.expr | None:
        names = [x.arg for x in self.node.args.args]
        placed = launcher.call.args
        if any(isinstance(x, ast.Starred) for x in placed):
            placed = []
        keywords = {x.arg: x.value for x in launcher.call.keywords}
        return keywords.get(parameter) or dict(zip(names, placed, strict=False)).get(parameter)

    def setting(self, parameter: str) -> Setting:
        given = [(x, node) for x in self.launchers if (node := self.argument(x, parameter))]
        found = [launcher.literals(node) for launcher, node in given]
        literals = tuple(dict.fromkeys(x for each in found for x in each)) if all(found) else ()
        names = {getattr(node, "id", parameter) for _, node in given}
        name = names.pop() if len(names) == 1 and literals else parameter
        # A value that is computed, as from a tensor's shape, may be the problem's own.
        is_chosen = literals or not given
        cuts_grid = bool(is_chosen) and any(
            self._cuts_grid(x, parameter, names | {name}) for x in self.launchers
        )
        return Setting(parameter, name, literals, cuts_grid, parameter in self._loop_steps)

    @cached_property
    def tiles(self) -> list[Setting]:
        """The sizes that cut the work up. One that spans a whole axis is the problem's own."""
        makers = [x for x in ast.walk(self.node) if called(x) in _MAKES_TILES]
        sizes = {name for maker in makers for name in names_in(maker)}
        constants = (x.arg for x in self.node.args.args if "constexpr" in ast.dump(x))
        found = [self.setting(name) for name in constants if name in sizes]
        return [x for x in found if x.cuts_grid or x.cuts_loop]

    @cached_property
    def programs(self) -> Setting | None:
        """The size of its grid, if that is a constant and the programs share out any work."""
        if len(self.launchers) != 1 or not any(
            called(x) == "num_programs" for x in ast.walk(self.node)
        ):
            return None
        (launcher,) = self.launchers
        sizes = next((x.elts for x in launcher.grid if isinstance(x, ast.Tuple)), [])
        if len(sizes) != 1 or not (literals := launcher.literals(sizes[0])):
            return None
        return Setting("grid", getattr(sizes[0], "id", "grid"), literals)

    @cached_property
    def masking_loop(self) -> ast.Call | None:
        """The `range(N)` of its only loop, if that walks a tile's axis and masks by its counter."""
        loops = [x for x in ast.walk(self.node) if isinstance(x, ast.For | ast.While)]
        if len(loops) != 1 or not isinstance(loop := loops[0], ast.For):
            return None
        turns, nodes = loop.iter, list(ast.walk(self.node))
        axes = {name for x in nodes if called(x) == "arange" for name in names_in(x)}
        compared = {name for x in nodes if isinstance(x, ast.Compare) for name in names_in(x)}
        if not (isinstance(turns, ast.Call) and ast.unparse(turns.func) == "range"):
            return None
        is_constant = names_in(turns) - {"range"} <= axes
        return turns if is_constant and names_in(loop.target) <= compared else None

    @cached_property
    def _loop_steps(self) -> set[str]:
        loops = [x for x in ast.walk(self.node) if isinstance(x, ast.Call) and called(x) in _LOOPS]
        steps = [x.args[2] for x in loops if len(x.args) == 3]
        bounds = [bound for loop in loops for bound in loop.args[:2]]
        named = [
            x for bound in bounds for name in names_in(bound) for x in assigned(name, self.node)
        ]
        counted = [x for bound in (*bounds, *named) for x in divisors(bound)]
        return {name for node in (*steps, *counted) for name in names_in(node)}

    def _cuts_grid(self, launcher: Launcher, parameter: str, names: set[str]) -> bool:
        given = self.argument(launcher, parameter)
        values = {integer(x) for x in launcher.literals(given)} if given else set()
        names = names | (names_in(given) if isinstance(given, ast.Name) else set())
        for divisor in (x for node in launcher.grid for x in divisors(node)):
            keys = {x.value for x in ast.walk(divisor) if isinstance(x, ast.Constant)}
            if parameter in keys or names & names_in(divisor):
                return True
            if integer(divisor) in values and parameter in self._program_sizes:
                return True
        return False

    def axis_of(self, tile: str) -> int | None:
        """Returns the grid's axis whose program id is multiplied by the tile."""
        return self._program_sizes.get(tile)

    @cached_property
    def _program_sizes(self) -> dict[str, int | None]:
        def ids(node: ast.expr) -> list[ast.Call]:
            values = assigned(node.id, self.node) if isinstance(node, ast.Name) else [node]
            return [x for x in values if isinstance(x, ast.Call) and called(x) == "program_id"]

        products = (x for x in ast.walk(self.node) if isinstance(x, ast.BinOp))
        sides = [(x.left, x.right) for x in products if isinstance(x.op, ast.Mult)]
        return {
            size.id: integer([*call.args, *(x.value for x in call.keywords), call][0])
            for one, size in (*sides, *(x[::-1] for x in sides))
            if isinstance(size, ast.Name)
            for call in ids(one)
        }


def triton_kernel(module: ast.Module, name: str) -> TritonKernel | None:
    nodes = [x for x in ast.walk(module) if isinstance(x, ast.FunctionDef) and x.name == name]
    return TritonKernel(module, nodes[0]) if len(nodes) == 1 else None
