import sys

from onnx_mx_import.cli import main

sys.exit(main())
