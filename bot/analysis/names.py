"""Short names for kernels, whose demangled names can run to thousands of characters."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from bot.units import clip

_ANONYMOUS = re.compile(r"\(anonymous namespace\)::|<?\bunnamed>::")  # ncu may drop the "<"
_BRACKET = re.compile(r"[<>()\[\]{}]")
_ANGLE = re.compile(r"[<>]")
_RETURN_TYPE = re.compile(r"^(?:void |(?:\w+::)*enable_if<.*?>::type )")
_CAST = re.compile(r"\((?:unsigned |signed )?[\w:]+(?: int| long)?\)(?=-?\d)")
_WORD = re.compile(r"(?<![\w.])(?<! #)-?\w++(?!::)")  # " #2" only numbers a name that was cut
# Words of template arguments that say nothing about what a kernel does.
_FILLER = re.compile(
    r"void|const|unsigned|signed|char|array|tuple|instance|lambda|operator|T\d+|"
    r"TensorIterator\w*|gpu_kernel_impl\w*|func_wrapper_t|ReduceOp|[AB]?(?:Un|Bin)aryFunctor"
)
_LIBRARY_WRAPPER = re.compile(r"Kernel\d?|\w*(?:elementwise|reduce|device)_kernel\w*")
_KEPT_PREFIX = 12


def _split(name: str) -> tuple[str, str, str]:
    """Returns the function with its namespaces, its template arguments and its parameters."""
    name = _RETURN_TYPE.sub("", _ANONYMOUS.sub("", name).strip())
    opening = _BRACKET.search(name)
    if opening is None or opening.start() == 0:
        return name, "", ""
    function, rest = name[: opening.start()], name[opening.start() :]
    if not rest.startswith("<"):
        return function, "", rest
    depth = 0
    for bracket in _ANGLE.finditer(rest):  # ncu's simplified names leave the others unbalanced
        depth += 1 if bracket[0] == "<" else -1
        if depth == 0:
            arguments, after = rest[1 : bracket.start()], rest[bracket.end() :]
            # The arguments were those of a class, and the function is still to come.
            if after.startswith("::") and not _BRACKET.match(after, 2):
                member, _, parameters = after[2:].partition("(")
                return member.partition("<")[0], arguments, parameters
            return function, arguments, after
    return function, rest[1:], ""


def _function(name: str) -> str:
    """Returns the name without its return type, namespaces, template arguments and parameters."""
    return _split(name)[0].rpartition("::")[2].strip() or name


def _words(text: str) -> list[str]:
    return _WORD.findall(_CAST.sub("", text))


def _with_arguments(function: str, words: list[str], width: int) -> str:
    if not words:
        return clip(function, width)
    arguments = ", ".join(words)
    # A long function name gives way to what tells it apart, but stays recognisable.
    function = clip(function, max(width - len(arguments) - 2, width // 2, _KEPT_PREFIX + 1))
    return f"{function}<{clip(arguments, max(2, width - len(function) - 2))}>"


def _distinctive_arguments(function: str, arguments: str) -> list[str]:
    """Returns the argument that says what a library's generic wrapper runs."""
    if not _LIBRARY_WRAPPER.fullmatch(function):
        return []
    words = [word for word in _words(arguments) if not _FILLER.fullmatch(word)]
    named = [word for word in words if re.search(r"[a-z][A-Z_]", word) and not word.endswith("_t")]
    return named[:1]


def family_name(name: str) -> str:
    """Returns what all instances of a template share.

    For a library's wrapper, that is what it runs.
    """
    function = _function(name)
    return next(iter(_distinctive_arguments(function, _split(name)[1])), function)


def _differences(parts: dict[str, list[str]]) -> dict[str, list[str]]:
    """Returns each name's words, less those that all have in the same place or all contain."""
    lists = list(parts.values())
    if len(set(map(len, lists))) == 1:
        places = [i for i, words in enumerate(zip(*lists, strict=True)) if len(set(words)) > 1]
        return {name: [words[i] for i in places] for name, words in parts.items()}
    common = set(lists[0]).intersection(*lists)
    return {
        name: [word for word in dict.fromkeys(words) if word not in common]
        for name, words in parts.items()
    }


def _shorten_family(
    function: str, distinctive: list[str], names: list[str], width: int
) -> list[str]:
    if len(names) == 1:
        return [_with_arguments(function, distinctive, width)]
    parts = {name: _split(name) for name in names}
    for part in (1, 2, 0):  # template arguments, else parameters, else namespaces
        texts = {
            name: parts[name][part] if part else parts[name][0].replace("::", " ") for name in names
        }
        differences = _differences({name: _words(text) for name, text in texts.items()})
        if any(differences.values()):
            break
    return [
        _with_arguments(
            function,
            distinctive + [x for x in differences[name] if not _FILLER.fullmatch(x)],
            width,
        )
        for name in names
    ]


def _spread_cut_names(short: dict[str, str], width: int) -> None:
    # Plain names that differ only past the cut keep their start, and the part that differs.
    by_short = defaultdict(list)
    for name, text in short.items():
        if text.endswith("…"):
            by_short[text].append(name)
    for names in by_short.values():
        parts = _differences({name: _function(name).split("_") for name in names})
        if len(names) > 1:
            for name, words in parts.items():
                ending = clip("_".join(words), max(2, width - _KEPT_PREFIX - 1))
                short[name] = clip(short[name], width - len(ending)) + ending


def shorten(names: Iterable[str], width: int = 48) -> dict[str, str]:
    """Returns a unique short name for each, which begins with the function's own name."""
    unique = list(dict.fromkeys(names))
    families = defaultdict(list)
    for name in unique:
        function = _function(name)
        families[function, *_distinctive_arguments(function, _split(name)[1])].append(name)
    short: dict[str, str] = {}
    for (function, *distinctive), members in families.items():
        short.update(
            zip(members, _shorten_family(function, distinctive, members, width), strict=True)
        )
    _spread_cut_names(short, width)

    counts = Counter(short.values())
    numbers: Counter[str] = Counter()
    for name in unique:
        if counts[text := short[name]] > 1:
            while short[name] in counts:
                numbers[stem := text[: width - 8]] += 1
                number = f" #{numbers[stem]}"
                short[name] = clip(text, width - len(number)) + number
            counts[short[name]] = 1
    return {name: short[name] for name in unique}
