"""Rewrites the table at the end of docs/operators.md: python -m tests.conformance.operator_table"""

import itertools
from pathlib import Path

import onnx

from op_translations import load_translations
from op_translations.core.registry import REFUSALS, TRANSLATIONS

PAGE = Path(__file__).parents[2] / "docs" / "operators.md"
HEADER = "| Operator | Versions | Restrictions |\n|---|---|---|\n"


def standard_schemas():
    load_translations()
    schemas = (schema for schema in onnx.defs.get_all_schemas_with_history() if not schema.domain)
    return sorted(schemas, key=lambda schema: (schema.name, schema.since_version))


def restrictions(name):
    if reason := REFUSALS.get(("", name)):
        return f"**Refused:** {reason}."
    if ("", name) not in TRANSLATIONS:
        return "Converted through its function body."
    texts = {since: translation.restrictions for since, translation in sorted(TRANSLATIONS["", name].items())}
    if len(set(texts.values())) == 1:
        return texts.popitem()[1]
    return " ".join(f"From opset {since}: {text or 'None.'}" for since, text in texts.items())


def render():
    groups = itertools.groupby(standard_schemas(), lambda schema: schema.name)
    versions = {name: ", ".join(str(schema.since_version) for schema in schemas) for name, schemas in groups}
    for (domain, name), translations in TRANSLATIONS.items():
        # Tests register operators of their own.
        if not domain and all(x.is_built_in for x in translations.values()):
            versions.setdefault(name, "experimental")
    rows = (f"| {name} | {versions[name]} | {restrictions(name)} |\n" for name in sorted(versions, key=str.lower))
    return PAGE.read_text().partition(HEADER)[0] + HEADER + "".join(rows)


if __name__ == "__main__":
    PAGE.write_text(render())
