# Each element type. The operands are exact in their type, and y is the exact result rounded once to
# it. In a note each product is input*weight, and the bias comes last.
cases:
  - name: float32 fractions
    note: |
      Sums of powers of two need no rounding.
      y[0,0,0] = 0.5*0.25 + (-1.25)*(-3) + 0.125 = 4
      y[0,0,2] = 2.75*0.25 + 4*(-3) + 0.125 = -11.1875
    op: Conv
    dtype: float32
    x: {shape: [1, 1, 4], data: [0.5, -1.25, 2.75, 4]}
    w: {shape: [1, 1, 2], data: [0.25, -3]}
    b: {shape: [1], data: [0.125]}
    y: {shape: [1, 1, 3], data: [4, -8.4375, -11.1875]}
    catches: [kernel-flipped, bias-dropped]

  - name: float64 keeps what float32 would lose
    note: |
      2^24 + 1 is 2^24 in float32, which would make the first output 0.
      y[0,0,0] = 16777217*1 + (-16777216)*1 = 1
      y[0,0,1] = (-16777216)*1 + 3*1 = -16777213
    op: Conv
    dtype: float64
    x: {shape: [1, 1, 3], data: [16777217, -16777216, 3]}
    w: {shape: [1, 1, 2], data: [1, 1]}
    y: {shape: [1, 1, 2], data: [1, -16777213]}

  - name: float64 transposed
    note: |
      The middle output has 15 digits, all exact in float64.
      y[0,0,0] = 10000001*1 = 10000001
      y[0,0,1] = 10000001*10000000 + 3*1 = 100000010000003
      y[0,0,2] = 3*10000000 = 30000000
    op: ConvTranspose
    dtype: float64
    x: {shape: [1, 1, 2], data: [10000001, 3]}
    w: {shape: [1, 1, 2], data: [1, 10000000]}
    y: {shape: [1, 1, 3], data: [10000001, 100000010000003, 30000000]}
    catches: [kernel-flipped]

  - name: float16 rounds the result
    note: |
      Values are 2 apart above 2048 and 4 apart above 4096, so these are stored as 3000 and 5004.
      y[0,0,0] = 1*0.75 + 3*1000 = 3000.75
      y[0,0,1] = 3*0.75 + 5*1000 = 5002.25
    op: Conv
    dtype: float16
    x: {shape: [1, 1, 3], data: [1, 3, 5]}
    w: {shape: [1, 1, 2], data: [0.75, 1000]}
    y: {shape: [1, 1, 2], data: [3000, 5004]}
    catches: [kernel-flipped]

  - name: float16 transposed
    note: |
      Every value is exact in 11 bits.
      y[0,0,0] = 0.5*1 + 0.25 = 0.75
      y[0,0,2] = 0.5*7 + (-1.5)*1 + 0.25 = 2.25
    op: ConvTranspose
    dtype: float16
    attributes: {strides: [2]}
    x: {shape: [1, 1, 2], data: [0.5, -1.5]}
    w: {shape: [1, 1, 3], data: [1, 2, 7]}
    b: {shape: [1], data: [0.25]}
    y: {shape: [1, 1, 5], data: [0.75, 1.25, 2.25, -2.75, -10.25]}
    catches: [kernel-flipped, bias-dropped]

  - name: bfloat16 rounds the result
    note: |
      Values are 2 apart above 256 and 4 apart above 512, so these are stored as 300 and 704.
      y[0,0,0] = 1*0.75 + 3*100 = 300.75
      y[0,0,1] = 3*0.75 + 7*100 = 702.25
    op: Conv
    dtype: bfloat16
    x: {shape: [1, 1, 3], data: [1, 3, 7]}
    w: {shape: [1, 1, 2], data: [0.75, 100]}
    y: {shape: [1, 1, 2], data: [300, 704]}
    catches: [kernel-flipped]

  - name: bfloat16 has the range of float32
    note: |
      2^17 is beyond float16, whose largest value is 65504.
      y[0,0,0] = 131072*1 = 131072
      y[0,0,1] = 131072*5 + 393216*1 = 1048576
      y[0,0,2] = 393216*5 = 1966080
    op: ConvTranspose
    dtype: bfloat16
    x: {shape: [1, 1, 2], data: [131072, 393216]}
    w: {shape: [1, 1, 2], data: [1, 5]}
    y: {shape: [1, 1, 3], data: [131072, 1048576, 1966080]}
    catches: [kernel-flipped]

  - name: a NaN spoils only its windows
    note: |
      The first two windows hold it.
      y[0,0,1] = NaN*1 + 3*10 = NaN
      y[0,0,2] = 3*1 + 4*10 = 43
    op: Conv
    x: {shape: [1, 1, 5], data: [1, .nan, 3, 4, 5]}
    w: {shape: [1, 1, 2], data: [1, 10]}
    y: {shape: [1, 1, 4], data: [.nan, .nan, 43, 54]}
