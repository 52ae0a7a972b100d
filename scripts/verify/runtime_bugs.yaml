# One entry for each distinct bug, with a smallest case.
#   nodes:   in ONNX's text syntax; each conv also gets w's kernel_shape, unless that field is false
#   tensors: [TYPE] SHAPE [= VALUES], float32 and 1,2…7 by default; values repeat to fill the shape
#   inputs, outputs, opset: [x], [y] and 13 by default; other tensors are initializers
#   dynamic: the spatial sizes are not declared

- runtime: onnxruntime
  says: ConvTranspose with SAME gives too short an output when the kernel is shorter than the stride
  nodes: y = ConvTranspose<auto_pad="SAME_LOWER", strides=[2]>(x, w)
  tensors: {x: 1x1x1 = 2, w: 1x1x1 = 3}
- runtime: onnxruntime
  says: Conv with SAME skips inputs when the stride exceeds the kernel
  nodes: y = Conv<auto_pad="SAME_UPPER", strides=[4]>(x, w)
  tensors: {x: 1x1x8, w: 1x1x1}
- runtime: onnxruntime
  says: an `output_shape` far above the natural size scrambles the output
  nodes: y = ConvTranspose<output_shape=[2,4]>(x, w)
  tensors: {x: 1x1x1x3, w: 1x1x1x4}
- runtime: onnxruntime
  says: an `output_padding` that reaches the stride scrambles the output
  nodes: y = ConvTranspose<dilations=[2,3], output_padding=[1,0]>(x, w)
  tensors: {x: 1x1x1x4, w: 1x1x1x4}

- runtime: onnx-reference
  says: VALID pads the input
  nodes: y = Conv<auto_pad="VALID">(x, w)
  tensors: {x: 1x1x2, w: 1x1x2}
- runtime: onnx-reference
  says: SAME with a stride pads by the wrong amount
  nodes: y = Conv<auto_pad="SAME_UPPER", strides=[3]>(x, w)
  tensors: {x: 1x1x9, w: 1x1x3}
- runtime: onnx-reference
  says: a depthwise ConvTranspose adds the first bias to every map
  nodes: y = ConvTranspose<group=2>(x, w, b)
  tensors: {x: 1x2x1, w: 2x1x1, b: "2 = 10,20"}
- runtime: onnx-reference
  says: a grouped ConvTranspose with several maps in a group raises an error
  nodes: y = ConvTranspose<group=2>(x, w)
  tensors: {x: 1x2x1, w: 2x2x1}
- runtime: onnx-reference
  says: an `output_shape` that crops raises an error
  nodes: y = ConvTranspose<output_shape=[1]>(x, w)
  tensors: {x: 1x1x3, w: 1x1x1}
- runtime: onnx-reference
  says: BatchNormalization mixes in the batch's own statistics before opset 14
  nodes: t = Conv(x, w); y = BatchNormalization<epsilon=0.0>(t, one, zero, zero, one)
  tensors: {x: 1x1x1 = 5, w: 1x1x1, one: "1", zero: 1 = 0}
- runtime: onnx-reference
  says: a 1-D QLinearConv with per-channel scales gains an axis
  nodes: y = QLinearConv(x, one, zero, w, scales, zeros, one, zero)
  tensors: {x: uint8 1x1x1, w: uint8 2x1x1, scales: "2", zeros: uint8 2 = 0, one: scalar, zero: uint8 scalar = 0}
- runtime: onnx-reference
  says: ConvInteger raises an error when a pad exceeds the kernel
  nodes: y = ConvInteger<pads=[0,3]>(x, w)
  tensors: {x: uint8 1x1x1, w: uint8 1x1x2}

- runtime: opencv
  says: "`output_padding` is ignored beside `output_shape`"
  nodes: y = ConvTranspose<strides=[3], output_padding=[2], output_shape=[1]>(x, w)
  tensors: {x: 1x1x1 = 2, w: 1x1x1 = 3}
- runtime: opencv
  says: NaN becomes the largest float
  nodes: y = Conv(x, w)
  tensors: {x: 1x1x1 = NaN, w: 1x1x1}
- runtime: opencv
  says: QLinearConv does not scale a bias that is an input
  nodes: y = QLinearConv(x, s, zero, w, s, zero, s, zero, b)
  tensors: {x: uint8 1x1x1 = 2, w: uint8 1x1x1 = 3, b: int32 1 = 10, s: scalar = 0.5, zero: uint8 scalar = 0}
  inputs: [x, w, b]
- runtime: opencv
  says: a grouped QLinearConv with int8 weights goes wrong at 9 maps in a group
  nodes: y = QLinearConv<group=2>(x, one, zero, w, one, w_zero, one, zero)
  tensors: {x: uint8 1x2x1, w: int8 18x1x1, one: scalar, zero: uint8 scalar = 0, w_zero: int8 scalar = 0}

