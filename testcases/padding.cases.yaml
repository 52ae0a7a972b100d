# Conv's zero border: its order, its sides and the sizes that auto_pad gives. In a note each product
# is input*weight, and the bias comes last. Weights that are powers of ten show in the digits of a
# result which input met which tap.
cases:
  - name: a pad at the beginning
    note: |
      A causal conv: output o sees no input after o.
      y[0,0,0] = 0*1 + 0*10 + 1*100 = 100
      y[0,0,3] = 2*1 + 3*10 + 4*100 = 432
    op: Conv
    attributes: {pads: [2, 0]}
    x: {shape: [1, 1, 4], data: [1, 2, 3, 4]}
    w: {shape: [1, 1, 3], data: [1, 10, 100]}
    y: {shape: [1, 1, 4], data: [100, 210, 321, 432]}
    catches: [pads-ends-swapped, pads-symmetrised, pads-ignored]

  - name: a pad at the end
    note: |
      The first window is whole; the last holds two zeros.
      y[0,0,0] = 1*1 + 2*10 + 3*100 = 321
      y[0,0,3] = 4*1 + 0*10 + 0*100 = 4
    op: Conv
    attributes: {pads: [0, 2]}
    x: {shape: [1, 1, 4], data: [1, 2, 3, 4]}
    w: {shape: [1, 1, 3], data: [1, 10, 100]}
    y: {shape: [1, 1, 4], data: [321, 432, 43, 4]}
    catches: [pads-ends-swapped, pads-shifted]

  - name: the border is zero
    note: |
      A reflected, repeated or wrapped border would put 3, 2 or 7 in the last digit of the first
      output.
      y[0,0,0] = 0*1 + 2*10 + 3*100 = 320
      y[0,0,3] = 5*1 + 7*10 + 0*100 = 75
    op: Conv
    attributes: {pads: [1, 1]}
    x: {shape: [1, 1, 4], data: [2, 3, 5, 7]}
    w: {shape: [1, 1, 3], data: [1, 10, 100]}
    y: {shape: [1, 1, 4], data: [320, 532, 753, 75]}
    catches: [pad-mode, pads-ignored]

  - name: pads list all begins and then all ends
    note: |
      Top 1, left 2, bottom 0, right 1.
      y[0,0,0,1] = 0*1 + 0*2 + 0*3 + 1*4 = 4
      y[0,0,1,4] = 3*1 + 0*2 + 6*3 + 0*4 = 21
    op: Conv
    attributes: {pads: [1, 2, 0, 1]}
    x: {shape: [1, 1, 2, 3], data: [1, 2, 3,  4, 5, 6]}
    w: {shape: [1, 1, 2, 2], data: [1, 2,  3, 4]}
    y: {shape: [1, 1, 2, 5], data: [0, 4, 11, 18, 9,  0, 18, 37, 47, 21]}
    catches: [pads-order, pads-ends-swapped, axes-mixed-up]

  - name: pads on rows only
    note: |
      Top and bottom, though read as pairs the list would mean top and left.
      y[0,0,0,0] = 0*1 + 0*2 + 1*3 + 2*4 = 11
      y[0,0,2,1] = 5*1 + 6*2 + 0*3 + 0*4 = 17
    op: Conv
    attributes: {pads: [1, 0, 1, 0]}
    x: {shape: [1, 1, 2, 3], data: [1, 2, 3,  4, 5, 6]}
    w: {shape: [1, 1, 2, 2], data: [1, 2,  3, 4]}
    y: {shape: [1, 1, 3, 2], data: [11, 18,  37, 47,  14, 17]}
    catches: [pads-order, axes-mixed-up]

  - name: pads on three axes
    note: |
      One plane in front and one column on the right.
      y[0,0,0,0,0] = 0*1 + 0*10 + 1*100 + 2*1000 = 2100
      y[0,0,1,0,1] = 2*1 + 0*10 + 4*100 + 0*1000 = 402
    op: Conv
    attributes: {pads: [1, 0, 0, 0, 0, 1]}
    x: {shape: [1, 1, 2, 1, 2], data: [1, 2,  3, 4]}
    w: {shape: [1, 1, 2, 1, 2], data: [1, 10,  100, 1000]}
    y: {shape: [1, 1, 2, 1, 2], data: [2100, 200,  4321, 402]}
    catches: [pads-order, pads-ends-swapped]

  - name: a pad wider than the kernel
    note: |
      Windows that lie wholly in the border hold the bias.
      y[0,0,0] = 0*1 + 0*10 + 500 = 500
      y[0,0,2] = 0*1 + 1*10 + 500 = 510
      y[0,0,4] = 2*1 + 0*10 + 500 = 502
    op: Conv
    attributes: {pads: [3, 1]}
    x: {shape: [1, 1, 2], data: [1, 2]}
    w: {shape: [1, 1, 2], data: [1, 10]}
    b: {shape: [1], data: [500]}
    y: {shape: [1, 1, 5], data: [500, 500, 510, 521, 502]}
    catches: [pads-shifted, bias-dropped]

  - name: a kernel longer than the input
    note: |
      The pads make room for it.
      y[0,0,0] = 0*1 + 1*10 + 2*100 + 0*1000 = 210
      y[0,0,1] = 1*1 + 2*10 + 0*100 + 0*1000 = 21
    op: Conv
    attributes: {pads: [1, 2]}
    x: {shape: [1, 1, 2], data: [1, 2]}
    w: {shape: [1, 1, 4], data: [1, 10, 100, 1000]}
    y: {shape: [1, 1, 2], data: [210, 21]}
    catches: [kernel-flipped, pads-ends-swapped]

  - name: symmetric pads with a stride
    note: |
      PyTorch's padding=1. Windows start at -1, 1 and 3, and the end pad is never reached.
      y[0,0,0] = 0*1 + 1*10 + 2*100 = 210
      y[0,0,2] = 4*1 + 5*10 + 6*100 = 654
    op: Conv
    attributes: {strides: [2], pads: [1, 1]}
    x: {shape: [1, 1, 6], data: [1, 2, 3, 4, 5, 6]}
    w: {shape: [1, 1, 3], data: [1, 10, 100]}
    y: {shape: [1, 1, 3], data: [210, 432, 654]}
    catches: [pads-shifted]

  - name: same-upper with a stride starts one later
    note: |
      TensorFlow's SAME has the size of the case above and other values: the total (3-1)*2 + 3 - 6 =
      1 goes to the end.
      y[0,0,0] = 1*1 + 2*10 + 3*100 = 321
      y[0,0,2] = 5*1 + 6*10 + 0*100 = 65
    op: Conv
    attributes: {auto_pad: SAME_UPPER, strides: [2]}
    x: {shape: [1, 1, 6], data: [1, 2, 3, 4, 5, 6]}
    w: {shape: [1, 1, 3], data: [1, 10, 100]}
    y: {shape: [1, 1, 3], data: [321, 543, 65]}
    catches: [pads-shifted, odd-pad-side, same-ignores-stride]

  - name: same-upper puts the odd pad at the end
    note: |
      A total of 1 on each axis: bottom and right.
      y[0,0,0,0] = 1*1 + 2*10 + 4*100 + 5*1000 = 5421
      y[0,0,1,2] = 6*1 + 0*10 + 0*100 + 0*1000 = 6
    op: Conv
    attributes: {auto_pad: SAME_UPPER}
    x: {shape: [1, 1, 2, 3], data: [1, 2, 3,  4, 5, 6]}
    w: {shape: [1, 1, 2, 2], data: [1, 10,  100, 1000]}
    y: {shape: [1, 1, 2, 3], data: [5421, 6532, 603,  54, 65, 6]}
    catches: [odd-pad-side, auto-pad-ignored, pads-symmetrised]

  - name: same-lower puts the odd pad at the beginning
    note: |
      A total of 1 on each axis: top and left.
      y[0,0,0,0] = 0*1 + 0*10 + 0*100 + 1*1000 = 1000
      y[0,0,1,2] = 2*1 + 3*10 + 5*100 + 6*1000 = 6532
    op: Conv
    attributes: {auto_pad: SAME_LOWER}
    x: {shape: [1, 1, 2, 3], data: [1, 2, 3,  4, 5, 6]}
    w: {shape: [1, 1, 2, 2], data: [1, 10,  100, 1000]}
    y: {shape: [1, 1, 2, 3], data: [1000, 2100, 3200,  4010, 5421, 6532]}
    catches: [odd-pad-side, auto-pad-ignored, pad-mode]

  - name: same rounds the size up
    note: |
      ceil(5/2) = 3 outputs; the total (3-1)*2 + 4 - 5 = 3 is split 2 and 1.
      y[0,0,0] = 0*1 + 0*10 + 1*100 + 2*1000 = 2100
      y[0,0,2] = 3*1 + 4*10 + 5*100 + 0*1000 = 543
    op: Conv
    attributes: {auto_pad: SAME_LOWER, strides: [2]}
    x: {shape: [1, 1, 5], data: [1, 2, 3, 4, 5]}
    w: {shape: [1, 1, 4], data: [1, 10, 100, 1000]}
    y: {shape: [1, 1, 3], data: [2100, 4321, 543]}
    catches: [odd-pad-side, auto-pad-ignored]

  - name: same has its own total on each axis
    note: |
      Rows: (3-1)*1 + 2 - 3 = 1, at the bottom. Columns: (2-1)*2 + 3 - 4 = 1, on the right.
      y[0,0,0,0] = 1*1 + 2*2 + 3*3 + 5*5 + 6*7 + 7*11 = 158
      y[0,0,2,1] = 11*1 + 12*2 + 0*3 + 0*5 + 0*7 + 0*11 = 35
    op: Conv
    attributes: {auto_pad: SAME_UPPER, strides: [1, 2]}
    x: {shape: [1, 1, 3, 4], data: [1, 2, 3, 4,  5, 6, 7, 8,  9, 10, 11, 12]}
    w: {shape: [1, 1, 2, 3], data: [1, 2, 3,  5, 7, 11]}
    y: {shape: [1, 1, 3, 2], data: [158, 102,  274, 162,  62, 35]}
    catches: [same-ignores-stride, axes-mixed-up]
