"""The commands that shell text runs, with simple variables filled in. Nothing is executed."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

# Characters of Unicode's private use area stand in a word for what only running it would tell.
UNKNOWN = "\uf7fe"
DEFAULTED = "\uf7fd"  # follows a value that came from ${NAME:-default}
MAX_CHARACTERS = 200_000  # of a script; a longer one is not read
MAX_WORDS = 2000  # of one command or array
_MAX_VALUE = 20_000  # characters; a value that doubles itself line by line ends as unknown
_MAX_DEPTH = 60
_MAX_STEPS = 100_000
_SHELLS = frozenset(("sh", "bash", "dash", "zsh", "ash"))
_BRANCHES = frozenset(("if_statement", "elif_clause", "else_clause", "case_statement", "case_item"))
_LOOPS = frozenset(("for_statement", "c_style_for_statement", "while_statement"))
_EXPANSION = re.compile(r"\$\{?(\w+)(\[[@*]\])?(?:(:?[-=?])(.*))?\}?", re.S)
_SPLIT = "\uf7fc"  # between two words of one expansion


@dataclass(frozen=True, slots=True)
class ShellCommand:
    words: tuple[str, ...]
    variables: Mapping[str, Sequence[str]]  # as they stand when it runs; a plain variable is an array of one
    line: int  # from 1
    always_runs: bool = True
    behind: tuple[str, ...] = ()  # the words that start its shell, as in `srun bash -c TEXT`
    in_background: bool = False
    in_loop: bool = False
    function: str = ""  # whose body has it

    def inside(self, outer: "ShellCommand") -> "ShellCommand":
        """As a command of the script or function that `outer` runs."""
        return replace(
            self,
            always_runs=self.always_runs and outer.always_runs,
            in_background=self.in_background or outer.in_background,
            in_loop=self.in_loop or outer.in_loop,
            function=self.function or outer.function,
        )


def commands(words: Sequence[str], variables: Mapping[str, str]) -> Iterator[ShellCommand]:
    """A command, and those that it hands to a shell, as in `bash -c TEXT`."""
    known = {name: [value] for name, value in variables.items()}
    return _Reader(known).run(tuple(words), known, 1, True, 0)


def script_commands(text: str, variables: Mapping[str, str]) -> Iterator[ShellCommand]:
    return _Reader({name: [value] for name, value in variables.items()}).script(text, None, True, 0)


def command_places(text: str) -> Iterator[list[slice]]:
    """Where each command's words stand in the text, in order. Commands that only give another a value are left out."""
    waiting = [_parsed(re.sub(r"[^\0-\x7f]", "_", text))]  # so that bytes count characters
    while waiting:
        node = waiting.pop()
        if node.type == "command":
            yield [slice(*each.byte_range) for each in _word_nodes(node)]
        elif not node.type.endswith("_substitution"):
            waiting += reversed(node.named_children)


def program_name(word: str) -> str:
    return word.rpartition("/")[2]


