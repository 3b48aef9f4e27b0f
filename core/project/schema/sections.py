"""From the models to their schemas. A new field, or a new connection type, needs nothing here.

Pydantic's own schema would describe the converted values (seconds, not `5m`), and lack the short forms.
"""

from collections.abc import Sequence
from enum import Enum
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import AliasChoices, BeforeValidator
from pydantic.fields import FieldInfo

from dawnline.core.project.compare_definitions import Ignore
from dawnline.core.project.connection_keys import CONNECTION_TYPES
from dawnline.core.project.connection_keys.base import ConnectionSection
from dawnline.core.project.keys import forms
from dawnline.core.project.keys.compare import ColumnSection, MetricSection, RowsSection
from dawnline.core.project.keys.forms import OneOrMore, OrElse, Parsed, ShortFor, Text
from dawnline.core.project.keys.section import Section
from dawnline.core.project.keys.settings import BaselineSection, ChannelSection, SettingsFile
from dawnline.core.project.keys.values import Many, one_of
from dawnline.core.project.keys.workflow import NodeSection, WorkflowFile
from dawnline.core.project.reading.baselines import REQUIRED
from dawnline.core.project.schema import values
from dawnline.core.project.schema.descriptions import describe
from dawnline.core.project.schema.values import NULL, Schema, either
from dawnline.core.project.yaml_tree import Blank

FILES: dict[str, type[Section]] = {"project": SettingsFile, "workflow": WorkflowFile}

_Committed = Annotated[str, forms.COMMITTED]
_Ignored = Many[Annotated[Ignore, one_of(Ignore)] | dict[Annotated[str, forms.keywords("precision")], int]]
# Fields that are read before or after their model has its turn, and what is taken there.
_READ_ELSEWHERE: dict[tuple[type[Section], str], Any] = {
    (SettingsFile, "connections"): dict[str, ConnectionSection],
    (SettingsFile, "baselines"): dict[str, BaselineSection],
    (SettingsFile, "channels"): dict[str, Annotated[ChannelSection, ShortFor(str, key="url")]],
    (BaselineSection, "committed"): _Committed | dict[str, _Committed],
    **{(model, "ignore"): _Ignored for model in (ColumnSection, MetricSection, RowsSection)},
    (NodeSection, "schedule"): Annotated[str, forms.SCHEDULE],
    (WorkflowFile, "nodes"): dict[Annotated[str, forms.NODE_NAME], NodeSection],
}
_BOUNDS = {"ge": "minimum", "le": "maximum", "gt": "exclusiveMinimum", "lt": "exclusiveMaximum"}


def schema_of(kind: str) -> Schema:
    """`kind` is a key of FILES."""
    model = FILES[kind]
    definitions: Schema = dict(values.DEFINITIONS)
    if model is WorkflowFile:
        definitions["node"] = either(_section(NodeSection), NULL)
    schema = _section(model)
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",  # names the draft; nothing is fetched
        "$comment": "Written by `dawnline schema`, which replaces it.",
        "title": f"Dawnline {kind} file",
        **(schema if _required(model) else either(schema, NULL)),
        "definitions": definitions,
    }


def _section(model: type[Section]) -> Schema:
    properties: Schema = {}
    schema: Schema = {"type": ["object"], "properties": properties, "additionalProperties": False}
    required = _required(model)
    for name, field in model.model_fields.items():
        key, *others = _spellings(name, field)
        value = _field(model, name)
        if name not in required and key not in model.never_blank:
            value = either(value, NULL)
        description = field.description or describe(model, key)
        properties[key] = value | {"description": description} if description else value
        for other in others:
            properties[other] = value | {"description": f"Another name for {key}.", "doNotSuggest": True}
        if name in required and others:
            schema.setdefault("allOf", []).append({"anyOf": [{"required": [k]} for k in (key, *others)]})
        elif name in required:
            schema.setdefault("required", []).append(key)
    return schema


def _required(model: type[Section]) -> set[str]:
    declared = {name for name, field in model.model_fields.items() if field.is_required()}
    return declared.union(REQUIRED) if model is BaselineSection else declared


