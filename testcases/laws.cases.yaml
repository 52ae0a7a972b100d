# Worked values for the laws that `convcheck laws` tests. T is a node without its bias, and T* the
# other operator with the same weights. In a note each product is input*weight, and the bias comes
# last.
cases:
  - name: affine, first input
    note: |
      X1 gives 3.
      y[0,0,0,0] = 1*1 + 0*0 + 0*0 + 0*0 + 2 = 3
    op: Conv
    x: {shape: [1, 1, 2, 2], data: [1, 0,  0, 0]}
    w: {shape: [1, 1, 2, 2], data: [1, 0,  0, 0]}
    b: {shape: [1], data: [2]}
    y: {shape: [1, 1, 1, 1], data: [3]}

  - name: affine, second input
    note: |
      X2 gives 2.
      y[0,0,0,0] = 0*1 + 0*0 + 0*0 + 1*0 + 2 = 2
    op: Conv
    x: {shape: [1, 1, 2, 2], data: [0, 0,  0, 1]}
    w: {shape: [1, 1, 2, 2], data: [1, 0,  0, 0]}
    b: {shape: [1], data: [2]}
    y: {shape: [1, 1, 1, 1], data: [2]}

  - name: affine, the sum of the inputs
    note: |
      X1 + X2 gives 3, not 3 + 2: with a bias the node is not additive.
      y[0,0,0,0] = 1*1 + 0*0 + 0*0 + 1*0 + 2 = 3
    op: Conv
    x: {shape: [1, 1, 2, 2], data: [1, 0,  0, 1]}
    w: {shape: [1, 1, 2, 2], data: [1, 0,  0, 0]}
    b: {shape: [1], data: [2]}
    y: {shape: [1, 1, 1, 1], data: [3]}

  - name: affine, twice the first input
    note: |
      2*X1 gives 4, not 2*3.
      y[0,0,0,0] = 2*1 + 0*0 + 0*0 + 0*0 + 2 = 4
    op: Conv
    x: {shape: [1, 1, 2, 2], data: [2, 0,  0, 0]}
    w: {shape: [1, 1, 2, 2], data: [1, 0,  0, 0]}
    b: {shape: [1], data: [2]}
    y: {shape: [1, 1, 1, 1], data: [4]}

  - name: affine, zero
    note: |
      Zero maps to the bias.
      y[0,0,0,0] = 0*1 + 0*0 + 0*0 + 0*0 + 2 = 2
    op: Conv
    x: {shape: [1, 1, 2, 2], data: [0, 0,  0, 0]}
    w: {shape: [1, 1, 2, 2], data: [1, 0,  0, 0]}
    b: {shape: [1], data: [2]}
    y: {shape: [1, 1, 1, 1], data: [2]}
    catches: [bias-dropped]

  - name: adjoint, forwards
    note: |
      With Y all ones, <TX, Y> is the sum of these outputs: 6*10 = 60.
      y[0,0,0,0] = 1*1 + 1*2 + 1*3 + 1*4 = 10
    op: Conv
    x: {shape: [1, 1, 3, 4], data: [1, 1, 1, 1,  1, 1, 1, 1,  1, 1, 1, 1]}
    w: {shape: [1, 1, 2, 2], data: [1, 2,  3, 4]}
    y: {shape: [1, 1, 2, 3], data: [10, 10, 10,  10, 10, 10]}

  - name: adjoint, backwards
    note: |
      With X all ones, <X, T*Y> is the sum of these outputs: 9 + 30 + 21 = 60.
      y[0,0,0,1] = 1*2 + 1*1 = 3
      y[0,0,1,1] = 1*4 + 1*3 + 1*2 + 1*1 = 10
    op: ConvTranspose
    x: {shape: [1, 1, 2, 3], data: [1, 1, 1,  1, 1, 1]}
    w: {shape: [1, 1, 2, 2], data: [1, 2,  3, 4]}
    y: {shape: [1, 1, 3, 4], data: [1, 3, 3, 2,  4, 10, 10, 6,  3, 7, 7, 4]}
    catches: [kernel-flipped]

  - name: adjoint, as a Conv
    note: |
      At stride 1, T* is a Conv with the kernel reversed and pads of span - 1 - 0 = 1.
      y[0,0,0,1] = 0*4 + 0*3 + 1*2 + 1*1 = 3
      y[0,0,1,1] = 1*4 + 1*3 + 1*2 + 1*1 = 10
    op: Conv
    attributes: {pads: [1, 1, 1, 1]}
    x: {shape: [1, 1, 2, 3], data: [1, 1, 1,  1, 1, 1]}
    w: {shape: [1, 1, 2, 2], data: [4, 3,  2, 1]}
    y: {shape: [1, 1, 3, 4], data: [1, 3, 3, 2,  4, 10, 10, 6,  3, 7, 7, 4]}
    catches: [kernel-flipped]

  - name: injective, a non-zero input with a zero output
    note: |
      The last row and column never meet a non-zero weight.
      y[0,0,0,0] = 0*1 + 0*0 + 0*0 + 0*0 = 0
      y[0,0,1,1] = 0*1 + 2*0 + 4*0 + 5*0 = 0
    op: Conv
    x: {shape: [1, 1, 3, 3], data: [0, 0, 1,  0, 0, 2,  3, 4, 5]}
    w: {shape: [1, 1, 2, 2], data: [1, 0,  0, 0]}
    y: {shape: [1, 1, 2, 2], data: [0, 0,  0, 0]}
    catches: [kernel-flipped]

  - name: shift, an impulse on the stride grid
    note: |
      The first window sees it.
      y[0,0,0,0] = 1*1 + 0*0 + 0*0 + 0*0 = 1
    op: Conv
    attributes: {strides: [2, 2]}
    x: {shape: [1, 1, 4, 4], data: [1, 0, 0, 0,  0, 0, 0, 0,  0, 0, 0, 0,  0, 0, 0, 0]}
    w: {shape: [1, 1, 2, 2], data: [1, 0,  0, 0]}
    y: {shape: [1, 1, 2, 2], data: [1, 0,  0, 0]}

  - name: shift, the impulse one column on
    note: |
      A shift by less than the stride does not move the output: it erases it.
      y[0,0,0,0] = 0*1 + 1*0 + 0*0 + 0*0 = 0
    op: Conv
    attributes: {strides: [2, 2]}
    x: {shape: [1, 1, 4, 4], data: [0, 1, 0, 0,  0, 0, 0, 0,  0, 0, 0, 0,  0, 0, 0, 0]}
    w: {shape: [1, 1, 2, 2], data: [1, 0,  0, 0]}
    y: {shape: [1, 1, 2, 2], data: [0, 0,  0, 0]}

  - name: shift, a repeated border
    note: |
      X is a 3x3 with a 1 at (0,2), inside a repeated border of 1. The identity kernel returns its
      four ones.
      y[0,0,0,3] = 1*1 = 1
      y[0,0,1,4] = 1*1 = 1
    op: Conv
    x:
      shape: [1, 1, 5, 5]
      data: [0, 0, 0, 1, 1,
             0, 0, 0, 1, 1,
             0, 0, 0, 0, 0,
             0, 0, 0, 0, 0,
             0, 0, 0, 0, 0]
    w: {shape: [1, 1, 1, 1], data: [1]}
    y:
      shape: [1, 1, 5, 5]
      data: [0, 0, 0, 1, 1,
             0, 0, 0, 1, 1,
             0, 0, 0, 0, 0,
             0, 0, 0, 0, 0,
             0, 0, 0, 0, 0]

  - name: shift, a repeated border one column on
    note: |
      Shifted right, the 1 leaves the 3x3 before the border is made. A shift of the output above
      would have kept two ones.
      y[0,0,0,4] = 0*1 = 0
    op: Conv
    x:
      shape: [1, 1, 5, 5]
      data: [0, 0, 0, 0, 0,
             0, 0, 0, 0, 0,
             0, 0, 0, 0, 0,
             0, 0, 0, 0, 0,
             0, 0, 0, 0, 0]
    w: {shape: [1, 1, 1, 1], data: [1]}
    y:
      shape: [1, 1, 5, 5]
      data: [0, 0, 0, 0, 0,
             0, 0, 0, 0, 0,
             0, 0, 0, 0, 0,
             0, 0, 0, 0, 0,
             0, 0, 0, 0, 0]

  - name: shift, a border of one
    note: |
      The same 3x3 with a border of zeros. `convcheck laws` shows it with a repeated border too.
      y[0,0,1,3] = 1*1 = 1
    op: Conv
    attributes: {pads: [1, 1, 1, 1]}
    x: {shape: [1, 1, 3, 3], data: [0, 0, 1,  0, 0, 0,  0, 0, 0]}
    w: {shape: [1, 1, 1, 1], data: [1]}
    y:
      shape: [1, 1, 5, 5]
      data: [0, 0, 0, 0, 0,
             0, 0, 0, 1, 0,
             0, 0, 0, 0, 0,
             0, 0, 0, 0, 0,
             0, 0, 0, 0, 0]
