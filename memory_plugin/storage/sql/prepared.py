"""SQLAlchemy statements compiled once and run on the driver's cursor, for the paths of every message."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import orjson
from sqlalchemy import BindParameter, ClauseElement, ColumnElement, Dialect, Text, bindparam, literal
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement


class _Compiled(NamedTuple):
    sql: str
    constants: dict[str, Any]
    order: Sequence[str] | None  # SQLite's driver gives up the GIL for each parameter that has a name


class Prepared:
    """A statement with `bindparam`s. Values reach the driver as they are, so it suits no JSON column."""

    def __init__(self, statement: ClauseElement) -> None:
        self._statement = statement
        self._compiled: dict[str, _Compiled] = {}

    def bind(self, dialect: Dialect, values: Mapping[str, Any]) -> tuple[str, Any]:
        """The SQL and its parameters, as the driver takes them."""
        sql, constants, order = self._compiled.get(dialect.name) or self._compile(dialect)
        values = {**constants, **values} if constants else values
        return sql, values if order is None else [values[name] for name in order]

    def _compile(self, dialect: Dialect) -> _Compiled:
        compiled = self._statement.compile(dialect=dialect)
        assert isinstance(compiled, SQLCompiler)
        constants = {name: bind.value for bind, name in compiled.bind_names.items() if not bind.required}
        self._compiled[dialect.name] = _Compiled(str(compiled), constants, compiled.positiontup)
        return self._compiled[dialect.name]


def among(column: ColumnElement[Any], name: str | BindParameter[Any]) -> ColumnElement[bool]:
    """`column IN` a list of any length, which is passed as `name=listed(...)`."""
    values = _Values(bindparam(name, type_=Text()) if isinstance(name, str) else name)
    values.type = column.type
    return column.bool_op("IN")(values)


def one_of(column: ColumnElement[Any], values: Iterable[Any]) -> ColumnElement[bool]:
    """`among`, with the list at hand. Unlike `in_`, it meets no limit on parameters."""
    return among(column, literal(listed(values), Text()))


def listed(values: Iterable[Any]) -> str:
    return orjson.dumps(list(values)).decode()


class _Values(FunctionElement[Any]):
    inherit_cache = True


@compiles(_Values, "sqlite")
def _sqlite_values(element: _Values, compiler: SQLCompiler, **options: Any) -> str:
    return f"(SELECT value FROM json_each({compiler.process(element.clauses, **options)}))"


@compiles(_Values, "postgresql")
def _postgres_values(element: _Values, compiler: SQLCompiler, **options: Any) -> str:
    array, kind = compiler.process(element.clauses, **options), element.type.compile(compiler.dialect)
    return f"(SELECT CAST(value AS {kind}) FROM jsonb_array_elements_text(CAST({array} AS jsonb)))"


class CommaJoined(FunctionElement[str]):
    """A column's values in one string. SQLAlchemy's `aggregate_strings` cannot be compiled ahead of time."""

    inherit_cache = True


@compiles(CommaJoined, "sqlite")
def _sqlite_joined(element: CommaJoined, compiler: SQLCompiler, **options: Any) -> str:
    return f"group_concat({compiler.process(element.clauses, **options)})"


@compiles(CommaJoined, "postgresql")
def _postgres_joined(element: CommaJoined, compiler: SQLCompiler, **options: Any) -> str:
    return f"string_agg(CAST({compiler.process(element.clauses, **options)} AS text), ',')"
