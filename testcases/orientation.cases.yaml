# Which way the kernel faces, and which axis is which. In a note each product is input*weight, and
# the bias comes last.
cases:
  - name: one window
    note: |
      Conv is cross-correlation: the kernel lies on the window as written.
      y[0,0,0,0] = 1*1 + 2*2 + 4*3 + 5*4 = 37
    op: Conv
    x: {shape: [1, 1, 2, 2], data: [1, 2,  4, 5]}
    w: {shape: [1, 1, 2, 2], data: [1, 2,  3, 4]}
    y: {shape: [1, 1, 1, 1], data: [37]}
    catches: [kernel-flipped, kernel-transposed]

  - name: one window with the kernel reversed
    note: |
      What a true convolution would give for the kernel [1,2;3,4].
      y[0,0,0,0] = 1*4 + 2*3 + 4*2 + 5*1 = 23
    op: Conv
    x: {shape: [1, 1, 2, 2], data: [1, 2,  4, 5]}
    w: {shape: [1, 1, 2, 2], data: [4, 3,  2, 1]}
    y: {shape: [1, 1, 1, 1], data: [23]}
    catches: [kernel-flipped]

  - name: one window with a bias
    note: |
      The bias is added once, after the sum.
      y[0,0,0,0] = 1*1 + 2*2 + 4*3 + 5*4 + 2 = 39
    op: Conv
    x: {shape: [1, 1, 2, 2], data: [1, 2,  4, 5]}
    w: {shape: [1, 1, 2, 2], data: [1, 2,  3, 4]}
    b: {shape: [1], data: [2]}
    y: {shape: [1, 1, 1, 1], data: [39]}
    catches: [bias-dropped, bias-repeated]

  - name: one window with a bias and the kernel reversed
    note: |
      The bias moves both orientations alike: 39 and 25 for 37 and 23.
      y[0,0,0,0] = 1*4 + 2*3 + 4*2 + 5*1 + 2 = 25
    op: Conv
    x: {shape: [1, 1, 2, 2], data: [1, 2,  4, 5]}
    w: {shape: [1, 1, 2, 2], data: [4, 3,  2, 1]}
    b: {shape: [1], data: [2]}
    y: {shape: [1, 1, 1, 1], data: [25]}
    catches: [kernel-flipped, bias-dropped]

  - name: four windows
    note: |
      A step right adds 1 to every input and so 1+2+3+4 to the sum; a step down adds three times
      that.
      y[0,0,0,0] = 1*1 + 2*2 + 4*3 + 5*4 = 37
      y[0,0,1,1] = 5*1 + 6*2 + 8*3 + 9*4 = 77
    op: Conv
    x: {shape: [1, 1, 3, 3], data: [1, 2, 3,  4, 5, 6,  7, 8, 9]}
    w: {shape: [1, 1, 2, 2], data: [1, 2,  3, 4]}
    y: {shape: [1, 1, 2, 2], data: [37, 47,  67, 77]}
    catches: [kernel-flipped, kernel-transposed]

  - name: four windows with the kernel reversed
    note: |
      The steps between outputs are the same as without the reversal; only the values differ.
      y[0,0,0,0] = 1*4 + 2*3 + 4*2 + 5*1 = 23
      y[0,0,1,1] = 5*4 + 6*3 + 8*2 + 9*1 = 63
    op: Conv
    x: {shape: [1, 1, 3, 3], data: [1, 2, 3,  4, 5, 6,  7, 8, 9]}
    w: {shape: [1, 1, 2, 2], data: [4, 3,  2, 1]}
    y: {shape: [1, 1, 2, 2], data: [23, 33,  53, 63]}
    catches: [kernel-flipped]

  - name: a difference kernel takes the right sample from the left
    note: |
      A rising input gives negative outputs. A flip changes every sign.
      y[0,0,0] = 1*1 + 4*0 + 9*(-1) = -8
      y[0,0,1] = 4*1 + 9*0 + 16*(-1) = -12
      y[0,0,2] = 9*1 + 16*0 + 25*(-1) = -16
    op: Conv
    x: {shape: [1, 1, 5], data: [1, 4, 9, 16, 25]}
    w: {shape: [1, 1, 3], data: [1, 0, -1]}
    y: {shape: [1, 1, 3], data: [-8, -12, -16]}
    catches: [kernel-flipped]

  - name: a wide kernel on a wide input
    note: |
      Kernel and input are both longer along the last axis, so exchanging the axes changes the size.
      y[0,0,0,0] = 1*1 + 2*2 + 3*3 + 5*5 + 6*7 + 7*11 = 158
      y[0,0,1,1] = 6*1 + 7*2 + 8*3 + 10*5 + 11*7 + 12*11 = 303
    op: Conv
    x: {shape: [1, 1, 3, 4], data: [1, 2, 3, 4,  5, 6, 7, 8,  9, 10, 11, 12]}
    w: {shape: [1, 1, 2, 3], data: [1, 2, 3,  5, 7, 11]}
    y: {shape: [1, 1, 2, 2], data: [158, 187,  274, 303]}
    catches: [kernel-flipped, kernel-transposed]

  - name: a tall kernel slides along rows
    note: |
      A 3x1 kernel never mixes columns.
      y[0,0,0,0] = 1*1 + 3*10 + 5*100 = 531
      y[0,0,1,1] = 4*1 + 6*10 + 8*100 = 864
    op: Conv
    x: {shape: [1, 1, 4, 2], data: [1, 2,  3, 4,  5, 6,  7, 8]}
    w: {shape: [1, 1, 3, 1], data: [1,  10,  100]}
    y: {shape: [1, 1, 2, 2], data: [531, 642,  753, 864]}
    catches: [kernel-flipped]

  - name: an impulse reads the kernel backwards
    note: |
      The first window meets the impulse with its last tap, so the output is the kernel reversed.
      y[0,0,0,0] = 0*1 + 0*2 + 0*3 + 0*5 + 0*7 + 1*11 = 11
      y[0,0,1,2] = 1*1 + 0*2 + 0*3 + 0*5 + 0*7 + 0*11 = 1
    op: Conv
    x: {shape: [1, 1, 3, 5], data: [0, 0, 0, 0, 0,  0, 0, 1, 0, 0,  0, 0, 0, 0, 0]}
    w: {shape: [1, 1, 2, 3], data: [1, 2, 3,  5, 7, 11]}
    y: {shape: [1, 1, 2, 3], data: [11, 7, 5,  3, 2, 1]}
    catches: [kernel-flipped]

  - name: an impulse stamps the kernel forwards
    note: |
      ConvTranspose copies the kernel to where the impulse is, as written.
      y[0,0,0,1] = 0*2 + 1*1 = 1
      y[0,0,1,3] = 1*11 = 11
    op: ConvTranspose
    x: {shape: [1, 1, 1, 2], data: [0, 1]}
    w: {shape: [1, 1, 2, 3], data: [1, 2, 3,  5, 7, 11]}
    y: {shape: [1, 1, 2, 4], data: [0, 1, 2, 3,  0, 5, 7, 11]}
    catches: [kernel-flipped, kernel-transposed]

  - name: three axes keep their order
    note: |
      Depth, height and width have different sizes, and all eight taps differ.
      y[0,0,0,0,0] = 1*1 + 2*2 + 5*3 + 6*5 + 13*7 + 14*11 + 17*13 + 18*17 = 822
      y[0,0,0,1,2] = 7*1 + 8*2 + 11*3 + 12*5 + 19*7 + 20*11 + 23*13 + 24*17 = 1176
    op: Conv
    x:
      shape: [1, 1, 2, 3, 4]
      data: [ 1,  2,  3,  4,
              5,  6,  7,  8,
              9, 10, 11, 12,
             13, 14, 15, 16,
             17, 18, 19, 20,
             21, 22, 23, 24]
    w: {shape: [1, 1, 2, 2, 2], data: [1, 2,  3, 5,  7, 11,  13, 17]}
    y: {shape: [1, 1, 1, 2, 3], data: [822, 881, 940,  1058, 1117, 1176]}
    catches: [kernel-flipped, kernel-transposed]

  - name: four spatial axes
    note: |
      The kernel spans the first and the last axis, and slides along the third.
      y[0,0,0,0,0,0] = 1*1 + 2*10 + 7*100 + 8*1000 = 8721
      y[0,0,0,0,2,0] = 5*1 + 6*10 + 11*100 + 12*1000 = 13165
    op: Conv
    x: {shape: [1, 1, 2, 1, 3, 2], data: [1, 2,  3, 4,  5, 6,  7, 8,  9, 10,  11, 12]}
    w: {shape: [1, 1, 2, 1, 1, 2], data: [1, 10,  100, 1000]}
    y: {shape: [1, 1, 1, 1, 3, 1], data: [8721,  10943,  13165]}
    catches: [kernel-flipped]
