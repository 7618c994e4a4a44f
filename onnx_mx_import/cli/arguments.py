"""The command's options. Nothing slow is imported here, so that --help answers at once."""

from __future__ import annotations

import argparse
import re
from collections.abc import Sequence
from typing import NoReturn

from onnx_mx_import import __version__
from onnx_mx_import.cli.exit_codes import MEANINGS


class ArgumentError(Exception):
    """Raised where argparse would exit, so that --json can report it."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ArgumentError(f"{message}\nSee onnx2mx --help.")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="onnx2mx",
        usage="onnx2mx MODEL [-o PREFIX] [--verify] [options]\n       onnx2mx --check MODEL",
        description="Converts an ONNX model to an MXNet checkpoint: PREFIX-symbol.json and PREFIX-0000.params.",
        epilog="exit status:\n" + "\n".join(f"  {code.value:<4}{meaning}" for code, meaning in MEANINGS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("model", metavar="MODEL", help="the ONNX file")
    add("--version", action="version", version=f"onnx2mx {__version__}")
    add(
        "-o",
        "--output",
        metavar="PREFIX",
        dest="prefix",
        help="where to write (default: the model's name, in the current folder); end it with / to give only a folder",
    )
    add("--check", action="store_true", help="write nothing; report whether and how the model converts")
    add("--json", action="store_true", help="print one JSON object, for scripts")

    add = parser.add_argument_group("converting").add_argument
    add(
        "--input-shape",
        metavar="NAME:DIMS",
        type=_input_shape,
        action="append",
        default=[],
        help="pin an input's dims or supply its rank, as in mel:1,80,? (repeat for more inputs)",
    )
    add("--outputs", metavar="NAME", nargs="+", action="extend", help="cut the model at these tensors")
    add("--no-optimize", dest="optimize", action="store_false", help="keep the graph layer for layer")
    add("--trainable", action="store_true", help="keep the model's own parameters, for fine-tuning")
    add(
        "--precision",
        choices=["float32", "bfloat16"],
        default="float32",
        help="bfloat16 is faster on processors that have it, and less exact (default: float32)",
    )

    add = parser.add_argument_group("verifying (each of these implies --verify)").add_argument
    add("--verify", action="store_true", help="run the saved files against onnxruntime")
    add("--inputs", metavar="FILE.npz", action="append", help="use these arrays, by input name (repeat for more runs)")
    add("--tensors", action="store_true", help="list the error of every tensor")
    add("--tolerance", metavar="SHARE", type=float, help="the largest error, over an output's peak (default: 1e-4)")
    add("--plot", metavar="FILE.png", help="draw error by layer, and audio outputs (needs matplotlib)")
    return parser


def parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    parser = build_parser()
    arguments = parser.parse_args(argv)
    arguments.verify |= arguments.tensors or any(
        value is not None for value in (arguments.inputs, arguments.tolerance, arguments.plot)
    )
    if arguments.check and (arguments.verify or arguments.prefix is not None):
        parser.error("--check writes nothing, so it does not go with -o or the options for verifying")
    if not 0 <= (arguments.tolerance or 0) < float("inf"):
        parser.error("--tolerance takes a share of the output's peak, such as 1e-4")
    if len(dict(arguments.input_shape)) < len(arguments.input_shape):
        parser.error("--input-shape names one input twice")
    return arguments


def _input_shape(text: str) -> tuple[str, list[int | None]]:
    # The last colon counts: TensorFlow's names hold colons too.
    match = re.fullmatch(r"(.+):((?:\d+|\?)(?:,(?:\d+|\?))*)?", re.sub(r", +(?=[^:]*\Z)", ",", text), re.DOTALL)
    if not match:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME:DIMS. Write it as in mel:1,80,? with ? for a free dim")
    return match[1], [None if dim == "?" else int(dim) for dim in re.findall(r"\d+|\?", match[2] or "")]
