import importlib.util
import subprocess
from pathlib import Path

import numpy as np

from onnx_mx_import import convert
from tests.support.parity import assert_close, run_onnxruntime
from tests.support.text_models import EXAMPLE_VOCODER, REPOSITORY, weights


def test_the_example_runs_a_checkpoint_without_python(tmp_path):
    mxnet = Path(importlib.util.find_spec("mxnet").origin).parent
    program, mel_file, audio_file = (tmp_path / name for name in ("predict", "mel.f32", "audio.f32"))
    flags = ["-Wall", "-Werror", f"-I{mxnet}/include", f"-L{mxnet}", "-lmxnet", f"-Wl,-rpath,{mxnet}"]
    subprocess.run(["cc", REPOSITORY / "examples" / "predict.c", *flags, "-o", program], check=True)
    files = convert(EXAMPLE_VOCODER).save(tmp_path / "vocoder")
    for frames in (9, 300):
        mel = weights(1, 80, frames)
        mel.tofile(mel_file)
        subprocess.run([program, *files, mel_file, audio_file], check=True, timeout=120)
        audio = np.fromfile(audio_file, np.float32).reshape(1, 1, -1)
        assert_close([audio], run_onnxruntime(EXAMPLE_VOCODER, {"mel": mel}))
