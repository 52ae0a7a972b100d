"""What people do to a model after exporting it. Each step rewrites the file in place."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import onnx
import onnxruntime as ort
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel

from scripts.networks.calibration import CALIBRATION_BATCH, sample
from scripts.networks.case_folder import Array, Tensors
from scripts.networks.graphs import set_attributes

QUANTIZED_FORMS = ("qdq", "qoperator", "dynamic")


class CalibrationData(quantization.CalibrationDataReader):
    """The inputs from which the quantizer takes its ranges: those given, or else random ones."""

    def __init__(self, path: Path, inputs: Sequence[Array]) -> None:
        dims = onnx.load(path).graph.input[0].type.tensor_type.shape.dim
        shape = tuple(dim.dim_value for dim in dims)
        inputs = inputs or [sample(shape).numpy() for _ in range(CALIBRATION_BATCH)]
        self.feeds = ({"input": x} for x in inputs)

    def get_next(self) -> Tensors | None:
        return next(self.feeds, None)


def quantize_qdq(path: Path, inputs: Sequence[Array] = ()) -> None:
    """Float operators between QuantizeLinear and DequantizeLinear, with a scale per channel."""
    form = quantization.QuantFormat.QDQ
    quantization.quantize_static(
        path, path, CalibrationData(path, inputs), quant_format=form, per_channel=True
    )


def quantize_operators(path: Path, inputs: Sequence[Array] = ()) -> None:
    """QLinearConv for Conv. The rest stays float, as its integer forms are not standard ONNX."""
    quantization.quantize_static(
        path,
        path,
        CalibrationData(path, inputs),
        quant_format=quantization.QuantFormat.QOperator,
        activation_type=quantization.QuantType.QUInt8,
        op_types_to_quantize=["Conv", "MatMul"],
        per_channel=True,
    )


def quantize_dynamically(path: Path) -> None:
    """DynamicQuantizeLinear, ConvInteger and MatMulInteger."""
    quantization.quantize_dynamic(path, path, weight_type=quantization.QuantType.QUInt8)


def quantize(path: Path, form: str, inputs: Sequence[Array]) -> None:
    """Applies the quantizer of that name, one of `QUANTIZED_FORMS`."""
    if form == "dynamic":
        quantize_dynamically(path)
    else:
        {"qdq": quantize_qdq, "qoperator": quantize_operators}[form](path, inputs)


def mix_precision(path: Path) -> None:
    """float16 inside, but float32 for the inputs, the outputs, Resize and Sigmoid."""
    model = convert_float_to_float16(
        onnx.load(path), keep_io_types=True, op_block_list=["Resize", "Sigmoid"]
    )
    OnnxModel.graph_topological_sort(model.graph)
    onnx.save(model, path)


def optimise(path: Path, level: str = "extended") -> None:
    """onnxruntime's optimised form. Past "basic", a Conv and its activation are one FusedConv."""
    options = ort.SessionOptions()
    levels = ort.GraphOptimizationLevel
    options.graph_optimization_level = getattr(levels, f"ORT_ENABLE_{level.upper()}")
    options.optimized_model_filepath, options.log_severity_level = str(path), 4
    ort.InferenceSession(path.read_bytes(), options, providers=["CPUExecutionProvider"])


def use_auto_pad(path: Path) -> None:
    """States the padding of convs as converters from TensorFlow do.

    A Conv takes SAME_UPPER and a ConvTranspose an output_shape as well.
    """
    model = onnx.shape_inference.infer_shapes(onnx.load(path))
    shapes = {value.name: value.type.tensor_type.shape.dim for value in model.graph.value_info}
    for node in model.graph.node:
        if node.op_type in ("Conv", "ConvTranspose"):
            set_attributes(node, pads=None, output_padding=None, auto_pad="SAME_UPPER")
        if node.op_type == "ConvTranspose":
            set_attributes(node, output_shape=[dim.dim_value for dim in shapes[node.output[0]][2:]])
    onnx.save(model, path)