- runtime: openvino
  says: a grouped ConvTranspose with `output_shape` is cropped at the end only
  nodes: y = ConvTranspose<group=2, output_shape=[1]>(x, w)
  tensors: {x: 1x2x2, w: 2x1x2}
- runtime: openvino
  says: ConvTranspose ignores SAME when the sizes are dynamic
  nodes: y = ConvTranspose<auto_pad="SAME_UPPER">(x, w)
  tensors: {x: 1x1x2, w: 1x1x2}
  dynamic: true
- runtime: openvino
  says: a Pad before a padded ConvTranspose is folded into its pads, whatever the stride
  nodes: t = Pad(x, pads); y = ConvTranspose<strides=[2], pads=[1,1]>(t, w)
  tensors: {x: 1x1x1, w: 1x1x3, pads: "int64 6 = 0,0,1,0,0,1"}
- runtime: openvino
  says: ConvInteger rounds its sums to float32
  nodes: y = ConvInteger(x, w)
  tensors: {x: uint8 1x259x1 = 255, w: uint8 1x259x1 = 255}

- runtime: tract
  says: "`output_shape` crops at the end only"
  nodes: y = ConvTranspose<output_shape=[1]>(x, w)
  tensors: {x: 1x1x3, w: 1x1x1}
- runtime: tract
  says: SAME beside `output_shape` ends the process
  nodes: y = ConvTranspose<auto_pad="SAME_UPPER", output_shape=[1]>(x, w)
  tensors: {x: 1x1x1, w: 1x1x1}
- runtime: tract
  says: a constant minus a Conv is fused with the wrong sign
  nodes: t = Conv(x, w); y = Sub(c, t)
  tensors: {x: 1x1x2, w: 1x1x2, c: 1x1 = 20}
- runtime: tract
  says: a negative Pad cancels the Conv's pads, which brings the cropped value back
  nodes: t = Pad(x, pads); y = Conv<pads=[1,0]>(t, w)
  tensors: {x: 1x1x2, w: 1x1x1, pads: "int64 6 = 0,0,-1,0,0,0"}

- runtime: mnn
  says: a 1-D conv that ends the graph gains an axis
  nodes: y = Conv(x, w)
  tensors: {x: 1x1x2, w: 1x1x1}
- runtime: mnn
  says: SAME_LOWER pads like SAME_UPPER
  nodes: y = Conv<auto_pad="SAME_LOWER">(x, w)
  tensors: {x: 1x1x2x1, w: 1x1x2x1}
- runtime: mnn
  says: 3-D convs ignore SAME
  nodes: y = Conv<auto_pad="SAME_UPPER">(x, w)
  tensors: {x: 1x1x1x1x2, w: 1x1x1x1x2}
- runtime: mnn
  says: 3-D convs ignore the dilation in depth
  nodes: y = Conv<dilations=[2,1,1]>(x, w)
  tensors: {x: 1x1x3x1x1, w: 1x1x2x1x1}
- runtime: mnn
  says: a 3-D ConvTranspose misses the bias in some planes
  nodes: y = ConvTranspose(x, w, b)
  tensors: {x: 1x1x1x1x1, w: 1x1x2x1x1, b: 1 = 10}
- runtime: mnn
  says: a 3-D conv without `kernel_shape` fails
  nodes: y = ConvTranspose(x, w)
  tensors: {x: 1x1x1x1x1, w: 1x1x1x1x1}
  kernel_shape: false
- runtime: mnn
  says: an `output_shape` above the natural size grows the output at both ends
  nodes: y = ConvTranspose<strides=[3,1], output_shape=[3,1]>(x, w)
  tensors: {x: 1x1x1x1, w: 1x2x1x1}
- runtime: mnn
  says: "`output_padding` is ignored beside `output_shape`"
  nodes: y = ConvTranspose<strides=[3,1], output_padding=[2,0], output_shape=[1,1]>(x, w)
  tensors: {x: 1x1x1x1, w: 1x2x1x1}
- runtime: mnn
  says: a depthwise ConvTranspose with `output_shape` gives garbage
  nodes: y = ConvTranspose<output_shape=[1,1]>(x, w)
  tensors: {x: 1x1x1x1 = 2, w: 1x1x1x1 = 3}
- runtime: mnn
  says: a grouped ConvTranspose with `output_shape` ends the process
  nodes: y = ConvTranspose<group=2, output_shape=[1]>(x, w)
  tensors: {x: 1x2x1, w: 2x2x1}
- runtime: mnn
  says: NaN becomes the largest float
  nodes: y = Conv(x, w)
  tensors: {x: 1x1x1x1 = NaN, w: 1x1x1x1}
- runtime: mnn
  says: BatchNormalization's default epsilon is not 1e-5
  nodes: t = Conv(x, w); y = BatchNormalization(t, one, zero, zero, variance)
  tensors: {x: 1x1x1x1, w: 1x1x1x1, one: "1", zero: 1 = 0, variance: 1 = 0.00009}
