# DeformConv: each tap reads X at its place plus its (y, x) offsets. In a note each product is
# input*weight, and x(y,x) is X interpolated at that position.
cases:
  - name: deformable, no offsets
    note: |
      Offsets of zero leave a Conv.
      y = 1*1 + 2*2 + 4*3 + 5*4 + 2 = 39
    op: DeformConv
    x: {shape: [1, 1, 2, 2], data: [1, 2,  4, 5]}
    w: {shape: [1, 1, 2, 2], data: [1, 2,  3, 4]}
    b: {shape: [1], data: [2]}
    offset: {shape: [1, 8, 1, 1], data: [0, 0,  0, 0,  0, 0,  0, 0]}
    y: {shape: [1, 1, 1, 1], data: [39]}
    catches: [kernel-flipped, kernel-transposed, bias-dropped]

  - name: deformable, y comes before x
    note: |
      The first tap moves by (0,1) onto the 2; read as (x, y), it would land on the 4.
      y = 2*1 + 2*2 + 4*3 + 5*4 = 38
    op: DeformConv
    x: {shape: [1, 1, 2, 2], data: [1, 2,  4, 5]}
    w: {shape: [1, 1, 2, 2], data: [1, 2,  3, 4]}
    offset: {shape: [1, 8, 1, 1], data: [0, 1,  0, 0,  0, 0,  0, 0]}
    y: {shape: [1, 1, 1, 1], data: [38]}
    catches: [offsets-swapped, kernel-flipped, kernel-transposed]

  - name: deformable, between elements and off the edge
    note: |
      One tap, with the y offsets of all four outputs and then their x offsets.
      x(0.5,0.25) = (1*0.75 + 2*0.25)/2 + (4*0.75 + 8*0.25)/2 = 3.125
      x(0,1.5) = 2*0.5 + 0*0.5 = 1, since X is 0 off the array
      x(-0.25,0) = 0*0.25 + 1*0.75 = 0.75
      x(2,1) = 0
      Each is multiplied by the weight 8.
    op: DeformConv
    x: {shape: [1, 1, 2, 2], data: [1, 2,  4, 8]}
    w: {shape: [1, 1, 1, 1], data: [8]}
    offset: {shape: [1, 2, 2, 2], data: [0.5, 0, -1.25, 1,  0.25, 0.5, 0, 0]}
    y: {shape: [1, 1, 2, 2], data: [25, 8,  6, 0]}
    catches: [offsets-swapped]

  - name: deformable, a mask and two offset groups
    note: |
      Channel 0 is read at (0,1) and halved; channel 1 is read at (1,0) and doubled.
      y[0,0] = 0.5*2*1 + 2*30*3 = 181
      y[0,1] = 0.5*2*5 + 2*30*7 = 425
    op: DeformConv
    attributes: {offset_group: 2, strides: [2, 2]}
    x: {shape: [1, 2, 2, 2], data: [1, 2, 3, 4,  10, 20, 30, 40]}
    w: {shape: [2, 2, 1, 1], data: [1, 3,  5, 7]}
    offset: {shape: [1, 4, 1, 1], data: [0, 1,  1, 0]}
    mask: {shape: [1, 2, 1, 1], data: [0.5, 2]}
    y: {shape: [1, 2, 1, 1], data: [181, 425]}
    catches: [offsets-swapped, weights-in-out-swapped]

  - name: deformable, pads, strides and dilations
    note: |
      Before their offsets, output 0's taps lie at x = -1 and 1, and output 1's at 1 and 3. The first
      moves out of the padding.
      y[0,0,0,0] = x(0,0.5)*1 + x(0,1)*10 = 1.5 + 20 = 21.5
      y[0,0,0,1] = x(0,1)*1 + x(0,2.5)*10 = 2 + 60 = 62
    op: DeformConv
    attributes: {pads: [0, 1, 0, 0], strides: [1, 2], dilations: [1, 2]}
    x: {shape: [1, 1, 1, 4], data: [1, 2, 4, 8]}
    w: {shape: [1, 1, 1, 2], data: [1, 10]}
    offset: {shape: [1, 4, 1, 2], data: [0, 0,  1.5, 0,  0, 0,  0, -0.5]}
    y: {shape: [1, 1, 1, 2], data: [21.5, 62]}
    catches: [offsets-swapped, kernel-flipped, dilation-ignored, stride-ignored]
