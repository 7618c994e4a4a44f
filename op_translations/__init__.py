"""Translations of ONNX operators into MXNet nodes: one module for each family, written against `core`."""

import functools
import importlib
import pkgutil

ENTRY_POINT_GROUP = "onnx_mx_import.translations"


@functools.cache
def load_translations() -> None:
    """Register every family here, then those that other packages declare, which may replace ours."""
    from importlib.metadata import entry_points

    from op_translations.core.errors import UsageError

    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    for entry_point in entry_points(group=ENTRY_POINT_GROUP):
        try:
            entry_point.load()
        except Exception as error:
            raise UsageError(
                f"The translations in {entry_point.value!r} cannot be loaded: {error!r}. Mend or remove that package."
            ) from error
