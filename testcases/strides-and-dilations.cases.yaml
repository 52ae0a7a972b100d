# A stride moves the window, and a dilation spreads its taps. In a note each product is
# input*weight, and the bias comes last. Weights that are powers of ten show in the digits of a
# result which input met which tap.
cases:
  - name: a stride skips windows
    note: |
      Windows start at 0, 2 and 4.
      y[0,0,0] = 1*1 + 2*10 = 21
      y[0,0,2] = 5*1 + 6*10 = 65
    op: Conv
    attributes: {strides: [2]}
    x: {shape: [1, 1, 7], data: [1, 2, 3, 4, 5, 6, 7]}
    w: {shape: [1, 1, 2], data: [1, 10]}
    y: {shape: [1, 1, 3], data: [21, 43, 65]}
    catches: [stride-ignored, stride-dilation-swapped]

  - name: a partial window is dropped
    note: |
      floor((6-3)/2) + 1 = 2 outputs: the 6 is never read.
      y[0,0,0] = 1*1 + 2*10 + 3*100 = 321
      y[0,0,1] = 3*1 + 4*10 + 5*100 = 543
    op: Conv
    attributes: {strides: [2]}
    x: {shape: [1, 1, 6], data: [1, 2, 3, 4, 5, 6]}
    w: {shape: [1, 1, 3], data: [1, 10, 100]}
    y: {shape: [1, 1, 2], data: [321, 543]}
    catches: [size-rounded-up]

  - name: a stride longer than the kernel
    note: |
      Windows start at 0, 3 and 6, with an unread input after each.
      y[0,0,0] = 1*1 + 2*10 = 21
      y[0,0,2] = 7*1 + 8*10 = 87
    op: Conv
    attributes: {strides: [3]}
    x: {shape: [1, 1, 9], data: [1, 2, 3, 4, 5, 6, 7, 8, 9]}
    w: {shape: [1, 1, 2], data: [1, 10]}
    y: {shape: [1, 1, 3], data: [21, 54, 87]}
    catches: [stride-ignored, size-rounded-up]

  - name: strides differ by axis
    note: |
      Every row, and every third column.
      y[0,0,0,0] = 1*1 + 2*2 + 6*3 + 7*4 = 51
      y[0,0,1,1] = 9*1 + 10*2 + 14*3 + 15*4 = 131
    op: Conv
    attributes: {strides: [1, 3]}
    x: {shape: [1, 1, 3, 5], data: [1, 2, 3, 4, 5,  6, 7, 8, 9, 10,  11, 12, 13, 14, 15]}
    w: {shape: [1, 1, 2, 2], data: [1, 2,  3, 4]}
    y: {shape: [1, 1, 2, 2], data: [51, 81,  101, 131]}
    catches: [axes-mixed-up, stride-ignored]

  - name: a dilation spreads the taps
    note: |
      Three taps span (3-1)*2 + 1 = 5 inputs.
      y[0,0,0] = 1*1 + 3*10 + 5*100 = 531
      y[0,0,2] = 3*1 + 5*10 + 7*100 = 753
    op: Conv
    attributes: {dilations: [2]}
    x: {shape: [1, 1, 7], data: [1, 2, 3, 4, 5, 6, 7]}
    w: {shape: [1, 1, 3], data: [1, 10, 100]}
    y: {shape: [1, 1, 3], data: [531, 642, 753]}
    catches: [dilation-ignored, stride-dilation-swapped]

  - name: dilations differ by axis
    note: |
      The kernel spans 2 rows and 4 columns.
      y[0,0,0,0] = 1*1 + 4*2 + 6*3 + 9*4 = 63
      y[0,0,1,1] = 7*1 + 10*2 + 12*3 + 15*4 = 123
    op: Conv
    attributes: {dilations: [1, 3]}
    x: {shape: [1, 1, 3, 5], data: [1, 2, 3, 4, 5,  6, 7, 8, 9, 10,  11, 12, 13, 14, 15]}
    w: {shape: [1, 1, 2, 2], data: [1, 2,  3, 4]}
    y: {shape: [1, 1, 2, 2], data: [63, 73,  113, 123]}
    catches: [axes-mixed-up, dilation-ignored]

  - name: a stride and a dilation together
    note: |
      Windows start at 0, 2 and 4, with their taps 3 apart.
      y[0,0,0] = 1*1 + 4*10 = 41
      y[0,0,2] = 5*1 + 8*10 = 85
    op: Conv
    attributes: {strides: [2], dilations: [3]}
    x: {shape: [1, 1, 9], data: [1, 2, 3, 4, 5, 6, 7, 8, 9]}
    w: {shape: [1, 1, 2], data: [1, 10]}
    y: {shape: [1, 1, 3], data: [41, 63, 85]}
    catches: [stride-dilation-swapped, stride-ignored, dilation-ignored]

  - name: pads are not dilated
    note: |
      The first window starts at -1 and reads positions -1, 1 and 3.
      y[0,0,0] = 0*1 + 2*10 + 4*100 = 420
      y[0,0,3] = 3*1 + 5*10 + 0*100 = 53
    op: Conv
    attributes: {dilations: [2], pads: [1, 2]}
    x: {shape: [1, 1, 5], data: [1, 2, 3, 4, 5]}
    w: {shape: [1, 1, 3], data: [1, 10, 100]}
    y: {shape: [1, 1, 4], data: [420, 531, 42, 53]}
    catches: [dilation-ignored, pads-ends-swapped]

  - name: every attribute at once
    note: |
      Rows step by 2 from -1 with adjacent taps; columns step by 1 from 0 with taps 3 apart.
      y[0,0,0,0] = 0*1 + 0*2 + 1*3 + 4*5 + 100 = 123
      y[0,1,1,2] = 28*7 + 0*11 + 33*13 + 0*17 + 200 = 825
    op: Conv
    attributes: {group: 2, strides: [2, 1], dilations: [1, 3], pads: [1, 0, 0, 1]}
    x:
      shape: [1, 2, 4, 5]
      data: [ 1,  2,  3,  4,  5,
              6,  7,  8,  9, 10,
             11, 12, 13, 14, 15,
             16, 17, 18, 19, 20,
             21, 22, 23, 24, 25,
             26, 27, 28, 29, 30,
             31, 32, 33, 34, 35,
             36, 37, 38, 39, 40]
    w: {shape: [2, 1, 2, 2], data: [1, 2,  3, 5,  7, 11,  13, 17]}
    b: {shape: [2], data: [100, 200]}
    y:
      shape: [1, 2, 2, 3]
      data: [ 123,  131,  109,
              227,  238,  147,
              881,  911,  499,
             1682, 1730,  825]
    catches: [stride-dilation-swapped, axes-mixed-up, pads-order, group-offset-lost]

  - name: strides on three axes
    note: |
      Planes 0 and 2, and columns 0 and 3.
      y[0,0,0,0,0] = 1*1 + 5*100 = 501
      y[0,0,1,0,1] = 20*1 + 24*100 = 2420
    op: Conv
    attributes: {strides: [2, 1, 3]}
    x:
      shape: [1, 1, 3, 2, 4]
      data: [ 1,  2,  3,  4,
              5,  6,  7,  8,
              9, 10, 11, 12,
             13, 14, 15, 16,
             17, 18, 19, 20,
             21, 22, 23, 24]
    w: {shape: [1, 1, 1, 2, 1], data: [1,  100]}
    y: {shape: [1, 1, 2, 1, 2], data: [501, 804,  2117, 2420]}
    catches: [axes-mixed-up, stride-ignored]

  - name: a transposed stride spaces the copies
    note: |
      Copies of the kernel start at 0, 3 and 6.
      y[0,0,1] = 1*10 = 10
      y[0,0,2] = 0, as no tap reaches it
      y[0,0,7] = 3*10 = 30
    op: ConvTranspose
    attributes: {strides: [3]}
    x: {shape: [1, 1, 3], data: [1, 2, 3]}
    w: {shape: [1, 1, 2], data: [1, 10]}
    y: {shape: [1, 1, 8], data: [1, 10, 0, 2, 20, 0, 3, 30]}
    catches: [stride-ignored, stride-dilation-swapped]

  - name: a transposed dilation spreads the taps
    note: |
      Taps land 3 apart, so the copies of the two inputs interleave.
      y[0,0,2] = 0, as no tap reaches it
      y[0,0,3] = 1*10 = 10
      y[0,0,7] = 2*100 = 200
    op: ConvTranspose
    attributes: {dilations: [3]}
    x: {shape: [1, 1, 2], data: [1, 2]}
    w: {shape: [1, 1, 3], data: [1, 10, 100]}
    y: {shape: [1, 1, 8], data: [1, 2, 0, 10, 20, 0, 100, 200]}
    catches: [dilation-ignored, stride-dilation-swapped]

  - name: transposed strides and dilations differ by axis
    note: |
      Rows: 2*(2-1) + 2 = 4. Columns: 1*(3-1) + 3 = 5.
      y[0,0,0,2] = 1*2 + 3*1 = 5
      y[0,0,3,2] = 4*4 + 6*3 = 34
    op: ConvTranspose
    attributes: {strides: [2, 1], dilations: [1, 2]}
    x: {shape: [1, 1, 2, 3], data: [1, 2, 3,  4, 5, 6]}
    w: {shape: [1, 1, 2, 2], data: [1, 2,  3, 4]}
    y:
      shape: [1, 1, 4, 5]
      data: [ 1,  2,  5,  4,  6,
              3,  6, 13,  8, 12,
              4,  5, 14, 10, 12,
             12, 15, 34, 20, 24]
    catches: [axes-mixed-up, stride-dilation-swapped]