def _spellings(name: str, field: FieldInfo) -> list[str]:
    if isinstance(field.validation_alias, AliasChoices):
        return [str(choice) for choice in field.validation_alias.choices]
    return [field.alias or name]


def _field(model: type[Section], name: str) -> Schema:
    field = model.model_fields[name]
    if (model, name) in _READ_ELSEWHERE:
        return _value(_READ_ELSEWHERE[model, name])
    return _value(field.annotation, field.metadata)


def _value(annotation: Any, notes: Sequence[object] = ()) -> Schema:
    """`notes` are what Annotated holds. The last validator among them is the first to see a value."""
    if get_origin(annotation) is Annotated:
        inner, *own = get_args(annotation)
        unpacked = [each for n in own for each in (n.metadata if isinstance(n, FieldInfo) else [n])]
        return _value(inner, [*unpacked, *notes])
    last = next((note for note in reversed(notes) if isinstance(note, BeforeValidator | Text)), None)
    rest = [note for note in notes if note is not last]
    match last:
        case None:
            return _plain(annotation, notes)
        case Text():
            return values.text(last)
        case Parsed():
            return values.text(last.form)
        case OneOrMore():
            return either(_value(annotation, rest), _value(get_args(annotation)[0]))
        case ShortFor():
            model = next(each for each in (annotation, *get_args(annotation)) if _is_section(each))
            return either(_value(annotation, rest), _field(model, last.key))
        case OrElse():
            return either(_value(annotation, rest), _value(last.other))
    return either(_value(annotation, rest), values.any_text())  # most likely a short form


def _plain(annotation: Any, notes: Sequence[object]) -> Schema:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        return either(*(_value(each, notes) for each in arguments if each is not NoneType))
    if origin is Literal:
        return {"enum": list(arguments)}
    if origin is list:
        return {"type": ["array"], "items": _entry(arguments[0])}
    if origin is dict:
        schema = {"type": ["object"], "additionalProperties": _entry(arguments[1])}
        names = [getattr(note, "form", note) for note in get_args(arguments[0])[1:]]
        form = next((each for each in names if isinstance(each, Text) and each.pattern), None)
        return schema | {"propertyNames": values.key_names(form)} if form else schema
    if annotation is NodeSection:
        return {"allOf": [{"$ref": "#/definitions/node"}]}  # draft 7 ignores what stands beside a $ref
    if annotation is ConnectionSection:
        return _connection()
    if _is_section(annotation):
        return _section(annotation)
    if annotation in (int, float):
        bounds = {
            word: getattr(n, bound) for n in notes for bound, word in _BOUNDS.items() if hasattr(n, bound)
        }
        return values.number(bounds, whole=annotation is int)
    if isinstance(annotation, type) and issubclass(annotation, Enum):
        return {"enum": [member.value for member in annotation]}
    if annotation is Blank:
        return {"type": ["null", "string"], "maxLength": 0}
    if annotation is bool:
        return values.flag()
    return values.any_text() if annotation is str else {}


def _entry(annotation: Any) -> Schema:
    """In a list or under a name, a null is the text that it was written as, or a section with no keys."""
    schema = _value(annotation)
    takes_null = any(
        ("object" in choice.get("type", ()) and "properties" in choice and "required" not in choice)
        or ("string" in choice.get("type", ()) and "pattern" not in choice)
        for choice in schema.get("anyOf", [schema])
    )
    return either(schema, NULL) if takes_null else schema


def _connection() -> Schema:
    """Its `type` says which keys it has."""
    kind = values.text(forms.keywords(*CONNECTION_TYPES))
    cases = []
    for model in dict.fromkeys(CONNECTION_TYPES.values()):
        names = [name for name, each in CONNECTION_TYPES.items() if each is model]
        is_it = {"type": {"type": "string", "pattern": f"^({forms.any_case(*names)})$"}}
        keys = _section(model)
        keys["properties"]["type"] = {}
        cases.append({"if": {"properties": is_it, "required": ["type"]}, "then": keys})
    properties = {"type": kind | {"description": describe(ConnectionSection, "type")}}
    return {"type": ["object"], "properties": properties, "required": ["type"], "allOf": cases}


def _is_section(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, Section)
