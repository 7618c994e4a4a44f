"""Text to a WAV file, with a Piper voice running in MXNet.

    python examples/speak.py "Hello from MXNet." -o hello.wav

It needs the espeak-ng program for phonemes, and the huggingface_hub package to fetch the default voice.
"""

import argparse
import json
import re
import subprocess
import unicodedata
import wave
from pathlib import Path

import numpy as np

import onnx_mx_import

DEFAULT_VOICE = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


def download_voice() -> str:
    from huggingface_hub import hf_hub_download

    repository, file = DEFAULT_VOICE
    hf_hub_download(repository, f"{file}.json")
    return hf_hub_download(repository, file)


def phonemes(text: str, language: str) -> str:
    """espeak-ng drops punctuation, which the voice needs for its pauses. So it gets one clause at a time."""
    clauses = []
    for words, mark in re.findall(r"(.+?)(?:([,.;:!?])(?:\s+|$)|$)", " ".join(text.split())):
        command = ["espeak-ng", "-q", "--ipa", "-v", language, "--stdin"]
        spoken = subprocess.run(command, input=words, capture_output=True, encoding="utf-8", check=True).stdout
        clauses.append(" ".join(spoken.split()) + mark)
    return unicodedata.normalize("NFD", " ".join(clauses))


def phoneme_ids(symbols: str, ids: dict[str, list[int]]) -> list[int]:
    """Piper reads a start mark, the phonemes and an end mark, with a blank between each two."""
    marked = "_".join(["^", *(symbol for symbol in symbols if symbol in ids), "$"])
    return [number for symbol in marked for number in ids[symbol]]


def main() -> None:
    parser = argparse.ArgumentParser(description="Speak a text with a Piper voice.")
    parser.add_argument("text")
    parser.add_argument("-o", "--output", default="speech.wav")
    parser.add_argument("--voice", help="a single-speaker Piper .onnx file, with its .onnx.json beside it")
    arguments = parser.parse_args()

    voice = arguments.voice or download_voice()
    config = json.loads(Path(f"{voice}.json").read_bytes())
    ids = phoneme_ids(phonemes(arguments.text, config["espeak"]["voice"]), config["phoneme_id_map"])
    scales = [config["inference"][name] for name in ("noise_scale", "length_scale", "noise_w")]
    (audio,) = onnx_mx_import.load(voice).run(
        {
            "input": np.array([ids], np.int64),
            "input_lengths": np.array([len(ids)], np.int64),
            "scales": np.array(scales, np.float32),
        }
    )
    with wave.open(arguments.output, "wb") as file:
        file.setparams((1, 2, config["audio"]["sample_rate"], 0, "NONE", ""))
        file.writeframes((audio.clip(-1, 1) * 32767).astype("<i2").tobytes())
    print(f"Wrote {arguments.output}: {audio.size / config['audio']['sample_rate']:.1f} s")


if __name__ == "__main__":
    main()
