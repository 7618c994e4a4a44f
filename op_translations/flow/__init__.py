"""What If, Loop, Scan and the sequence operators share: lists of tensors, branches and loops over any ONNX value."""
