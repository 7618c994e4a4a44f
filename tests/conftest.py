import os

# Read when MXNet loads: tests run side by side, and one that faults must not take the others' cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("MXNET_SUBGRAPH_VERBOSE", "0")