class _Reader:
    def __init__(self, variables: dict[str, list[str]]) -> None:
        self.variables = variables
        self.steps = 0

    def script(self, text: str, line: int | None, always: bool, depth: int) -> Iterator[ShellCommand]:
        self.steps += len(text) // 10
        if len(text) <= MAX_CHARACTERS and self.steps < _MAX_STEPS:
            yield from self._walk(_parsed(text.replace("\r\n", "\n").replace("\xa0", " ")), line, always, depth)

    def run(
        self, words: tuple[str, ...], variables: dict[str, list[str]], line: int, always: bool, depth: int
    ) -> Iterator[ShellCommand]:
        inner = " ".join(words[1:]) if words[:1] == ("eval",) else _shell_text(words)
        if inner is None:
            yield ShellCommand(words, variables, line, always)
            return
        outer, self.variables = self.variables, dict(variables)
        before = tuple(takewhile(lambda word: program_name(word) not in (*_SHELLS, "eval"), words))
        for each in self.script(inner, line if depth else None, always, depth + 1):
            yield replace(each, behind=(*before, *each.behind)[:MAX_WORDS]) if before else each
        self.variables = outer

    def _walk(self, node: Node, line: int | None, always: bool, depth: int) -> Iterator[ShellCommand]:
        for each in self._statement(node, line, always, depth):
            if node.type == "function_definition":
                each = replace(each, function=_text(node.child_by_field_name("name")))
            if node.type in _LOOPS:
                each = replace(each, in_loop=True)
            # Asked only of nodes with a command: in a run of comments, each look-up walks the whole run.
            yield replace(each, in_background=True) if node.next_sibling and node.next_sibling.type == "&" else each

    def _statement(self, node: Node, line: int | None, always: bool, depth: int) -> Iterator[ShellCommand]:
        self.steps += 1
        if depth > _MAX_DEPTH or self.steps > _MAX_STEPS:
            return
        if node.type == "variable_assignment":
            self._assign(node, self.variables)
        elif node.type == "command":
            yield from self._command(node, line or node.start_point[0] + 1, always, depth)
        elif node.type in _BRANCHES | _LOOPS or node.type == "function_definition":
            yield from self._perhaps(node.named_children, line, depth, node.child_by_field_name("variable"))
        elif node.type == "list" and any(child.type == "||" for child in node.children):
            yield from self._walk(node.named_children[0], line, always, depth + 1)
            yield from self._perhaps(node.named_children[1:], line, depth)
        elif node.type == "list" and node.children[0].type == "test_command":
            yield from self._perhaps(node.named_children, line, depth)
        else:
            for child in node.named_children:
                yield from self._walk(child, line, always and node.type != "ERROR", depth + 1)

    def _perhaps(
        self, nodes: list[Node], line: int | None, depth: int, counter: Node | None = None
    ) -> Iterator[ShellCommand]:
        """What may or may not run: afterwards, whatever it set is not known."""
        before = dict(self.variables)
        self.steps += len(before) // 10
        if counter:
            self.variables[_text(counter)] = [UNKNOWN]
        for node in nodes:
            yield from self._walk(node, line, False, depth + 1)
        self.variables = {name: was if before.get(name) == was else [UNKNOWN] for name, was in self.variables.items()}

    def _command(self, node: Node, line: int, always: bool, depth: int) -> Iterator[ShellCommand]:
        words: list[str] = []
        for child in _word_nodes(node):
            words += self._words(child)[: MAX_WORDS - len(words)]
        own = dict(self.variables)
        self.steps += len(own) // 10
        for child in node.named_children:
            if child.type == "variable_assignment":
                self._assign(child, own)
        if words[:1] == ["read"]:
            self.variables |= {name: [UNKNOWN] for name in words[1:]}
        yield from self.run(tuple(words), own, line, always, depth + 1)

    def _assign(self, node: Node, variables: dict[str, list[str]]) -> None:
        name, value = _text(node.child_by_field_name("name")).partition("[")[0], node.child_by_field_name("value")
        old = variables.get(name, []) if any(child.type == "+=" for child in node.children) else []
        if value and value.type == "array":
            items = (word for child in value.named_children if child.type != "comment" for word in self._words(child))
            new = [*old, *items]
        else:
            new = ["".join(old[:1]) + (self._filled(value, True).replace(_SPLIT, " ") if value else "")]
        variables[name] = new if len(new) <= MAX_WORDS and sum(map(len, new)) <= _MAX_VALUE else [UNKNOWN]

    def _words(self, node: Node) -> list[str]:
        return [word for word in self._filled(node, False).split(_SPLIT) if word]

    def _filled(self, node: Node, quoted: bool, depth: int = 0) -> str:
        text = _text(node)
        self.steps += 1
        if depth > _MAX_DEPTH or self.steps > _MAX_STEPS:
            return UNKNOWN
        if node.type in ("word", "number"):
            return re.sub(r"\\(.)", r"\1", text.replace("\\\n", ""))
        if node.type == "raw_string":
            return text[1:-1]
        if node.type == "string":
            return self._string(node, depth)
        if node.type in ("concatenation", "command_name"):
            return "".join(self._filled(child, quoted, depth + 1) for child in node.children)
        if node.type in ("simple_expansion", "expansion"):
            blank = text[: len(text) - len(text.lstrip())]  # the parser counts it as part of the expansion
            value = self._expanded(text.lstrip())
            self.steps += len(value) // 100
            return blank + (value if quoted else re.sub(r"\s+", _SPLIT, value))
        return UNKNOWN

    def _string(self, node: Node, depth: int) -> str:
        source, at, parts = node.text or b"", 1, []
        for child in node.named_children:
            if child.type != "string_content":
                parts += [_unescaped(source[at : child.start_byte - node.start_byte]), self._filled(child, True, depth)]
                at = child.end_byte - node.start_byte
        return "".join(parts) + _unescaped(source[at:-1])

    def _expanded(self, text: str) -> str:
        found = _EXPANSION.fullmatch(text.removesuffix("}"))
        if found is None:
            return UNKNOWN
        name, is_array, operator, default = found.groups()
        if (values := self.variables.get(name)) is not None and (any(values) or not operator):
            return _SPLIT.join(values) if is_array else "".join(values[:1])
        if not operator or operator.endswith("?") or name.startswith("SLURM_") or re.search(r"[$`]", default):
            return UNKNOWN
        value = default.strip("\"'") + (DEFAULTED if default else "")
        if operator.endswith("="):
            self.variables[name] = [value]
        return value


def _parsed(text: str) -> Node:
    return Parser(Language(tree_sitter_bash.language())).parse(text.encode(errors="replace")).root_node


def _word_nodes(command: Node) -> Iterator[Node]:
    for child in command.named_children:
        if child.type not in ("variable_assignment", "comment") and not child.type.endswith("redirect"):
            yield child


def _shell_text(words: tuple[str, ...]) -> str | None:
    """The text after a shell's -c, wherever in the command that shell is started."""
    start = next((index for index, word in enumerate(words) if program_name(word) in _SHELLS), len(words))
    for index in range(start + 1, len(words) - 1):
        if re.fullmatch(r"-[a-z]*c[a-z]*", words[index]):
            return next((word for word in words[index + 1 :] if word != "--"), "")
        if not words[index].startswith(("-", "+")) and words[index] != "pipefail":
            break
    return None


def _unescaped(text: bytes) -> str:
    return re.sub(r'\\([\\"$`])|\\\n', r"\1", text.decode(errors="replace"))


def _text(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""
