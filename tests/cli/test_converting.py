import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

from onnx_mx_import import __version__, load
from onnx_mx_import.checkpoint import read_checkpoint
from onnx_mx_import.cli import commands
from onnx_mx_import.cli.exit_codes import MEANINGS, Exit
from tests.support.parity import assert_close, run_onnxruntime
from tests.support.text_models import REPOSITORY, move_out, parse, rename, save, small_vocoder, weights

MEL = {"mel": weights(2, 4, 9)}
HOSTILE = "a\x1b]0;title\x07\r\n'\"); raise SystemExit(9) #\u202e$\\frac{$"
UNSUPPORTED = "g (float[n] x) => (float[n] y) { a = local.Foo(x) b = local.Bar(a) y = Relu(b) }"
DEPENDS_ON_DATA = "g (float[n] x) => (int64[1, k] y) { y = NonZero(x) }"


def run_printed_code(out):
    scope = {}
    exec(textwrap.dedent(out.partition("Load it with:\n")[2]), scope)
    return scope


def test_it_writes_two_files_and_the_code_that_loads_them(onnx2mx, files):
    result = onnx2mx("vocoder.onnx")
    assert (result.code, result.err) == (0, "")
    assert set(files()) == {"vocoder.onnx", "vocoder-symbol.json", "vocoder-0000.params"}
    assert "(batch, 4, frames)" in result.out and "opset 18" in result.out
    scope = run_printed_code(result.out)
    expected = run_onnxruntime("vocoder.onnx", MEL)
    assert_close(scope["model"].run(MEL), expected)
    assert_close([scope["net"](scope["mx"].nd.array(MEL["mel"])).asnumpy()], expected)


@pytest.mark.parametrize(
    ("model", "options", "prefix"),
    [
        ("dé jà/Mo dèle.v2.ONNX", [], "Mo dèle.v2"),
        ("no suffix", ["-o", "out/"], "out/no suffix"),
        ("m.json", ["-o", "."], "./m"),
        ("m.onnx", ["-o", "new/it's é"], "new/it's é"),
    ],
)
def test_paths(model, options, prefix, onnx2mx):
    result = onnx2mx(save(small_vocoder(), Path(model)), *options)
    assert result.code == 0
    assert_close(load(prefix).run(MEL), run_onnxruntime("vocoder.onnx", MEL))
    run_printed_code(result.out)


@pytest.mark.parametrize("options", [[], ["--tensors", "--plot", "p.png"], ["--check"], ["--outputs", "absent"]])
def test_text_from_the_model_stays_text(options, onnx2mx):
    model = rename(small_vocoder(), {name: HOSTILE + name for name in ("mel", "gate", "audio")})
    model.graph.input[0].type.tensor_type.shape.dim[2].dim_param = HOSTILE
    result = onnx2mx(save(model, Path("odd\x1b[2J.onnx")), *options)
    assert result.code == (Exit.USAGE if "absent" in options else Exit.OK)
    assert (result.out + result.err).replace("\n", "").isprintable()
    run_printed_code(result.out)


def test_json(onnx2mx):
    result = onnx2mx("vocoder.onnx", "--json", "--verify")
    assert result.json["exit_code"] == result.code == 0
    assert result.json["inputs"] == [{"name": "mel", "dtype": "float32", "shape": ["batch", 4, "frames"]}]
    assert result.json["verification"]["status"] == "pass"
    assert Path(result.json["symbol_file"]).exists() and Path(result.json["params_file"]).exists()


@pytest.mark.parametrize(
    ("arguments", "code", "kind"),
    [(["absent.onnx"], 3, "InvalidModelError"), ([], 2, "UsageError"), (["vocoder.onnx", "--what"], 2, "UsageError")],
)
def test_errors_in_json(arguments, code, kind, onnx2mx):
    result = onnx2mx(*arguments, "--json")
    assert (result.code, result.json["exit_code"], result.json["error"]["type"]) == (code, code, kind)


def test_check_writes_nothing(onnx2mx, files):
    result = onnx2mx("--check", "vocoder.onnx")
    assert (result.code, list(files())) == (0, ["vocoder.onnx"])
    assert all(word in result.out for word in ("mel", "audio", "opset 18", "SymbolBlock, Module, C predict API"))


def test_check_lists_everything_unsupported(onnx2mx):
    path = save(parse(UNSUPPORTED), Path("m.onnx"))
    result = onnx2mx("--check", path)
    assert result.code == Exit.UNSUPPORTED
    assert all(word in result.err for word in ("Foo", "node0", "Bar", "node1")) and "float32  (n)" in result.out
    assert len(onnx2mx("--check", path, "--json").json["unsupported"]) == 2


def test_a_shape_that_depends_on_data_rules_out_module(onnx2mx):
    path = save(parse(DEPENDS_ON_DATA), Path("m.onnx"))
    assert onnx2mx("--check", path, "--json").json["loaders"] == ["onnx_mx_import.load", "SymbolBlock"]
    assert "node0" in onnx2mx(path).out.partition("Not in Module")[2]


def test_pinning_and_cutting(onnx2mx):
    path = save(rename(small_vocoder(), {"mel": "mel:0"}), Path("m.onnx"))
    assert onnx2mx(path, "--input-shape", "mel:0:1, 4, ?", "--outputs", "gate", "hidden", "--verify").code == 0
    signature = read_checkpoint("m").signature
    assert signature.inputs[0].shape == (1, 4, "frames")
    assert [port.name for port in signature.outputs] == ["gate", "hidden"]


