# ConvTranspose adds a copy of the kernel for each input, then crops. In a note each product is
# input*weight, and the bias comes last. Weights that are powers of ten show in the digits of a
# result which input met which tap.
cases:
  - name: overlapping copies add up
    note: |
      The middle output is reached by all three inputs.
      y[0,0,0] = 1*1 = 1
      y[0,0,2] = 1*100 + 2*10 + 3*1 = 123
      y[0,0,4] = 3*100 = 300
    op: ConvTranspose
    x: {shape: [1, 1, 3], data: [1, 2, 3]}
    w: {shape: [1, 1, 3], data: [1, 10, 100]}
    y: {shape: [1, 1, 5], data: [1, 12, 123, 230, 300]}
    catches: [overlap-overwritten, kernel-flipped, transpose-pads-added]

  - name: copies overlap on two axes
    note: |
      Each inner output is reached by four inputs.
      y[0,0,0,0] = 1*1 = 1
      y[0,0,1,1] = 1*4 + 2*3 + 4*2 + 5*1 = 23
      y[0,0,2,3] = 6*4 = 24
    op: ConvTranspose
    x: {shape: [1, 1, 2, 3], data: [1, 2, 3,  4, 5, 6]}
    w: {shape: [1, 1, 2, 2], data: [1, 2,  3, 4]}
    y: {shape: [1, 1, 3, 4], data: [1, 4, 7, 6,  7, 23, 33, 24,  12, 31, 38, 24]}
    catches: [overlap-overwritten, kernel-flipped, kernel-transposed]

  - name: copies that tile
    note: |
      With the stride equal to the kernel, each output has one term.
      y[0,0,0,0] = 1*1 = 1
      y[0,0,1,5] = 100*4 = 400
    op: ConvTranspose
    attributes: {strides: [2, 2]}
    x: {shape: [1, 1, 1, 3], data: [1, 10, 100]}
    w: {shape: [1, 1, 2, 2], data: [1, 2,  3, 4]}
    y: {shape: [1, 1, 2, 6], data: [1, 2, 10, 20, 100, 200,  3, 4, 30, 40, 300, 400]}
    catches: [kernel-transposed, stride-ignored]

  - name: the bias is added once where copies overlap
    note: |
      Outputs with one term and with two get the same bias.
      y[0,0,0] = 1*1 + 1000 = 1001
      y[0,0,2] = 1*100 + 2*1 + 1000 = 1102
    op: ConvTranspose
    attributes: {strides: [2]}
    x: {shape: [1, 1, 3], data: [1, 2, 3]}
    w: {shape: [1, 1, 3], data: [1, 10, 100]}
    b: {shape: [1], data: [1000]}
    y: {shape: [1, 1, 7], data: [1001, 1010, 1102, 1020, 1203, 1030, 1300]}
    catches: [bias-dropped, bias-repeated, overlap-overwritten]

  - name: the bias fills the gaps between copies
    note: |
      No copy covers positions 2 and 3.
      y[0,0,1] = 1*10 + 500 = 510
      y[0,0,2] = 500, as no tap reaches it
      y[0,0,4] = 2*1 + 500 = 502
    op: ConvTranspose
    attributes: {strides: [4]}
    x: {shape: [1, 1, 2], data: [1, 2]}
    w: {shape: [1, 1, 2], data: [1, 10]}
    b: {shape: [1], data: [500]}
    y: {shape: [1, 1, 6], data: [501, 510, 500, 500, 502, 520]}
    catches: [bias-dropped]

  - name: without a bias the gaps are zero
    note: |
      The gap fixes the offset of each map, and the other outputs its scale.
      y[0,0,2] = 0, as no tap reaches it
      y[0,1,4] = 3*(-30) = -90
    op: ConvTranspose
    attributes: {strides: [3]}
    x: {shape: [1, 1, 2], data: [1, 3]}
    w: {shape: [1, 2, 2], data: [1, 10,  2, -30]}
    y: {shape: [1, 2, 5], data: [1, 10, 0, 3, 30,  2, -30, 0, 6, -90]}
    catches: [bias-extra, channels-rescaled]

  - name: pads crop the output
    note: |
      The full output has 2*(3-1) + 4 = 8 values; one is cut from each end.
      y[0,0,0] = 1*10 = 10
      y[0,0,1] = 1*100 + 2*1 = 102
      y[0,0,5] = 3*100 = 300
    op: ConvTranspose
    attributes: {strides: [2], pads: [1, 1]}
    x: {shape: [1, 1, 3], data: [1, 2, 3]}
    w: {shape: [1, 1, 4], data: [1, 10, 100, 1000]}
    y: {shape: [1, 1, 6], data: [10, 102, 1020, 203, 2030, 300]}
    catches: [transpose-pads-added, pads-ignored, pads-shifted]

  - name: pads crop each end by its own amount
    note: |
      The full output is [1,10,102,20,203,30,300]; two go from the beginning and one from the end.
      y[0,0,0] = 1*100 + 2*1 = 102
      y[0,0,3] = 3*10 = 30
    op: ConvTranspose
    attributes: {strides: [2], pads: [2, 1]}
    x: {shape: [1, 1, 3], data: [1, 2, 3]}
    w: {shape: [1, 1, 3], data: [1, 10, 100]}
    y: {shape: [1, 1, 4], data: [102, 20, 203, 30]}
    catches: [pads-ends-swapped, pads-symmetrised]

  - name: cropping lists all begins and then all ends
    note: |
      Of the full 3x5 output, the top row, two columns on the left and one on the right go.
      y[0,0,0,0] = 1*11 + 2*7 + 3*5 + 4*3 + 5*2 + 6*1 = 68
      y[0,0,1,1] = 5*11 + 6*7 = 97
    op: ConvTranspose
    attributes: {pads: [1, 2, 0, 1]}
    x: {shape: [1, 1, 2, 3], data: [1, 2, 3,  4, 5, 6]}
    w: {shape: [1, 1, 2, 3], data: [1, 2, 3,  5, 7, 11]}
    y: {shape: [1, 1, 2, 2], data: [68, 70,  109, 97]}
    catches: [pads-order, axes-mixed-up]

  - name: output padding extends the end
    note: |
      2*(2-1) + 1 + 2 = 5 outputs; the last holds only the bias.
      y[0,0,0] = 1*1 + 500 = 501
      y[0,0,4] = 500, as no tap reaches it
    op: ConvTranspose
    attributes: {strides: [2], output_padding: [1]}
    x: {shape: [1, 1, 2], data: [1, 2]}
    w: {shape: [1, 1, 2], data: [1, 10]}
    b: {shape: [1], data: [500]}
    y: {shape: [1, 1, 5], data: [501, 510, 502, 520, 500]}
    catches: [output-padding-ignored, output-padding-at-begin]

  - name: output padding holds computed values
    note: |
      The usual doubling layer. Output padding gives back what the end pad cropped.
      y[0,0,0] = 1*10 + 1000 = 1010
      y[0,0,5] = 3*100 + 1000 = 1300
    op: ConvTranspose
    attributes: {strides: [2], pads: [1, 1], output_padding: [1]}
    x: {shape: [1, 1, 3], data: [1, 2, 3]}
    w: {shape: [1, 1, 3], data: [1, 10, 100]}
    b: {shape: [1], data: [1000]}
    y: {shape: [1, 1, 6], data: [1010, 1102, 1020, 1203, 1030, 1300]}
    catches:
      - output-padding-zeroed
      - output-padding-at-begin
      - output-padding-ignored
      - output-padding-scaled

  - name: output padding differs by axis
    note: |
      Rows: 2 + 0. Columns: 3*(2-1) + 2 + 2 = 7.
      y[0,0,1,4] = 10*4 = 40
      y[0,0,1,6] = 0, as no tap reaches it
    op: ConvTranspose
    attributes: {strides: [2, 3], output_padding: [0, 2]}
    x: {shape: [1, 1, 1, 2], data: [1, 10]}
    w: {shape: [1, 1, 2, 2], data: [1, 2,  3, 4]}
    y: {shape: [1, 1, 2, 7], data: [1, 2, 0, 10, 20, 0, 0,  3, 4, 0, 30, 40, 0, 0]}
    catches: [axes-mixed-up, output-padding-ignored]

  - name: same multiplies the size by the stride
    note: |
      1x3 becomes 1x6. The full output is 2x7, so the last row and the last column go.
      y[0,0,0,2] = 1*3 + 10*1 = 13
      y[0,0,0,5] = 100*2 = 200
    op: ConvTranspose
    attributes: {auto_pad: SAME_UPPER, strides: [1, 2]}
    x: {shape: [1, 1, 1, 3], data: [1, 10, 100]}
    w: {shape: [1, 1, 2, 3], data: [1, 2, 3,  5, 7, 11]}
    y: {shape: [1, 1, 1, 6], data: [1, 2, 13, 20, 130, 200]}
    catches: [auto-pad-ignored, odd-pad-side, same-ignores-stride]

  - name: same crops by the span of a dilated kernel
    note: |
      The span is 5, so the full output has 7 values and loses 2 at each end.
      y[0,0,0] = 1*10 + 3*1 = 13
      y[0,0,1] = 2*10 = 20
      y[0,0,2] = 1*100 + 3*10 = 130
    op: ConvTranspose
    attributes: {auto_pad: SAME_LOWER, dilations: [2]}
    x: {shape: [1, 1, 3], data: [1, 2, 3]}
    w: {shape: [1, 1, 3], data: [1, 10, 100]}
    y: {shape: [1, 1, 3], data: [13, 20, 130]}
    catches: [same-ignores-dilation, dilation-ignored]

  - name: output shape crops both ends
    note: |
      The full output has 7 values; a total of 2 is split evenly.
      y[0,0,0] = 1*10 = 10
      y[0,0,1] = 1*100 + 2*1 = 102
      y[0,0,4] = 3*10 = 30
    op: ConvTranspose
    attributes: {strides: [2], output_shape: [5]}
    x: {shape: [1, 1, 3], data: [1, 2, 3]}
    w: {shape: [1, 1, 3], data: [1, 10, 100]}
    y: {shape: [1, 1, 5], data: [10, 102, 20, 203, 30]}
    catches: [output-shape-ignored, pads-shifted]

  - name: output shape a little above the natural size
    note: |
      The natural size is 5. Less than a stride more acts as output padding.
      y[0,0,0] = 1*1 + 500 = 501
      y[0,0,4] = 2*10 + 500 = 520
      y[0,0,6] = 500, as no tap reaches it
    op: ConvTranspose
    attributes: {strides: [3], output_shape: [7]}
    x: {shape: [1, 1, 2], data: [1, 2]}
    w: {shape: [1, 1, 2], data: [1, 10]}
    b: {shape: [1], data: [500]}
    y: {shape: [1, 1, 7], data: [501, 510, 500, 502, 520, 500, 500]}
    catches: [output-shape-ignored]

  - name: transposed on three axes
    note: |
      Copies overlap in depth, and leave a gap in width.
      y[0,0,1,0,0] = 1*5 + 100*2 = 205
      y[0,0,2,1,2] = 1000*7 = 7000
    op: ConvTranspose
    attributes: {strides: [1, 1, 2]}
    x: {shape: [1, 1, 2, 1, 2], data: [1, 10,  100, 1000]}
    w: {shape: [1, 1, 2, 2, 1], data: [2,  3,  5,  7]}
    y:
      shape: [1, 1, 3, 2, 3]
      data: [   2,    0,   20,
                3,    0,   30,
              205,    0, 2050,
              307,    0, 3070,
              500,    0, 5000,
              700,    0, 7000]
    catches: [kernel-flipped, overlap-overwritten, axes-mixed-up]
