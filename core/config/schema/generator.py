"""Adapts pydantic's JSON Schema, so that it describes what users write and not the converted values.

The loader reads every single value as text. An editor's parser turns some of them into numbers, booleans
and nulls, and a YAML 1.1 parser makes dates too. So each schema accepts both the text and what it may become.
"""

from typing import Any

from pydantic import AliasChoices, ConfigDict, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import core_schema

from dawnline.core.config.schema.alternatives import NULL, Schema, either
from dawnline.core.interfaces.connection_keys import ConnectionSection
from dawnline.core.interfaces.connector import all_connectors
from dawnline.core.interfaces.keys import forms
from dawnline.core.interfaces.keys.forms import OneOrMore, OrElse, Parsed, ShortFor, TextForm, WrittenAs
from dawnline.core.interfaces.keys.section import Section

_BOOLEAN_WORDS = forms.any_case("true", "false", "yes", "no", "on", "off", "t", "f", "y", "n", "1", "0")
_JSON_TYPES = ["string", "number", "boolean", "null", "array", "object"]


def written_schema(model: type[Section]) -> Schema:
    """Return the schema of a file that `model` reads, in draft 7, which editors support best."""
    schema = model.model_json_schema(ref_template="#/definitions/{model}", schema_generator=_Generator)
    definitions = schema.pop("$defs", {})
    if "required" not in schema:
        schema = either(schema, NULL)
    return schema | {"definitions": definitions}


