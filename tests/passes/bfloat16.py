"""Stands in for a processor with bfloat16."""

from onnx_mx_import.runner.engine.graph import Entry, Operator, operators_behind, redirect


def round_in_float32(outputs):
    """In place of the engine's `settle_casts`: each operator computes in float32, and its result is rounded."""
    narrow = set()
    for x in operators_behind(outputs):
        reads_narrow = any(entry.source in narrow for entry in x.inputs)
        if x.attrs["dtype"] == "bfloat16" if x.op == "amp_cast" else reads_narrow:
            narrow.add(x)

    def cast(entry, dtype):
        return Entry(Operator("amp_cast", "", {"dtype": dtype}, [entry]))

    def rounded(entry):
        source = entry.source.inputs[0] if entry.source.op == "amp_cast" else entry
        return cast(cast(source, "bfloat16"), "float32") if entry.source in narrow else source

    return redirect(outputs, rounded)
