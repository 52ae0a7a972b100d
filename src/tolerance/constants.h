// Every constant of the error model. docs/tolerance.md derives them.
#ifndef CONVCHECK_TOLERANCE_CONSTANTS_H
#define CONVCHECK_TOLERANCE_CONSTANTS_H

// The noise that an operator adds: its typical error, in unit roundoffs.
static const double ONE_ROUNDING = 0.6;    // an error spread evenly within ±1 has this rms
static const double FORMULA_ROUNDINGS = 2; // a library function, or a few steps of arithmetic
static const double RANDOM_SUM = 0.3;      // times √n: n roundings that do not agree
static const double DRIFTING_SUM = 0.08;   // times n: n roundings that all go one way
static const double DRIFT_SHARE = 0.25;    // of a drift that was measured on the terms
static const double WINOGRAD_TILE = 64;    // the transforms of F(6×6, 3×3)
static const double WINOGRAD_SUM = 3;      // times √n: the sums between them, which they magnify
enum { WINOGRAD_REACH = 7 };               // its tiles are 8 wide
static const double FFT_ROUNDINGS = 2;     // of a whole map's size, in a conv by FFT
static const double FFT_BOUND = 64;        // and at most, of the map's usual sum
enum { FFT_STRIDE = 2 };                   // the largest that cuDNN's take
static const double FOLDED_BIAS = 16;      // a bias before folding is at most this many usual sums
static const double CHIRP_ROUNDINGS = 2;   // times n: the angles of Bluestein's FFT, in float32
static const double NARROWED_OPERAND = 1;  // cut to a narrower type, maybe by truncation

// What an output may be off by.
static const double NOISE_GAIN = 8;      // one element, in noises: so the samples are this strong
static const double NOISE_RMS_LIMIT = 2; // all elements, as the rms of their errors in noises
static const double JUMP_MARGIN = 2;     // a decision's or a quantizer's jump, in those seen
static const double UNSAMPLED_RATIO = 4; // jumps that no sample made, for each that the last added
static const double UNSAMPLED_SHARE = 1.0 / 16; // and as a share of the output
static const double CLOSE_AGREEMENT = 1.0 / 16; // of its variation, if the allowance is as large
static const double FEW_TIES = 64; // so many drowned elements may each be a tie of its own

// How long to sample.
enum {
    THOROUGH_SAMPLES = 4, // the fewest that give each element a usable noise
    RMS_SAMPLES = 8,      // enough to judge an rms by
    IDLE_SAMPLES = 12,    // in a row without progress: each reaches a tie about half the time
    GROSS_SAMPLES = 3,    // after this many, give up on errors that are...
};
static const double GROSS_ERROR = 16;       // ...this many times their allowance...
static const double GROSS_SHARE = 1.0 / 64; // ...in this share of an output

#endif
