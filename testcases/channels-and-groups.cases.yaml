# How channels, groups, batches and biases are indexed. In a note each product is input*weight, and
# the bias comes last.
cases:
  - name: channels are summed over
    note: |
      Each input channel has its own kernel, and the kernel does not slide along channels.
      y[0,0,0] = 1*1 + 2*10 + 4*100 + 5*1000 = 5421
      y[0,0,1] = 2*1 + 3*10 + 5*100 + 6*1000 = 6532
    op: Conv
    x: {shape: [1, 2, 3], data: [1, 2, 3,  4, 5, 6]}
    w: {shape: [1, 2, 2], data: [1, 10,  100, 1000]}
    y: {shape: [1, 1, 2], data: [5421, 6532]}
    catches: [input-channels-reversed, input-channels-last, weights-channels-last]

  - name: each output channel has its own filter
    note: |
      The first axis of W counts output channels, and Y holds them one after another.
      y[0,0,0] = 1*1 + 2*10 = 21
      y[0,2,2] = 3*3 + 4*50 = 209
    op: Conv
    x: {shape: [1, 1, 4], data: [1, 2, 3, 4]}
    w: {shape: [3, 1, 2], data: [1, 10,  2, 30,  3, 50]}
    y: {shape: [1, 3, 3], data: [21, 32, 43,  62, 94, 126,  103, 156, 209]}
    catches: [output-channels-last, weights-channels-last]

  - name: pointwise weights are output by input
    note: |
      W is square here, so only the values show that its first axis is the output.
      y[0,0,0] = 1*1 + 4*10 = 41
      y[0,1,2] = 3*100 + 6*1000 = 6300
    op: Conv
    x: {shape: [1, 2, 3], data: [1, 2, 3,  4, 5, 6]}
    w: {shape: [2, 2, 1], data: [1,  10,  100,  1000]}
    y: {shape: [1, 2, 3], data: [41, 52, 63,  4100, 5200, 6300]}
    catches: [weights-in-out-swapped, input-channels-reversed]

  - name: three colours into two maps
    note: |
      Every axis of X, W and Y that channels-last would move has a size above 1.
      y[0,0,0,0] = 1*1 + 2*2 + 7*3 + 8*5 + 13*7 + 14*11 + 100 = 411
      y[0,1,1,1] = 5*(-1) + 6*4 + 11*(-6) + 12*8 + 17*9 + 18*(-10) + 200 = 222
    op: Conv
    x:
      shape: [1, 3, 2, 3]
      data: [ 1,  2,  3,
              4,  5,  6,
              7,  8,  9,
             10, 11, 12,
             13, 14, 15,
             16, 17, 18]
    w: {shape: [2, 3, 1, 2], data: [1, 2,  3, 5,  7, 11,  -1, 4,  -6, 8,  9, -10]}
    b: {shape: [2], data: [100, 200]}
    y: {shape: [1, 2, 2, 2], data: [411, 440,  498, 527,  206, 210,  218, 222]}
    catches: [input-channels-last, weights-channels-last, output-channels-last,
              input-channels-reversed, weights-in-out-swapped]

  - name: groups take consecutive channels
    note: |
      Map 0 sees channels 0 and 1; map 1 sees channels 2 and 3.
      y[0,0,0] = 1*1 + 3*10 = 31
      y[0,1,1] = 6*100 + 8*1000 = 8600
    op: Conv
    attributes: {group: 2}
    x: {shape: [1, 4, 2], data: [1, 2,  3, 4,  5, 6,  7, 8]}
    w: {shape: [2, 2, 1], data: [1,  10,  100,  1000]}
    y: {shape: [1, 2, 2], data: [31, 42,  7500, 8600]}
    catches: [groups-interleaved, group-offset-lost]

  - name: groups give consecutive maps
    note: |
      Depthwise with a multiplier of 2: maps 0 and 1 come from channel 0, maps 2 and 3 from channel
      1.
      y[0,1,2] = 3*10 = 30
      y[0,2,0] = 4*100 = 400
    op: Conv
    attributes: {group: 2}
    x: {shape: [1, 2, 3], data: [1, 2, 3,  4, 5, 6]}
    w: {shape: [4, 1, 1], data: [1,  10,  100,  1000]}
    y: {shape: [1, 4, 3], data: [1, 2, 3,  10, 20, 30,  400, 500, 600,  4000, 5000, 6000]}
    catches: [groups-interleaved, group-offset-lost]

  - name: depthwise
    note: |
      With as many groups as channels, no two channels meet.
      y[0,0,0,0] = 1*1 + 2*2 = 5
      y[0,2,1,1] = 17*7 + 18*11 = 317
    op: Conv
    attributes: {group: 3}
    x:
      shape: [1, 3, 2, 3]
      data: [ 1,  2,  3,
              4,  5,  6,
              7,  8,  9,
             10, 11, 12,
             13, 14, 15,
             16, 17, 18]
    w: {shape: [3, 1, 1, 2], data: [1, 2,  3, 5,  7, 11]}
    y: {shape: [1, 3, 2, 2], data: [5, 8,  14, 17,  61, 69,  85, 93,  245, 263,  299, 317]}
    catches: [group-offset-lost, input-channels-reversed]

  - name: the bias is added once for all input channels
    note: |
      Three input channels, one bias.
      y[0,0,0] = 1*1 + 3*10 + 5*100 + 1000 = 1531
      y[0,0,1] = 2*1 + 4*10 + 6*100 + 1000 = 1642
    op: Conv
    x: {shape: [1, 3, 2], data: [1, 2,  3, 4,  5, 6]}
    w: {shape: [1, 3, 1], data: [1,  10,  100]}
    b: {shape: [1], data: [1000]}
    y: {shape: [1, 1, 2], data: [1531, 1642]}
    catches: [bias-repeated, bias-dropped]

  - name: the bias counts maps across groups
    note: |
      Map 2 is the first of its group, but takes bias 2.
      y[0,0,0] = 1*2 + 100 = 102
      y[0,2,0] = 3*5 + 300 = 315
    op: Conv
    attributes: {group: 2}
    x: {shape: [1, 2, 2], data: [1, 2,  3, 4]}
    w: {shape: [4, 1, 1], data: [2,  3,  5,  7]}
    b: {shape: [4], data: [100, 200, 300, 400]}
    y: {shape: [1, 4, 2], data: [102, 104,  203, 206,  315, 320,  421, 428]}
    catches: [bias-misindexed]

  - name: a batch shares weights and bias
    note: |
      The bias follows the map, whichever item of the batch it is in.
      y[0,1,0] = 1*2 + 2*20 + 200 = 242
      y[1,0,1] = 5*1 + 6*10 + 100 = 165
    op: Conv
    x: {shape: [2, 1, 3], data: [1, 2, 3,  4, 5, 6]}
    w: {shape: [2, 1, 2], data: [1, 10,  2, 20]}
    b: {shape: [2], data: [100, 200]}
    y: {shape: [2, 2, 2], data: [121, 132,  242, 264,  154, 165,  308, 330]}
    catches: [bias-misindexed]

  - name: without a bias there is no offset
    note: |
      Zeros map to zero in both maps, and the other outputs fix each scale.
      y[0,0,0] = 0*1 + 0*10 = 0
      y[0,1,3] = 3*2 + 7*(-30) = -204
    op: Conv
    x: {shape: [1, 1, 5], data: [0, 0, 1, 3, 7]}
    w: {shape: [2, 1, 2], data: [1, 10,  2, -30]}
    y: {shape: [1, 2, 4], data: [0, 10, 31, 73,  0, -30, -88, -204]}
    catches: [bias-extra, channels-rescaled]

  - name: transposed weights are input by output
    note: |
      The operands of the pointwise Conv above, with another result: here the first axis of W is the
      input.
      y[0,0,0] = 1*1 + 4*100 = 401
      y[0,1,2] = 3*10 + 6*1000 = 6030
    op: ConvTranspose
    x: {shape: [1, 2, 3], data: [1, 2, 3,  4, 5, 6]}
    w: {shape: [2, 2, 1], data: [1,  10,  100,  1000]}
    y: {shape: [1, 2, 3], data: [401, 502, 603,  4010, 5020, 6030]}
    catches: [weights-in-out-swapped, input-channels-reversed]

  - name: transposed two channels into three maps
    note: |
      W is [2, 3, 1, 2], so there are 3 maps.
      y[0,0,0,1] = 1*2 + 2*1 + 5*4 + 6*(-1) = 18
      y[0,2,1,2] = 4*11 + 8*(-10) = -36
    op: ConvTranspose
    x: {shape: [1, 2, 2, 2], data: [1, 2,  3, 4,  5, 6,  7, 8]}
    w: {shape: [2, 3, 1, 2], data: [1, 2,  3, 5,  7, 11,  -1, 4,  -6, 8,  9, -10]}
    y:
      shape: [1, 3, 2, 3]
      data: [ -4,  18,  28,
              -4,  30,  40,
             -27,  15,  58,
             -33,  35,  84,
              52,  29, -38,
              84,  63, -36]
    catches: [input-channels-last, weights-channels-last, output-channels-last,
              weights-in-out-swapped]

  - name: transposed groups take and give consecutive channels
    note: |
      Two groups of 2 maps each: maps 2 and 3 come from channels 2 and 3, by rows 2 and 3 of W.
      y[0,1,0] = 1*2 + 3*20 = 62
      y[0,2,1] = 6*3 + 8*30 = 258
    op: ConvTranspose
    attributes: {group: 2}
    x: {shape: [1, 4, 2], data: [1, 2,  3, 4,  5, 6,  7, 8]}
    w: {shape: [4, 2, 1], data: [1,  2,  10,  20,  3,  5,  30,  50]}
    y: {shape: [1, 4, 2], data: [31, 42,  62, 84,  225, 258,  375, 430]}
    catches: [groups-interleaved, group-offset-lost]

  - name: transposed depthwise
    note: |
      Each channel is spread by its own kernel.
      y[0,0,1] = 1*10 + 2*1 = 12
      y[0,2,1] = 5*30 + 6*3 = 168
    op: ConvTranspose
    attributes: {group: 3}
    x: {shape: [1, 3, 2], data: [1, 2,  3, 4,  5, 6]}
    w: {shape: [3, 1, 2], data: [1, 10,  2, 20,  3, 30]}
    y: {shape: [1, 3, 3], data: [1, 12, 20,  6, 68, 80,  15, 168, 180]}
    catches: [group-offset-lost]

  - name: the transposed bias counts maps across groups
    note: |
      W has 2 maps for each of 2 groups, so the bias has 4 values.
      y[0,2,0] = 3*5 + 300 = 315
      y[1,0,1] = 6*2 + 100 = 112
    op: ConvTranspose
    attributes: {group: 2}
    x: {shape: [2, 2, 2], data: [1, 2,  3, 4,  5, 6,  7, 8]}
    w: {shape: [2, 2, 1], data: [2,  3,  5,  7]}
    b: {shape: [4], data: [100, 200, 300, 400]}
    y:
      shape: [2, 4, 2]
      data: [102, 104,
             203, 206,
             315, 320,
             421, 428,
             110, 112,
             215, 218,
             335, 340,
             449, 456]
    catches: [bias-misindexed, bias-dropped]
