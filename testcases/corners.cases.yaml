# The right outputs where the specification is unclear or runtimes disagree. A case that is named
# for a warning raises it. In a note each product is input*weight, and the bias comes last. Weights
# that are powers of ten show in the digits of a result which input met which tap.
cases:
  - name: valid
    note: |
      VALID means no padding.
      y[0,0,0] = 1*1 + 2*10 = 21
      y[0,0,2] = 3*1 + 4*10 = 43
    op: Conv
    attributes: {auto_pad: VALID}
    x: {shape: [1, 1, 4], data: [1, 2, 3, 4]}
    w: {shape: [1, 1, 2], data: [1, 10]}
    y: {shape: [1, 1, 3], data: [21, 32, 43]}

  - name: same-upper with a stride
    note: |
      The total (2-1)*2 + 3 - 4 = 1 goes to the end.
      y[0,0,0] = 1*1 + 2*10 + 3*100 = 321
      y[0,0,1] = 3*1 + 4*10 + 0*100 = 43
    op: Conv
    attributes: {auto_pad: SAME_UPPER, strides: [2]}
    x: {shape: [1, 1, 4], data: [1, 2, 3, 4]}
    w: {shape: [1, 1, 3], data: [1, 10, 100]}
    y: {shape: [1, 1, 2], data: [321, 43]}
    catches: [same-ignores-stride, odd-pad-side]

  - name: same-lower
    note: |
      The total of 1 goes to the beginning.
      y[0,0,0] = 0*1 + 1*10 = 10
      y[0,0,3] = 3*1 + 4*10 = 43
    op: Conv
    attributes: {auto_pad: SAME_LOWER}
    x: {shape: [1, 1, 4], data: [1, 2, 3, 4]}
    w: {shape: [1, 1, 2], data: [1, 10]}
    y: {shape: [1, 1, 4], data: [10, 21, 32, 43]}
    catches: [odd-pad-side]

  - name: same-with-dilation
    note: |
      The total comes from the span, 3, and not from the 2 taps: 1 at each end. onnxruntime refuses
      this node.
      y[0,0,0] = 0*1 + 2*10 = 20
      y[0,0,3] = 3*1 + 0*10 = 3
    op: Conv
    attributes: {auto_pad: SAME_UPPER, dilations: [2]}
    x: {shape: [1, 1, 4], data: [1, 2, 3, 4]}
    w: {shape: [1, 1, 2], data: [1, 10]}
    y: {shape: [1, 1, 4], data: [20, 31, 42, 3]}
    catches: [same-ignores-dilation]

  - name: same-negative-total
    note: |
      The total (2-1)*4 + 1 - 8 = -3 counts as 0, so the first window starts at 0. onnxruntime crops
      the input.
      y[0,0,0] = 1*10 = 10
      y[0,0,1] = 5*10 = 50
    op: Conv
    attributes: {auto_pad: SAME_UPPER, strides: [4]}
    x: {shape: [1, 1, 8], data: [1, 2, 3, 4, 5, 6, 7, 8]}
    w: {shape: [1, 1, 1], data: [10]}
    y: {shape: [1, 1, 2], data: [10, 50]}
    catches: [pads-shifted]

  - name: dilation steps over an infinity
    note: |
      A kernel filled out with zeros would give inf*0, which is NaN.
      y[0,0,0] = 1*1 + 3*10 = 31
    op: Conv
    attributes: {dilations: [2]}
    x: {shape: [1, 1, 3], data: [1, .inf, 3]}
    w: {shape: [1, 1, 2], data: [1, 10]}
    y: {shape: [1, 1, 1], data: [31]}

  - name: empty-auto-pad
    note: |
      An empty string means NOTSET.
      y[0,0,0] = 1*1 + 2*10 = 21
      y[0,0,1] = 2*1 + 3*10 = 32
    op: Conv
    attributes: {auto_pad: ""}
    x: {shape: [1, 1, 3], data: [1, 2, 3]}
    w: {shape: [1, 1, 2], data: [1, 10]}
    y: {shape: [1, 1, 2], data: [21, 32]}

  - name: transposed same-upper
    note: |
      The full output is [1,10,102,20,200]; the odd element goes from the end.
      y[0,0,0] = 1*1 = 1
      y[0,0,2] = 1*100 + 2*1 = 102
      y[0,0,3] = 2*10 = 20
    op: ConvTranspose
    attributes: {auto_pad: SAME_UPPER, strides: [2]}
    x: {shape: [1, 1, 2], data: [1, 2]}
    w: {shape: [1, 1, 3], data: [1, 10, 100]}
    y: {shape: [1, 1, 4], data: [1, 10, 102, 20]}
    catches: [odd-pad-side]

  - name: transposed same-lower
    note: |
      The full output is [1,10,102,20,200]; the odd element goes from the beginning.
      y[0,0,0] = 1*10 = 10
      y[0,0,1] = 1*100 + 2*1 = 102
      y[0,0,3] = 2*100 = 200
    op: ConvTranspose
    attributes: {auto_pad: SAME_LOWER, strides: [2]}
    x: {shape: [1, 1, 2], data: [1, 2]}
    w: {shape: [1, 1, 3], data: [1, 10, 100]}
    y: {shape: [1, 1, 4], data: [10, 102, 20, 200]}
    catches: [odd-pad-side]

  - name: same-short-kernel
    note: |
      The size is 2*3 = 6, though the copies end after 5. onnxruntime, OpenVINO and OpenCV stop
      there.
      y[0,0,0] = 1*1 + 100 = 101
      y[0,0,4] = 2*10 + 100 = 120
      y[0,0,5] = 100, as no tap reaches it
    op: ConvTranspose
    attributes: {auto_pad: SAME_UPPER, strides: [3]}
    x: {shape: [1, 1, 2], data: [1, 2]}
    w: {shape: [1, 1, 2], data: [1, 10]}
    b: {shape: [1], data: [100]}
    y: {shape: [1, 1, 6], data: [101, 110, 100, 102, 120, 100]}
    catches: [same-shrinks]

  - name: same-with-output-padding
    note: |
      The size stays 2*2 = 4. With output padding the full size is 6, so 1 goes from each end.
      y[0,0,0] = 1*10 = 10
      y[0,0,1] = 1*100 + 2*1 = 102
      y[0,0,3] = 2*100 = 200
    op: ConvTranspose
    attributes: {auto_pad: SAME_UPPER, strides: [2], output_padding: [1]}
    x: {shape: [1, 1, 2], data: [1, 2]}
    w: {shape: [1, 1, 3], data: [1, 10, 100]}
    y: {shape: [1, 1, 4], data: [10, 102, 20, 200]}
    catches: [output-padding-ignored]

  - name: output-shape-odd-total
    note: |
      The total 5 - 4 = 1 goes from the beginning, at every opset. The text of opset 1 says the end.
      y[0,0,0] = 1*10 = 10
      y[0,0,1] = 1*100 + 2*1 = 102
      y[0,0,3] = 2*100 = 200
    op: ConvTranspose
    attributes: {strides: [2], output_shape: [4]}
    x: {shape: [1, 1, 2], data: [1, 2]}
    w: {shape: [1, 1, 3], data: [1, 10, 100]}
    y: {shape: [1, 1, 4], data: [10, 102, 20, 200]}
    catches: [odd-pad-side, output-shape-ignored]

  - name: output-shape outranks pads
    note: |
      The total 5 - 3 = 2 is split evenly, whatever pads says.
      y[0,0,0] = 1*10 = 10
      y[0,0,1] = 1*100 + 2*1 = 102
      y[0,0,2] = 2*10 = 20
    op: ConvTranspose
    attributes: {strides: [2], pads: [0, 2], output_shape: [3]}
    x: {shape: [1, 1, 2], data: [1, 2]}
    w: {shape: [1, 1, 3], data: [1, 10, 100]}
    y: {shape: [1, 1, 3], data: [10, 102, 20]}
    catches: [output-shape-ignored]

  - name: output-shape with same-upper
    note: |
      output_shape sets the size, and SAME_UPPER takes the odd element from the end.
      y[0,0,0] = 1*1 = 1
      y[0,0,2] = 1*100 + 2*1 = 102
      y[0,0,3] = 2*10 = 20
    op: ConvTranspose
    attributes: {auto_pad: SAME_UPPER, strides: [2], output_shape: [4]}
    x: {shape: [1, 1, 2], data: [1, 2]}
    w: {shape: [1, 1, 3], data: [1, 10, 100]}
    y: {shape: [1, 1, 4], data: [1, 10, 102, 20]}
    catches: [odd-pad-side]

  - name: output-shape-too-large
    note: |
      The natural size is 4. The 3 further outputs come at the end. onnxruntime scrambles the
      values.
      y[0,0,0] = 1*1 + 100 = 101
      y[0,0,3] = 2*10 + 100 = 120
      y[0,0,6] = 100, as no tap reaches it
    op: ConvTranspose
    attributes: {strides: [2], output_shape: [7]}
    x: {shape: [1, 1, 2], data: [1, 2]}
    w: {shape: [1, 1, 2], data: [1, 10]}
    b: {shape: [1], data: [100]}
    y: {shape: [1, 1, 7], data: [101, 110, 102, 120, 100, 100, 100]}
    catches: [output-shape-ignored]

  - name: output-padding uncrops values
    note: |
      The added element is the one that the end pad cropped, and is not 0.
      y[0,0,0] = 1*10 = 10
      y[0,0,3] = 2*100 = 200
    op: ConvTranspose
    attributes: {strides: [2], pads: [1, 1], output_padding: [1]}
    x: {shape: [1, 1, 2], data: [1, 2]}
    w: {shape: [1, 1, 3], data: [1, 10, 100]}
    y: {shape: [1, 1, 4], data: [10, 102, 20, 200]}
    catches: [output-padding-zeroed]

  - name: output-padding-over-stride
    note: |
      Output padding of 1 is not below the stride, but is valid because it is below the dilation.
      y[0,0,1] = 2*1 = 2
      y[0,0,2] = 1*10 = 10
      y[0,0,4] = 0, as no tap reaches it
    op: ConvTranspose
    attributes: {dilations: [2], output_padding: [1]}
    x: {shape: [1, 1, 2], data: [1, 2]}
    w: {shape: [1, 1, 2], data: [1, 10]}
    y: {shape: [1, 1, 5], data: [1, 2, 10, 20, 0]}
    catches: [output-padding-ignored]

  - name: transposed groups with a bias
    note: |
      The bias has a value for each of the 2 maps, though the second axis of W is 1.
      y[0,0,0] = 1*1 + 100 = 101
      y[0,1,0] = 2*10 + 200 = 220
    op: ConvTranspose
    attributes: {group: 2}
    x: {shape: [1, 2, 1], data: [1,  2]}
    w: {shape: [2, 1, 1], data: [1,  10]}
    b: {shape: [2], data: [100, 200]}
    y: {shape: [1, 2, 1], data: [101,  220]}
    catches: [bias-misindexed]

  - name: output-shape-with-batch
    note: |
      Older exporters list the batch and the maps too. The last entry is the size: 1 goes from each
      end of 5.
      y[0,0,0] = 1*10 = 10
      y[0,0,1] = 1*100 + 2*1 = 102
      y[0,0,2] = 2*10 = 20
    op: ConvTranspose
    attributes: {strides: [2], output_shape: [1, 1, 3]}
    x: {shape: [1, 1, 2], data: [1, 2]}
    w: {shape: [1, 1, 3], data: [1, 10, 100]}
    y: {shape: [1, 1, 3], data: [10, 102, 20]}
    catches: [output-shape-ignored]

  - name: an empty batch
    note: |
      No items in, no items out; the other sizes are as usual: 3 - 2 + 1 = 2.
    op: Conv
    x: {shape: [0, 1, 3], data: []}
    w: {shape: [1, 1, 2], data: [1, 10]}
    y: {shape: [0, 1, 2], data: []}
