import json

import pytest

import onnx_mx_import
from onnx_mx_import.runner.engine.fusion import fuse
from onnx_mx_import.runner.engine.graph import operators_behind, parse
from onnx_mx_import.runner.engine.loops.cover import cover, cover_with_ends
from tests.passes.nets import Net


@pytest.mark.parametrize("workers", [1, 2, 3])
@pytest.mark.parametrize("sizes, overlap", [([192, 96, 48], 6), ([1000, 64], 40), ([32], 0), ([32], 31)])
def test_windows_cover_the_signal_and_overlap_enough(sizes, overlap, workers):
    for length in range(1, 1200):
        with_ends = length % 2 and length > sizes[-1]
        windows = (cover_with_ends if with_ends else cover)(length, sizes, overlap, workers)
        assert not with_ends or windows[0].size == windows[-1].size == sizes[-1]
        assert windows[0].start == 0 and windows[-1].end == length
        assert all(window.size in sizes for window in windows) or length < sizes[-1]
        for window, following in zip(windows, windows[1:]):
            assert 0 <= following.start <= window.end - overlap and following.covered == window.end < following.end


@pytest.mark.parametrize("read_twice, expected", [(False, {"with_sum", "with_postsum_act"}), (True, {"with_sum"})])
def test_fusion_stops_at_a_result_with_a_second_reader(read_twice, expected):
    net = Net(x=(1, 16, 4, 4))
    total = net.Add(net.conv("x", 16, 16, 1, 1), net.conv("x", 16, 16, 1, 1))
    checkpoint = onnx_mx_import.convert(net.model(net.Relu(total), *[total] * read_twice))
    _, outputs = parse(json.loads(checkpoint.symbol_json))
    fuse(outputs, lambda conv: True)
    assert [set(x.attrs) for x in operators_behind(outputs) if x.op == "_sg_mkldnn_conv"] == [expected]