def test_options_reach_the_converter(onnx2mx, monkeypatch):
    seen, convert = {}, commands.convert
    monkeypatch.setattr(commands, "convert", lambda model, **options: seen.update(options) or convert(model))
    onnx2mx("vocoder.onnx", "--no-optimize", "--trainable", "--precision", "bfloat16", "--input-shape", "s:")
    assert (seen["optimize"], seen["trainable"], seen["precision"]) == (False, True, "bfloat16")
    assert seen["input_shapes"] == {"s": []}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--input-shape", "mel"], "NAME:DIMS"),
        (["--input-shape", "mel:1,x"], "NAME:DIMS"),
        (["--input-shape", "mel:1,4,2", "--input-shape", "mel:1,4,3"], "twice"),
        (["--input-shape", "other:1"], "other"),
        (["--check", "--verify"], "writes nothing"),
        (["--inputs", "absent.npz"], "absent.npz"),
        (["--inputs", "vocoder.onnx"], "numpy.savez"),
        (["--plot", "vocoder.onnx"], "would overwrite"),
        (["--tolerance", "-1"], "tolerance"),
    ],
)
def test_wrong_options_write_nothing(options, cause, onnx2mx, files):
    before = files()
    result = onnx2mx("vocoder.onnx", *options)
    assert (result.code, files()) == (Exit.USAGE, before)
    assert cause in result.err


@pytest.mark.parametrize(("name", "data"), [("m-symbol.json", "w.bin"), ("m.onnx", "m-0000.params")])
def test_the_model_is_never_overwritten(name, data, onnx2mx, files):
    model = small_vocoder()
    Path(data).write_bytes(move_out(model, data))
    save(model, Path(name))
    before = files()
    result = onnx2mx(name, "-o", "m")
    assert (result.code, files()) == (Exit.USAGE, before)


@pytest.mark.parametrize(("error", "code"), [(KeyboardInterrupt, 130), (MemoryError, 4), (ZeroDivisionError, 70)])
def test_only_a_fault_of_our_own_shows_a_traceback(error, code, onnx2mx, files, monkeypatch):
    def fail(descriptor):
        raise error

    onnx2mx("vocoder.onnx")
    save(small_vocoder(seed=1), Path("vocoder.onnx"))
    before = files()
    monkeypatch.setattr(os, "fsync", fail)
    result = onnx2mx("vocoder.onnx")
    assert (result.code, files()) == (code, before)
    assert ("Traceback" in result.err) == (code == Exit.INTERNAL)


def test_progress_shows_on_a_terminal_and_is_wiped(onnx2mx, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    err = onnx2mx("vocoder.onnx", "--verify").err
    assert "\rConverting: node" in err and "\rVerifying: run 2" in err and err.endswith("\r\x1b[K")


def test_verify_runs_the_saved_files(onnx2mx, monkeypatch):
    other, save_checkpoint = commands.convert(small_vocoder(seed=1)), commands.save_checkpoint
    monkeypatch.setattr(commands, "save_checkpoint", lambda checkpoint, prefix: save_checkpoint(other, prefix))
    result = onnx2mx("vocoder.onnx", "--verify")
    assert result.code == Exit.MISMATCH
    assert "MISMATCH" in result.out and "Load it with" not in result.out


def test_verify_with_own_inputs_and_a_plot(onnx2mx):
    np.savez("x.npz", **MEL)
    result = onnx2mx("vocoder.onnx", "--inputs", "x.npz", "--plot", "p.png")
    assert result.code == 0 and "mel (2, 4, 9)" in result.out and "Tensors:" not in result.out
    assert Path("p.png").read_bytes().startswith(b"\x89PNG")
    assert "Sigmoid" in onnx2mx("vocoder.onnx", "--tensors").out


def test_verify_that_cannot_judge_is_no_success(onnx2mx):
    path = save(parse("g (float[n] x) => (float[n] y) { y = RandomNormalLike(x) }"), Path("m.onnx"))
    assert onnx2mx(path, "--verify").code == Exit.INCONCLUSIVE


def test_a_plot_without_matplotlib_fails_before_the_work(onnx2mx, files, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    result = onnx2mx("vocoder.onnx", "--plot", "p.png")
    assert (result.code, list(files())) == (Exit.USAGE, ["vocoder.onnx"])
    assert "pip install matplotlib" in result.err


def in_new_process(*arguments, before=""):
    code = f"import sys\n{before}\nfrom onnx_mx_import.cli import main\nsys.exit(main())"
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize(("option", "answer"), [("--help", "exit status"), ("--version", __version__)])
def test_help_and_version_import_nothing_slow(option, answer):
    result = in_new_process(option, before="sys.modules.update(onnx=None, mxnet=None, onnxruntime=None)")
    assert result.returncode == 0 and answer in result.stdout


def test_mxnet_stays_off_the_screen(onnx2mx):
    result = in_new_process("vocoder.onnx", "--verify")
    assert (result.returncode, result.stderr) == (0, "")


def test_without_mxnet_it_converts_and_says_why_it_cannot_verify(onnx2mx):
    result = in_new_process("vocoder.onnx", "--verify", before="sys.modules['mxnet'] = None")
    assert result.returncode == Exit.INCONCLUSIVE and "3.12" in result.stdout
    assert_close(load("vocoder").run(MEL), run_onnxruntime("vocoder.onnx", MEL))


def test_a_full_disk_leaves_earlier_files_whole(onnx2mx, files):
    onnx2mx("vocoder.onnx")
    save(small_vocoder(seed=1), Path("vocoder.onnx"))
    before = files()
    result = in_new_process("vocoder.onnx", before="import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (999, 999))")
    assert (result.returncode, files()) == (Exit.CANNOT_WRITE, before)
    assert "Earlier files are unchanged" in result.stderr and "Traceback" not in result.stderr


def test_every_exit_status_is_documented():
    page = (REPOSITORY / "docs" / "cli.md").read_text()
    assert all(f"| {code.value} |" in page and code in MEANINGS for code in Exit)