class _Generator(GenerateJsonSchema):
    """Overrides the methods that pydantic calls for each type, such as `int_schema` for an int."""

    def generate_inner(self, schema: Any) -> Schema:
        """Describe a value by its form, if it has one. A form (see forms.py) says how users write it."""
        match schema.get("metadata", {}).get(forms.METADATA_KEY):
            case (TextForm() as form) | Parsed(form=form):
                return self._text(form)
            case WrittenAs(annotation=annotation):
                return self._of_type(annotation)
            case OrElse(other=other):
                return either(self.generate_inner(schema["schema"]), self._of_type(other))
            case OneOrMore():
                items = self.generate_inner(schema["schema"])
                return either(items, items["items"])
            case ShortFor(key=key):
                section = self.generate_inner(schema["schema"])
                value = dict(self.resolve_ref_schema(section)["properties"][key])
                value.pop("description", None)
                return either(section, value)
        return super().generate_inner(schema)

    def model_schema(self, schema: core_schema.ModelSchema) -> Schema:
        model = schema["cls"]
        section = super().model_schema(schema)
        # A class's name and docstring are not written for users.
        section.pop("title", None)
        section.pop("description", None)
        section["type"] = ["object"]
        if model is ConnectionSection:
            return self._any_connection(section["properties"]["type"])
        if issubclass(model, Section):
            _allow_blanks(section, model)
            _add_other_spellings(section, model)
        return section

    def function_before_schema(self, schema: core_schema.BeforeValidatorFunctionSchema) -> Schema:
        """Allow any text if a field's validator has no form. Such a validator usually reads a shorthand."""
        inner = super().function_before_schema(schema)
        is_model_validator = "properties" in inner
        return inner if is_model_validator else either(inner, self._any_text())

    def list_schema(self, schema: core_schema.ListSchema) -> Schema:
        return {"type": ["array"], "items": self._entry(schema["items_schema"])}

    def dict_schema(self, schema: core_schema.DictSchema) -> Schema:
        mapping: Schema = {"type": ["object"], "additionalProperties": self._entry(schema["values_schema"])}
        match schema["keys_schema"].get("metadata", {}).get(forms.METADATA_KEY):
            case (TextForm() as form) | Parsed(form=form) if form.pattern:
                # An editor checks YAML's merge key like any other key.
                mapping["propertyNames"] = _pattern(f"<<|{form.pattern}", form.expected)
        return mapping

    def str_schema(self, schema: core_schema.StringSchema) -> Schema:
        return self._any_text()

    def int_schema(self, schema: core_schema.IntSchema) -> Schema:
        digits = _pattern(r"[-+]?[0-9][0-9_]*(\.0*)?", "a whole number")  # 1_000 or 3.0
        return super().int_schema(schema) | {"type": ["integer", "string"], **digits}

    def float_schema(self, schema: core_schema.FloatSchema) -> Schema:
        digits = _pattern(r"[-+]?[0-9_.]+([eE][-+]?[0-9]+)?", "a number")  # 0.5 or 1e-3
        return super().float_schema(schema) | {"type": ["number", "string"], **digits}

    def bool_schema(self, schema: core_schema.BoolSchema) -> Schema:
        words = _pattern(_BOOLEAN_WORDS, "true or false")
        return {"type": ["boolean", "string", "integer"], "minimum": 0, "maximum": 1, **words}

    def date_schema(self, schema: core_schema.DateSchema) -> Schema:
        return {"$comment": "A date from a YAML 1.1 parser has no JSON type.", "not": {"type": _JSON_TYPES}}

    def is_instance_schema(self, schema: core_schema.IsInstanceSchema) -> Schema:
        """Describe YamlBlank, the only class in a form that pydantic does not know."""
        return {"type": ["null", "string"], "maxLength": 0}

    def union_schema(self, schema: core_schema.UnionSchema) -> Schema:
        return either(super().union_schema(schema))

    def nullable_schema(self, schema: core_schema.NullableSchema) -> Schema:
        """Leave out the null. The section decides which of its keys may be blank."""
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> Schema:
        """Leave out the default. It is a converted value, such as 300 for `5m`."""
        return self.generate_inner(schema["schema"])

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def sort(self, value: Schema, parent_key: str | None = None) -> Schema:
        """Keep the keys in the order in which the models declare them."""
        return value

    def _of_type(self, annotation: Any) -> Schema:
        """Return the schema of a type annotation."""
        # Pydantic refuses a config for a model alone, so `| None` is added. `nullable_schema` drops the None.
        adapter: TypeAdapter[Any] = TypeAdapter(
            annotation | None, config=ConfigDict(arbitrary_types_allowed=True)
        )
        return self.generate_inner(adapter.core_schema)

    def _entry(self, schema: core_schema.CoreSchema) -> Schema:
        """Describe an item of a list or a mapping. There, a null is read as text or as an empty section."""
        entry = self.generate_inner(schema)
        for choice in entry.get("anyOf", [entry]):
            choice = self.resolve_ref_schema(choice)
            may_be_empty = "properties" in choice and "required" not in choice
            is_any_text = "string" in choice.get("type", ()) and "pattern" not in choice
            if may_be_empty or is_any_text:
                return either(entry, NULL)
        return entry

    def _any_text(self) -> Schema:
        return either({"type": ["string", "number", "boolean"]}, self._date())

    def _date(self) -> Schema:
        return self.generate_inner(core_schema.date_schema(ref="date"))

    def _text(self, form: TextForm) -> Schema:
        """Describe a single value that must be one of the form's words, or match its pattern."""
        choices: list[Schema] = []
        if form.words:
            choices.append({"enum": list(form.words())})
        if form.pattern:
            choices.append({"type": ["string"], **_pattern(form.pattern, form.expected)})
        if not choices:
            return self._any_text()
        if form.numbers == (0, 0):
            # With a minimum and a maximum, an editor would call `timeout: 30` "above the maximum of 0".
            choices.append({"enum": [0]})
        elif form.numbers:
            choices.append({"type": ["number"], "minimum": form.numbers[0], "maximum": form.numbers[1]})
        schema = either(*choices)
        for choice in schema.get("anyOf", [schema]):
            choice["errorMessage"] = f"Expected {form.expected}."
        if form.is_date:
            schema = either(schema, self._date())
        if form.examples:
            schema["examples"] = list(form.examples)
        return schema

    def _any_connection(self, type_key: Schema) -> Schema:
        """Describe a connection of any type. Its `type` decides which other keys it has."""
        models = {connector.name: connector.keys for connector in all_connectors()}
        cases = []
        for name, model in models.items():
            has_type = {"type": {"type": "string", "pattern": f"^({forms.any_case(name)})$"}}
            cases.append({"if": {"properties": has_type, "required": ["type"]}, "then": self._of_type(model)})
        names = self._text(forms.keywords(*models)) | {"description": type_key.get("description", "")}
        return {"type": ["object"], "properties": {"type": names}, "required": ["type"], "allOf": cases}


def _allow_blanks(section: Schema, model: type[Section]) -> None:
    """Let an optional key have no value, as Section does."""
    for key, value in section["properties"].items():
        if key not in section.get("required", ()) and key not in model.never_blank:
            description = {"description": value.pop("description")} if "description" in value else {}
            section["properties"][key] = either(value, NULL) | description


def _add_other_spellings(section: Schema, model: type[Section]) -> None:
    """Add each key's other names. Pydantic describes only the first one."""
    for field in model.model_fields.values():
        if not isinstance(field.validation_alias, AliasChoices):
            continue
        key, *others = map(str, field.validation_alias.choices)
        for other in others:
            note = {"description": f"Another name for {key}.", "doNotSuggest": True}
            section["properties"][other] = section["properties"][key] | note
        if field.is_required():
            section["required"].remove(key)
            section.setdefault("allOf", []).append(
                {"anyOf": [{"required": [name]} for name in (key, *others)]}
            )


def _pattern(pattern: str, expected: str) -> Schema:
    return {"pattern": rf"^\s*({pattern})\s*$", "patternErrorMessage": f"Expected {expected}."}
