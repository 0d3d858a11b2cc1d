"""What the library reports, copied into plain objects that outlive the model."""

from __future__ import annotations

from ctypes import byref, c_char_p, c_size_t, c_void_p
from dataclasses import dataclass
from typing import Any

from ._capi import lib
from ._enums import Edge, Effect, NoteKind, Operation, RemarkKind, Severity
from ._session import decode, decode_optional, until_null


@dataclass(frozen=True)
class Note:
    kind: NoteKind
    text: str
    count: int  # how often it was said
    nodes: tuple[str, ...]  # the first few that it was said of


@dataclass(frozen=True)
class Step:
    """One pass that ran."""

    name: str
    effect: Effect
    seconds: float
    changes: int
    nodes_before: int
    nodes_after: int
    notes: tuple[Note, ...]


@dataclass(frozen=True)
class Relation:
    """The edge `name` is `operation` applied to `source`, a tensor of the other model."""

    edge: Edge
    name: str
    operation: Operation = Operation.SAME
    source: str | None = None  # None goes on from the relation before
    second: str | None = None
    axis: int = 0
    numbers: tuple[float, ...] = ()


@dataclass(frozen=True)
class Report:
    steps: tuple[Step, ...]
    relations: tuple[Relation, ...] = ()  # of all steps, in order

    @property
    def changes(self) -> int:
        return sum(step.changes for step in self.steps)


@dataclass(frozen=True)
class Place:
    """The cause of a finding. `node` and `value` are names."""

    label: str
    node: str | None
    value: str | None


@dataclass(frozen=True)
class Finding:
    """One fault, with every place that has it."""

    code: str
    severity: Severity
    reason: str
    cure: str | None  # a recipe entry
    advice: str | None
    source: str | None
    places: tuple[Place, ...]
    attempt: str | None  # after a fix, why the cure did not help
    entry: str | None = None  # a recipe entry with sizes or values for you to choose

    def __str__(self) -> str:
        heading = f"{self.severity.name.lower()} [{self.code}]"
        return f"{heading} {self.reason}"


@dataclass(frozen=True)
class Target:
    name: str
    summary: str
    caveat: str | None  # what a clean check does not promise


@dataclass(frozen=True)
class Cut:
    """What a fix left out, before and after the part that it kept."""

    nodes_before: int
    nodes_after: int
    operators_before: tuple[str, ...]
    operators_after: tuple[str, ...]
    layers_kept: int  # convolutions, matrix products and the like
    layers: int
    blockers: tuple[Finding, ...]


@dataclass(frozen=True)
class Remark:
    """A line of a log that is not the failure's cause."""

    kind: RemarkKind
    line: int  # where it first stands, from 1
    count: int
    quote: str
    note: str | None


@dataclass(frozen=True)
class Rule:
    """Something that a target rejects or miscomputes."""

    code: str
    severity: Severity
    reason: str


@dataclass(frozen=True)
class Explanation:
    code: str  # "unknown" if the log is not understood, "none" if it shows no failure
    cause: str
    tensorrt: str | None  # the versions that the log gives
    deepstream: str | None
    target: str | None  # that fits them
    line: int | None  # of the first real error, from 1
    error: str | None  # that line
    logged_node: str | None
    node: str | None  # the model's node that is the cause
    detail: str | None  # what the model shows
    pass_name: str | None  # that cures it
    cure: str | None
    command: str | None  # quoted for a POSIX shell
    remarks: tuple[Remark, ...]
    runtime: str | None = None  # that wrote the error, such as "OpenCV"
    release: str | None = None
    op_type: str | None = None  # of the logged node
    checked: str | None = None  # the target of `findings` and `rules`: `target`, or a guess
    outside_model: bool = False  # the machine, a file or the program is at fault
    findings: tuple[Finding, ...] = ()  # check's, for an error whose cause stays open
    rules: tuple[Rule, ...] = ()  # without a model, those for the operator instead


def _note(note: Any) -> Note:
    nodes = tuple(map(decode, note.nodes[: note.node_count]))
    return Note(NoteKind(note.kind), decode(note.text), note.count, nodes)


def _step(step: Any) -> Step:
    return Step(
        decode(getattr(step, "pass")),
        Effect(step.effect),
        step.seconds,
        step.changes,
        step.nodes_before,
        step.nodes_after,
        tuple(_note(note[0]) for note in step.notes[: step.note_count]),
    )


def _relation(r: Any) -> Relation:
    sources = decode_optional(r.source), decode_optional(r.second)
    numbers = tuple(r.numbers[: r.count])
    return Relation(Edge(r.edge), decode(r.name), Operation(r.operation), *sources, r.axis, numbers)


def read_report(report: c_void_p) -> Report:
    if not report:
        return Report(())
    steps = (lib.osg_report_step(report, i) for i in range(lib.osg_report_step_count(report)))
    unused = byref(c_char_p()), byref(c_size_t())
    relations = until_null(lambda i: lib.osg_report_relation(*unused, report, i))
    return Report(tuple(_step(s[0]) for s in steps), tuple(_relation(r[0]) for r in relations))


def _place(place: Any) -> Place:
    node = decode(lib.osg_node_name(place.node)) if place.node else None
    value = decode(lib.osg_value_name(place.value)) if place.value else None
    return Place(decode(place.label), node, value)


def _finding(finding: Any) -> Finding:
    return Finding(
        decode(finding.code),
        Severity(finding.severity),
        decode(finding.reason),
        decode_optional(finding.cure),
        decode_optional(finding.advice),
        decode_optional(finding.source),
        tuple(map(_place, finding.places[: finding.place_count])),
        decode_optional(finding.attempt),
        decode_optional(finding.entry),
    )


def read_findings(findings: c_void_p) -> tuple[Finding, ...]:
    return tuple(_finding(f[0]) for f in until_null(lambda i: lib.osg_findings_at(findings, i)))


def read_cut(cut: Any) -> Cut:
    return Cut(
        cut.nodes_before,
        cut.nodes_after,
        tuple(decode(cut.operators_before).split()),
        tuple(decode(cut.operators_after).split()),
        cut.layers_kept,
        cut.layers,
        read_findings(cut.blockers),
    )


def _remark(remark: Any) -> Remark:
    quote, note = decode(remark.quote), decode_optional(remark.note)
    return Remark(RemarkKind(remark.kind), remark.line, remark.count, quote, note)


def read_explanation(found: Any) -> Explanation:
    optional = "tensorrt deepstream target error logged_node node detail cure command".split()
    optional += "runtime release op_type checked".split()
    rules = (rule[0] for rule in found.rules[: found.rule_count])
    return Explanation(
        code=decode(found.code),
        cause=decode(found.cause),
        line=found.line or None,
        pass_name=decode_optional(getattr(found, "pass")),
        remarks=tuple(_remark(remark[0]) for remark in found.remarks[: found.remark_count]),
        outside_model=found.outside_model,
        findings=read_findings(found.findings) if found.findings else (),
        rules=tuple(Rule(decode(r.code), Severity(r.severity), decode(r.reason)) for r in rules),
        **{name: decode_optional(getattr(found, name)) for name in optional},
    )


def targets() -> tuple[Target, ...]:
    """The runtimes that `check` and `fix` know."""
    found = [target[0] for target in until_null(lib.osg_target_at)]
    return tuple(
        Target(decode(t.name), decode(t.summary), decode_optional(t.caveat)) for t in found
    )
