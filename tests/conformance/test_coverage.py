"""Holds the registry against ONNX's schemas."""

import inspect

import onnx
import pytest

from onnx_mx_import.walker.schemas import NEWEST_REVIEWED_OPSET, find_schema
from op_translations.core.registry import REFUSALS, find_translation
from tests.conformance import operator_table

SCHEMAS = operator_table.standard_schemas()
TRANSLATED = [(x, found) for x in SCHEMAS if (found := find_translation("", x.name, x.since_version))]


def label(schema):
    return f"{schema.name}-{schema.since_version}"


def test_every_version_is_reviewed():
    """Compare each of these with its predecessor and its translation, then raise NEWEST_REVIEWED_OPSET."""
    assert [label(schema) for schema in SCHEMAS if schema.since_version > NEWEST_REVIEWED_OPSET] == []


def test_every_version_has_a_translation_a_body_or_a_refusal():
    def is_covered(name, opset):
        return find_translation("", name, opset) or find_schema("", name, opset).has_body or ("", name) in REFUSALS

    assert [label(schema) for schema in SCHEMAS if not is_covered(schema.name, schema.since_version)] == []


def test_translations_take_every_input_and_attribute():
    missing = []
    for schema, translation in TRANSLATED:
        _, *parameters = inspect.signature(translation.function).parameters.values()
        kinds = [parameter.kind for parameter in parameters]
        if inspect.Parameter.VAR_KEYWORD not in kinds:
            names = schema.attributes.keys() - {parameter.name for parameter in parameters} - {"consumed_inputs"}
            missing += [f"{label(schema)} {name}" for name in names]
        if inspect.Parameter.VAR_POSITIONAL not in kinds:
            taken = kinds.count(inspect.Parameter.POSITIONAL_OR_KEYWORD)
            missing += [f"{label(schema)} {parameter.name}" for parameter in schema.inputs[taken:]]
    assert missing == []


def test_defaults_are_those_of_the_schemas():
    """A default of None leaves the choice to the function, as where it differs between opsets."""
    differing = []
    for schema, translation in TRANSLATED:
        for name, parameter in inspect.signature(translation.function).parameters.items():
            attribute = schema.attributes.get(name)
            if attribute and attribute.default_value.type and parameter.default is not None:
                default = onnx.helper.get_attribute_value(attribute.default_value)
                if parameter.default != pytest.approx(default.decode() if isinstance(default, bytes) else default):
                    differing.append(f"{label(schema)} {name}: {parameter.default!r}, not {default!r}")
    assert differing == ["GridSample-16 mode: 'linear', not b'bilinear'"]  # the old name of the same mode


@pytest.mark.skipif(onnx.defs.onnx_opset_version() < NEWEST_REVIEWED_OPSET, reason="an older onnx has fewer operators")
def test_the_operator_table_is_current():
    assert operator_table.PAGE.read_text() == operator_table.render(), "Run: python -m tests.conformance.operator_table"
