"""Speed and memory beside onnxruntime and PyTorch. Run `python -m benchmarks --help`."""
