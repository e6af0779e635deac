"""Which of a script's trainers and servers may run at the same time, and what they then share."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from planner.formats.shell import ShellCommand
from planner.sizing.llm.programs import Program, Shared

Step = tuple[ShellCommand, int | None]  # with its program's place among those found, if that loads a model
_MOST_STEPS = 20  # of a function, which others may call many times over


def with_neighbours(read: Iterable[tuple[ShellCommand, Program | None]], most: int) -> tuple[Program, ...]:
    """The first `most` programs, each with what it shares."""
    found: list[Program] = []
    steps: list[Step] = []
    for command, program in read:
        is_sized = program and (program.is_server or (program.trainer and program.trainer.training))
        steps.append((command, len(found) if is_sized else None))
        found += [program] if program else []
        if len(found) == most:
            break
    shares: dict[int, set[Shared]] = defaultdict(set)
    for one, other in set(_at_once(_as_called(steps))):
        shared = _shared(found[one].devices, found[other].devices)
        shares[one].add(shared)
        shares[other].add(shared)
    return tuple(
        replace(program, shares="gpus" if "gpus" in shares[index] else "host") if any(shares[index]) else program
        for index, program in enumerate(found)
    )


def _as_called(steps: Iterable[Step]) -> Iterator[Step]:
    """The programs and waits, with a function's in the place of each call to it."""
    bodies: dict[str, list[Step]] = defaultdict(list)
    for call, index in steps:
        name = "".join(call.words[:1])
        own = [(call, index)] if index is not None or name == "wait" else bodies.get(name, [])
        if call.in_background or call.in_loop:
            own = [(each.inside(call), place) for each, place in own]
        if call.function:
            bodies[call.function] = [*bodies[call.function], *own][:_MOST_STEPS]
        else:
            yield from own


def _at_once(steps: Iterable[Step]) -> Iterator[tuple[int, int]]:
    """A program in the background is taken to run until a `wait` for all that do."""
    running: set[int] = set()
    looping: set[int] = set()  # those that a loop starts again before it waits
    for command, index in steps:
        if index is not None:
            yield from ((index, other) for other in running)
            if command.in_background:
                running.add(index)
                looping |= {index} if command.in_loop else set()
        elif len(command.words) == 1 or len(command.words) > len(running):
            yield from ((each, each) for each in looping if not command.in_loop)
            running, looping = set(), set()
    yield from ((each, each) for each in looping)


def _shared(one: frozenset[int] | None, other: frozenset[int] | None) -> Shared:
    if one is None and other is None:
        return ""
    return "host" if one and other and not one & other else "gpus"