- runtime: mnn
  says: an Add along the width is folded into the bias when the width equals the maps
  nodes: t = Conv(x, w); y = Add(t, c)
  tensors: {x: 1x1x1x2, w: 2x1x1x1, c: "2 = 10,20"}
- runtime: mnn
  says: a per-channel Add after a Relu is moved before it
  nodes: t = Conv(x, w); r = Relu(t); y = Add(r, c)
  tensors: {x: 1x1x1x1 = -5, w: 1x1x1x1, c: 1x1x1 = 2}
- runtime: mnn
  says: Pad's `value` attribute is lost in the fold into the Conv
  nodes: t = Pad<pads=[0,0,0,0,0,0,0,1], value=3.0>(x); y = Conv(t, w)
  tensors: {x: 1x1x1x1, w: 1x1x1x1}
  opset: 7
- runtime: mnn
  says: a negative Pad cancels the Conv's pads, which brings the cropped value back
  nodes: t = Pad(x, pads); y = Conv<pads=[0,0,0,1]>(t, w)
  tensors: {x: 1x1x1x2, w: 1x1x1x1, pads: "int64 8 = 0,0,0,0,0,0,0,-1"}
- runtime: mnn
  says: a QDQ Conv with uint8 weights is wrong
  nodes: q = QuantizeLinear(x, one, zero); d = DequantizeLinear(q, one, zero); v = DequantizeLinear(w, one, zero);
    t = Conv(d, v); r = QuantizeLinear(t, one, zero); y = DequantizeLinear(r, one, zero)
  tensors: {x: 1x1x1x1 = 2, w: uint8 1x1x1x1 = 3, one: scalar, zero: uint8 scalar = 0}

- runtime: ncnn
  says: "`output_shape` is ignored"
  nodes: y = ConvTranspose<output_shape=[1]>(x, w)
  tensors: {x: 1x1x3, w: 1x1x1}
- runtime: ncnn
  says: a wrapping Pad pads with zeros
  nodes: t = Pad<mode="wrap">(x, pads); y = Conv(t, w)
  tensors: {x: 1x1x2, w: 1x1x1, pads: "int64 6 = 0,0,0,0,0,1"}
  opset: 19

- runtime: litert
  says: ConvTranspose's SAME_LOWER crops like SAME_UPPER
  nodes: y = ConvTranspose<auto_pad="SAME_LOWER", strides=[2]>(x, w)
  tensors: {x: 1x1x2, w: 1x1x3}
- runtime: litert
  says: a dilated, padded ConvTranspose ignores `output_padding`
  nodes: y = ConvTranspose<strides=[2,2], dilations=[1,2], pads=[0,1,0,1], output_padding=[1,0]>(x, w)
  tensors: {x: 1x1x1x4, w: 1x1x1x3}
- runtime: litert
  says: a Conv's output that the graph also gives out is lost when the Relu is fused
  nodes: t = Conv(x, w); y = Relu(t)
  tensors: {x: 1x1x1x2, w: 1x1x1x1}
  outputs: [y, t]
- runtime: litert
  says: BatchNormalization after a residual Add is applied along the width
  nodes: t = Conv(x, w); s = Add(t, z); y = BatchNormalization<epsilon=0.0>(s, scale, zero, zero, one)
  tensors: {x: 1x1x1x2, w: "2x1x1x1 = 1,3", z: 1x2x1x2 = 0, scale: "2 = 1,10", zero: 2 = 0, one: 2 = 1}
  inputs: [x, z]

- runtime: tinygrad
  says: ConvTranspose takes VALID for SAME_LOWER
  nodes: y = ConvTranspose<auto_pad="VALID">(x, w)
  tensors: {x: 1x1x2, w: 1x1x2}
- runtime: tinygrad
  says: Conv's SAME ignores the dilation
  nodes: y = Conv<auto_pad="SAME_UPPER", dilations=[2]>(x, w)
  tensors: {x: 1x1x3, w: 1x1x2}

- runtime: tvm
  says: "`output_shape` is ignored"
  nodes: y = ConvTranspose<output_shape=[1]>(x, w)
  tensors: {x: 1x1x3, w: 1x1x1}

- runtime: iree
  says: a Pad before a strided, padded ConvTranspose shifts the output
  nodes: t = Pad(x, pads); y = ConvTranspose<strides=[2], pads=[1,1]>(t, w)
  tensors: {x: 1x1x2, w: 1x1x3, pads: "int64 6 = 0,0,1,0,0,1"}
- runtime: iree
  says: QLinearConv's bias does not get its own map's scale
  nodes: y = QLinearConv<group=2>(x, one, zero, w, scales, zeros, one, zero, b)
  tensors: {x: int8 1x2x1x1, w: int8 2x1x1x1, b: "int32 2 = 10,20", scales: "2", zeros: int8 2 = 0, one: scalar, zero: int8 scalar = 0}
